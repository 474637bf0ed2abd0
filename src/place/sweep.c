#include "place/sweep.h"

#include "base/parse.h"
#include "base/random.h"
#include "place/slots.h"

#include <math.h>
#include <string.h>

enum { MAX_PERIOD = 1 << 22, BATCH = 256 };

static bool same_hashing(const gyre_map *a, const gyre_map *b)
{
    const uint32_t folds = GYRE__LOW_31_BITS | GYRE__ABSOLUTE | GYRE__REDIS_SLOTS;
    return a->hash == b->hash && memcmp(a->tag, b->tag, sizeof a->tag) == 0 &&
           (a->rule->flags & folds) == (b->rule->flags & folds);
}

/* Probing round a down node scatters its keys one by one. */
static bool probes(const gyre_map *map)
{
    return map->any_down && map->rule->engine->probe != NULL && !gyre__has(map, GYRE__DROPS_DOWN);
}

uint32_t gyre__common_bits(const gyre_map *a, const gyre_map *b)
{
    if (a->rule->engine->arc == NULL || b->rule->engine->arc == NULL || !same_hashing(a, b) ||
        probes(a) || probes(b)) {
        return 0;
    }
    return gyre__has(a, GYRE__REDIS_SLOTS) ? GYRE__REDIS_SLOT_BITS : a->hash->bits;
}

double gyre__span(const gyre__position *first, const gyre__position *last, uint32_t bits)
{
    double count = 0;
    for (uint32_t i = 0; 32 * i < bits; i++) {
        count = count * 0x1p32 + ((double)last->word[i] - first->word[i]);
    }
    return ldexp(count + 1, -(int)bits);
}

static const gyre__position *lower(const gyre__position *a, const gyre__position *b)
{
    return gyre__position_compare(a, b) <= 0 ? a : b;
}

static void sweep_arcs(const gyre_map *a, const gyre_map *b, uint32_t bits, gyre__visitor *visit,
                       void *context)
{
    const uint32_t words = (bits + 31) / 32;
    gyre__position top = {{0}};
    for (uint32_t i = 0; i < words; i++) {
        top.word[i] = bits < 32 ? (1U << bits) - 1 : UINT32_MAX;
    }
    gyre__piece piece = {0};
    gyre__position a_last;
    gyre__position b_last;
    piece.owners.from = a->rule->engine->arc(a, &piece.first, &a_last);
    piece.owners.to = b->rule->engine->arc(b, &piece.first, &b_last);
    for (;;) {
        piece.last = *lower(lower(&a_last, &b_last), &top);
        piece.owners.share = gyre__span(&piece.first, &piece.last, bits);
        if (!visit(context, &piece) || gyre__position_compare(&piece.last, &top) == 0) {
            return;
        }
        piece.first = piece.last;
        for (uint32_t i = words; i-- > 0 && ++piece.first.word[i] == 0;) {
        }
        if (gyre__position_compare(&a_last, &piece.first) < 0) {
            piece.owners.from = a->rule->engine->arc(a, &piece.first, &a_last);
        }
        if (gyre__position_compare(&b_last, &piece.first) < 0) {
            piece.owners.to = b->rule->engine->arc(b, &piece.first, &b_last);
        }
    }
}

/* After how many hash values the owners under two cycles repeat; 0 if that is too many. */
static uint64_t common_period(const gyre_map *a, const gyre_map *b)
{
    if (a->cycle.length == 0 || b->cycle.length == 0 || !same_hashing(a, b) || probes(a) ||
        probes(b)) {
        return 0;
    }
    if (a->hash->bits < 32) {
        return 1U << a->hash->bits;
    }
    const gyre__u128 period =
        (gyre__u128)a->cycle.length / gyre__gcd(a->cycle.length, b->cycle.length) * b->cycle.length;
    return period <= MAX_PERIOD ? (uint64_t)period : 0;
}

/* A rendezvous lookup costs as much as its nodes are many. */
static uint64_t affordable(const gyre_map *map, uint64_t samples)
{
    const uint64_t most = map->rendezvous != NULL ? ((uint64_t)1 << 30) / map->count : samples;
    return samples < most ? samples : most;
}

/* The keys are decimal numbers, which every hash accepts, and are the same in every run. */
static uint64_t sweep_samples(const gyre_map *a, const gyre_map *b, uint64_t samples,
                              gyre__visitor *visit, void *context)
{
    samples = affordable(a, affordable(b, samples));
    uint64_t seed = 0;
    for (uint64_t done = 0; done < samples; done += BATCH) {
        const size_t count = samples - done < BATCH ? samples - done : BATCH;
        char texts[BATCH][20];
        gyre_bytes keys[BATCH];
        uint32_t from[BATCH];
        uint32_t to[BATCH];
        for (size_t i = 0; i < count; i++) {
            keys[i] = (gyre_bytes){texts[i], gyre__format_u64(texts[i], gyre__random(&seed) >> 20)};
        }
        gyre_map_locate_many(a, keys, count, from);
        if (a != b) {
            gyre_map_locate_many(b, keys, count, to);
        }
        for (size_t i = 0; i < count; i++) {
            const gyre__piece piece = {
                .owners = {from[i], a != b ? to[i] : from[i], 1 / (double)samples}};
            if (!visit(context, &piece)) {
                return samples;
            }
        }
    }
    return samples;
}

uint64_t gyre__sweep(const gyre_map *a, const gyre_map *b, uint64_t samples, gyre__visitor *visit,
                     void *context)
{
    const uint32_t bits = gyre__common_bits(a, b);
    if (bits > 0) {
        sweep_arcs(a, b, bits, visit, context);
        return 0;
    }
    const uint64_t period = common_period(a, b);
    if (period == 0) {
        return sweep_samples(a, b, samples, visit, context);
    }
    for (uint64_t i = 0; i < period; i++) {
        const gyre__piece piece = {.owners = {a->rule->engine->probe(a, i),
                                              b->rule->engine->probe(b, i), 1 / (double)period}};
        if (!visit(context, &piece)) {
            break;
        }
    }
    return 0;
}

int gyre__need_nodes(const gyre_map *map, gyre_error *err)
{
    if (map->nodes != NULL) {
        return GYRE_OK;
    }
    return gyre__fail(
        err, GYRE_ELIMIT,
        "%u buckets are more than the 65,535 that can be measured; keys can still be located",
        map->count);
}

static bool add_share(void *shares, const gyre__piece *piece)
{
    ((double *)shares)[piece->owners.from] += piece->owners.share;
    return true;
}

int gyre_map_shares(const gyre_map *map, double *shares, uint64_t *samples, gyre_error *err)
{
    const int rc = gyre__need_nodes(map, err);
    if (rc != GYRE_OK) {
        return rc;
    }
    memset(shares, 0, map->count * sizeof *shares);
    const uint64_t wanted = map->count <= 100 ? 1000000 : 10000000;
    const uint64_t taken = gyre__sweep(map, map, wanted, add_share, shares);
    if (samples != NULL) {
        *samples = taken;
    }
    return GYRE_OK;
}
