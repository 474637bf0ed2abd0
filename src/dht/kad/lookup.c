#include "dht/kad/lookup.h"

#include "dht/address.h"

#include <stdlib.h>

enum {
    MAX_QUERIES = 200, /* Liars can invent closer nodes for ever. */
    ATTEMPTS = 2,
    ATTEMPTS_ALONE = 3, /* While nobody has answered. */
};

void gyre__lookup_clear(gyre__lookup *lookup)
{
    while (lookup->count > 0) {
        free(lookup->candidates[--lookup->count].note);
    }
}

static gyre__candidate *place(gyre__lookup *lookup, const gyre__candidate *candidate)
{
    gyre__candidate *list = lookup->candidates;
    uint32_t at = lookup->count;
    while (at > 0 && !list[at - 1].nameless &&
           (candidate->nameless ||
            gyre__id_closer(&lookup->target, &candidate->id, &list[at - 1].id))) {
        at--;
    }
    if (at == GYRE__CANDIDATES) {
        return NULL;
    }
    if (lookup->count == GYRE__CANDIDATES) {
        free(list[--lookup->count].note);
    }
    memmove(&list[at + 1], &list[at], (lookup->count++ - at) * sizeof *list);
    list[at] = *candidate;
    return &list[at];
}

void gyre__lookup_add(gyre__lookup *lookup, const gyre__id *id, const gyre_addr *addr,
                      uint32_t hops)
{
    /* One public host gets one place, however many ports and ids it has. An id may appear at two
     * addresses, or a false referral could hide the real node. */
    const bool by_host = id != NULL && gyre__addr_is_public(addr);
    for (uint32_t i = 0; i < lookup->count; i++) {
        const gyre_addr *other = &lookup->candidates[i].addr;
        if (gyre__same_subnet(addr, other) &&
            (by_host ? gyre__same_host(addr, other) : gyre__same_addr(addr, other))) {
            return;
        }
    }
    place(lookup, &(gyre__candidate){.id = id != NULL ? *id : lookup->target,
                                     .addr = *addr,
                                     .hops = (uint8_t)hops,
                                     .nameless = id == NULL});
}

typedef struct survey {
    gyre__candidate *unasked; /* The closest that is worth asking. */
    gyre__candidate *silent;  /* The closest given up that may be asked again. */
    uint32_t answered, prompt, awaited;
    uint64_t wake_ms;
} survey;

static survey look_over(gyre__lookup *lookup, gyre__waits waits, uint64_t now_ms)
{
    survey s = {.wake_ms = UINT64_MAX};
    uint32_t hopeful = 0;
    for (uint32_t i = 0; i < lookup->count && s.answered < GYRE__K; i++) {
        gyre__candidate *c = &lookup->candidates[i];
        if (c->state == GYRE__ANSWERED) {
            s.answered++;
            hopeful++;
        } else if (c->state == GYRE__UNASKED) {
            s.unasked = s.unasked == NULL && hopeful < GYRE__K ? c : s.unasked;
            hopeful++;
        } else if (c->state == GYRE__ASKED && now_ms < c->asked_ms + waits.give_up_ms) {
            const bool prompt = now_ms < c->asked_ms + waits.slow_ms;
            const uint64_t change_ms = c->asked_ms + (prompt ? waits.slow_ms : waits.give_up_ms);
            s.wake_ms = change_ms < s.wake_ms ? change_ms : s.wake_ms;
            s.awaited++;
            s.prompt += prompt;
            hopeful += prompt;
        } else if (c->state == GYRE__ASKED &&
                   (s.silent == NULL || c->attempts < s.silent->attempts)) {
            s.silent = c;
        }
    }
    return s;
}

gyre__candidate *gyre__lookup_next(gyre__lookup *lookup, gyre__waits waits, uint64_t now_ms,
                                   uint64_t *wake_ms)
{
    const survey s = look_over(lookup, waits, now_ms);
    gyre__candidate *next = s.prompt < lookup->parallel ? s.unasked : NULL;
    if (s.unasked == NULL && s.silent != NULL && s.answered + s.prompt < GYRE__K &&
        s.silent->attempts < (s.answered > 0 ? ATTEMPTS : ATTEMPTS_ALONE)) {
        next = s.silent;
    }
    if (next == NULL || lookup->queries >= MAX_QUERIES) {
        *wake_ms = s.awaited > 0 ? s.wake_ms : 0;
        return NULL;
    }
    lookup->queries++;
    next->state = GYRE__ASKED;
    next->asked_ms = now_ms;
    next->attempts++;
    return next;
}

gyre__candidate *gyre__lookup_awaited(gyre__lookup *lookup, const gyre_addr *addr)
{
    for (gyre__candidate *c = lookup->candidates; c < lookup->candidates + lookup->count; c++) {
        if (c->state == GYRE__ASKED && gyre__same_addr(&c->addr, addr)) {
            return c;
        }
    }
    return NULL;
}

gyre__candidate *gyre__lookup_answered(gyre__lookup *lookup, gyre__candidate *candidate,
                                       const gyre__id *id)
{
    gyre__candidate *list = lookup->candidates;
    for (uint32_t i = 0; i < lookup->count; i++) {
        /* One node, reached at two addresses, is still one copy. */
        if (list[i].state == GYRE__ANSWERED && gyre__id_equal(&list[i].id, id)) {
            candidate->state = GYRE__USELESS;
            return NULL;
        }
    }
    candidate->state = GYRE__ANSWERED;
    if (!candidate->nameless && gyre__id_equal(&candidate->id, id)) {
        return candidate;
    }
    gyre__candidate named = *candidate;
    named.id = *id;
    named.nameless = false;
    lookup->count--;
    memmove(candidate, candidate + 1, (size_t)(list + lookup->count - candidate) * sizeof *list);
    return place(lookup, &named);
}

void gyre__lookup_keep_closest(gyre__lookup *lookup)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < lookup->count; i++) {
        if (lookup->candidates[i].state == GYRE__ANSWERED && kept < GYRE__K) {
            lookup->candidates[kept++] = lookup->candidates[i];
        } else {
            free(lookup->candidates[i].note);
        }
    }
    lookup->count = kept;
}

void gyre__lookup_ask_again(gyre__lookup *lookup)
{
    lookup->parallel = GYRE__K;
    lookup->queries = 0;
    for (uint32_t i = 0; i < lookup->count; i++) {
        lookup->candidates[i].state = GYRE__UNASKED;
        lookup->candidates[i].attempts = 0;
    }
}
