#include "handoff/state.h"

#include "base/random.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* memcached counts whole seconds, so a claim of one may expire at once. */
enum { SHORTEST_CLAIM_SECONDS = 2, SWEEP_TICK = 20000, LONGEST_SILENCE = 2000000 };

gyre__member *gyre__member_new(const gyre__host *host, const gyre__dialect *dialect,
                               const char *pool, uint64_t seed)
{
    gyre__member *const member = calloc(1, sizeof *member);
    if (member != NULL) {
        member->host = *host;
        member->random = seed;
        member->id = gyre__random(&member->random) | 1;
        member->routes.dialect = dialect;
        gyre__key_prefix(member->routes.prefix, pool);
    }
    return member;
}

static void free_plan(gyre__member *member, gyre__move_plan *plan)
{
    if (plan != NULL) {
        gyre__chart_release(member, plan->from);
        gyre__chart_release(member, plan->to);
        gyre__move_plan_free(plan);
    }
}

void gyre__member_free(gyre__member *member)
{
    if (member == NULL) {
        return;
    }
    gyre__sweeps_end(member);
    gyre__peer *peer = member->peers;
    HASH_CLEAR(hh, member->peers);
    while (peer != NULL) {
        gyre__peer *const next = peer->hh.next;
        gyre__peer_free(peer);
        peer = next;
    }
    gyre__wish_forget(member);
    gyre__news_forget(member);
    free_plan(member, member->plan);
    free(member->servers);
    free(member->routes.stances);
    gyre__text_free(&member->out);
    gyre__text_free(&member->scratch);
    free(member);
}

void gyre__member_configure(gyre__member *member, const gyre__handoff_options *options)
{
    const bool may_drop = options->drop || member->routes.dialect->is_cache;
    member->unpublished |= member->routes.may_drop != may_drop;
    member->options = *options;
    member->routes.max_key_size = options->max_key_size;
    member->routes.may_drop = may_drop;
}

void gyre__member_log(gyre__member *member, bool warning, const char *format, ...)
{
    char message[640];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    member->host.log(member->host.context, warning, message);
}

void gyre__member_stuck(gyre__member *member, const char *format, ...)
{
    if (member->problem[0] == '\0') {
        va_list args;
        va_start(args, format);
        vsnprintf(member->problem, sizeof member->problem, format, args);
        va_end(args);
    }
}

gyre__control_key gyre__key_named(const gyre__member *member, const char *name)
{
    gyre__control_key key;
    memcpy(stpcpy(key.text, member->routes.prefix), name, strlen(name) + 1);
    return key;
}

gyre__control_key gyre__key_numbered(const gyre__member *member, const char *name, uint64_t number)
{
    char numbered[32];
    snprintf(numbered, sizeof numbered, "%.8s:%" PRIu64, name, number);
    return gyre__key_named(member, numbered);
}

gyre__peer *gyre__member_peer(const gyre__member *member, const char *address)
{
    gyre__peer *peer = NULL;
    HASH_FIND_STR(member->peers, address, peer);
    return peer;
}

bool gyre__member_meet(gyre__member *member, const gyre__move_plan *plan)
{
    for (uint32_t i = 0; i < plan->count; i++) {
        if (gyre__member_peer(member, plan->addresses[i]) == NULL) {
            gyre__peer *const peer = gyre__peer_new(member, plan->addresses[i]);
            if (peer == NULL) {
                return false;
            }
            HASH_ADD_STR(member->peers, address, peer);
        }
    }
    return true;
}

void gyre__member_prune(gyre__member *member)
{
    const gyre__move_plan *const draft = member->wish.draft;
    for (uint32_t i = 0; draft != NULL && i < draft->count; i++) {
        gyre__member_peer(member, draft->addresses[i])->wanted = true;
    }
    for (gyre__peer *peer = member->peers, *next; peer != NULL; peer = next) {
        next = peer->hh.next;
        if (peer->wanted || peer->number != GYRE_NO_NODE) {
            peer->wanted = false;
        } else {
            HASH_DEL(member->peers, peer); // NOLINT(clang-analyzer-*): it cannot follow uthash.
            gyre__peer_free(peer);
        }
    }
}

void gyre__member_survey(gyre__member *member)
{
    member->survey_from = member->now;
    member->surveyed = false;
    for (gyre__peer *peer = member->peers; peer != NULL; peer = peer->hh.next) {
        peer->poll_at = 0;
    }
}

void gyre__member_give_up(gyre__member *member, uint32_t server)
{
    if (server < member->plan->count && gyre__gone_add(&member->head.gone, server)) {
        member->routes.stances[server].gone = true;
        member->gone_at = member->now;
        member->unpublished = true;
        gyre__member_log(member, true, "gave up %s: the keys that it holds are not moved",
                         member->plan->addresses[server]);
    }
}

static gyre__routes routes_for(const gyre__member *member, const gyre__record *record,
                               const gyre__move_plan *plan, gyre__stance *stances)
{
    gyre__routes routes = member->routes;
    const uint64_t claim_seconds = (record->terms.lease + 999) / 1000;
    routes.plan = plan;
    routes.stances = stances;
    routes.generation++;
    routes.active = record->phase != GYRE__STABLE;
    routes.grace = record->terms.grace * 1000;
    routes.patience = 3 * record->terms.wait * 1000;
    routes.claim_life =
        1000000 * (claim_seconds > SHORTEST_CLAIM_SECONDS ? claim_seconds : SHORTEST_CLAIM_SECONDS);
    for (uint32_t i = 0; i < plan->count; i++) {
        /* A lease says that the server cannot reach HOLD unnoticed, so it outlives its plan. */
        stances[i] = (gyre__stance){
            .lease_until = gyre__member_peer(member, plan->addresses[i])->lease_until,
            .phase = routes.active ? GYRE__PREPARE : GYRE__STABLE,
            .same_as = i,
        };
    }
    return routes;
}

static void announce(gyre__member *member, const gyre__record *record, const gyre__move_plan *plan)
{
    const uint64_t version = gyre_map_version(plan->to->map);
    if (record->phase != GYRE__STABLE) {
        member->last = (gyre__handoff_report){.finished = member->last.finished};
        member->moving_since = 0;
        gyre__member_log(member, false, "handoff to version %" PRIu64 " (%u nodes) is under way",
                         version, (unsigned)gyre_map_node_count(plan->to->map));
    } else if (gyre__in_handoff(member) && record->terms.to == member->head.terms.to) {
        gyre__member_report(member);
        member->last.finished++;
        gyre__member_log(member, false,
                         "handoff to version %" PRIu64 " finished: %" PRIu64 " keys moved, %" PRIu64
                         " dropped",
                         version, member->last.moved, member->last.dropped);
    } else if (gyre__in_handoff(member)) {
        gyre__member_log(member, false, "handoff called off; version %" PRIu64 " stays", version);
    }
}

bool gyre__member_adopt(gyre__member *member, const gyre__record *record, gyre__chart *from,
                        gyre__chart *to)
{
    gyre__move_plan *const plan = gyre__move_plan_new(from, to);
    gyre__stance *const stances = plan != NULL ? calloc(plan->count, sizeof *stances) : NULL;
    gyre__peer **const servers = plan != NULL ? calloc(plan->count, sizeof *servers) : NULL;
    bool ok = stances != NULL && servers != NULL && gyre__member_meet(member, plan);
    const gyre__routes routes = ok ? routes_for(member, record, plan, stances) : member->routes;
    if (!ok || !member->host.publish(member->host.context, &routes)) {
        gyre__move_plan_free(plan);
        free(stances);
        free(servers);
        return false;
    }
    announce(member, record, plan);
    gyre__sweeps_end(member);
    for (gyre__peer *peer = member->peers; peer != NULL; peer = peer->hh.next) {
        peer->number = GYRE_NO_NODE;
        peer->known = peer->current = peer->fresh = peer->asked_around = false;
    }
    for (uint32_t i = 0; i < plan->count; i++) {
        servers[i] = gyre__member_peer(member, plan->addresses[i]);
        servers[i]->number = i;
    }
    gyre__chart_hold(from);
    gyre__chart_hold(to);
    free_plan(member, member->plan);
    free(member->servers);
    free(member->routes.stances);
    member->plan = plan;
    member->servers = servers;
    member->routes = routes;
    member->head = (gyre__record){.terms = record->terms, .phase = stances[0].phase};
    member->recorded = member->committed = false;
    for (uint32_t i = 0; i < record->gone.count; i++) {
        gyre__member_give_up(member, record->gone.servers[i]);
    }
    gyre__member_prune(member);
    gyre__member_survey(member);
    return true;
}

static void take_stock(gyre__member *member)
{
    member->surveyed = true;
    member->all_known = member->plan != NULL;
    member->slowest = GYRE__STABLE;
    member->sweeping = 0;
    member->misses_some = false;
    for (gyre__peer *peer = member->peers; peer != NULL; peer = peer->hh.next) {
        if (peer->busy && peer->failing_since == 0 &&
            member->now - peer->sent_at > LONGEST_SILENCE &&
            member->now - member->awake_since > LONGEST_SILENCE / 2) {
            peer->failing_since = peer->sent_at;
            snprintf(peer->trouble, sizeof peer->trouble, "it does not answer");
        }
        if (peer->heard_at < member->survey_from && peer->failing_since == 0) {
            const uint64_t asked_at = peer->busy ? peer->sent_at : member->survey_from;
            member->surveyed &= member->now - asked_at > gyre__lease(member) / 4;
        }
        if (peer->number != GYRE_NO_NODE && !gyre__is_gone(peer)) {
            const gyre__phase phase = peer->known ? peer->record.phase : GYRE__PREPARE;
            member->all_known &= peer->known;
            member->misses_some |= gyre__is_unreachable(peer);
            member->slowest = phase < member->slowest ? phase : member->slowest;
            member->sweeping += phase >= GYRE__READY && phase <= GYRE__MOVE;
        }
    }
}

static void publish(gyre__member *member)
{
    for (uint32_t i = 0; member->plan != NULL && i < member->plan->count; i++) {
        const gyre__peer *const peer = member->servers[i];
        gyre__stance *const stance = &member->routes.stances[i];
        gyre__phase phase = peer->known ? peer->record.phase : member->head.phase;
        if (stance->gone) {
            phase = member->committed ? GYRE__DRAIN : GYRE__PREPARE;
        }
        /* A fast poll need not disturb the workers for each small renewal. */
        if (peer->lease_until > stance->lease_until + gyre__lease(member) / 8 ||
            peer->lease_until < stance->lease_until) {
            stance->lease_until = peer->lease_until;
            member->unpublished = true;
        }
        member->unpublished |=
            stance->phase != phase || stance->failing != (peer->failing_since != 0);
        stance->phase = phase;
        stance->failing = peer->failing_since != 0;
    }
    if (member->plan != NULL && member->unpublished) {
        member->unpublished = !member->host.publish(member->host.context, &member->routes);
    }
}

uint64_t gyre__member_run(gyre__member *member, uint64_t now, uint64_t unix_now)
{
    member->awake_since =
        now - member->ran_at > gyre__lease(member) / 2 ? now : member->awake_since;
    member->now = member->ran_at = now;
    member->routes.unix_offset = unix_now - now;
    member->problem[0] = '\0';
    if (member->survey_from == 0 && member->peers != NULL) {
        gyre__member_survey(member);
    }
    take_stock(member);
    gyre__news_run(member);
    take_stock(member);
    gyre__change_run(member);
    take_stock(member);
    /* Before anything is confirmed: clients must be following a phase by then. */
    publish(member);
    gyre__sweep_earn(member);

    uint64_t next = now + gyre__lease(member) / (member->surveyed ? 4 : 16);
    for (gyre__peer *peer = member->peers; peer != NULL; peer = peer->hh.next) {
        gyre__peer_run(peer);
        gyre__sweep_run(peer);
        if (!peer->busy && peer->poll_at < next) {
            next = peer->poll_at;
        }
        if (peer->sweep != NULL && now + SWEEP_TICK < next) {
            next = now + SWEEP_TICK;
        }
    }
    gyre__report_problems(member);
    return next > now ? next : now;
}
