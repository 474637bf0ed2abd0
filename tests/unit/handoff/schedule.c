#include "schedule.h"

#include "base/random.h"
#include "world.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_VALUE = 11, LEFTOVER_VALUE = 66, PATIENCE_SECONDS = 600, MOST_FAULTS = 6 };

typedef enum { KILL, FREEZE, CUT, LOSE_RECORD, LOSE_ROLL, LOSE_ALL, FAULTS } fault;

typedef struct schedule {
    world world;
    bool loses_records, ended;
    size_t newest_map, faults_left, faults;
    gyre__phase fault_phases[2];
    proxy *best_informed;
} schedule;

static proxy *any_proxy(world *w)
{
    return &w->proxies[world_below(w, PROXIES)];
}

static void request(world *w, key_history *key)
{
    const verb v = (verb)world_below(w, (w->redis ? CAS : VERBS) + 3);
    /* Overwriting often keeps appended numbers short. */
    proxy_request(any_proxy(w), key,
                  v < (w->redis ? CAS : VERBS) ? v
                  : world_below(w, 3) == 0     ? SET
                                               : GET);
}

static void idle_request(world *w, void *context)
{
    if (!((schedule *)w)->ended) {
        request(w, &w->keys[world_below(w, KEYS)]);
        world_at(w, w->now + world_below(w, 200 * MILLISECOND), idle_request, context);
    }
}

static void burst_request(world *w, void *key)
{
    if (!((schedule *)w)->ended) {
        request(w, key);
    }
}

static void restart(world *w, void *context)
{
    const schedule *const s = (schedule *)w;
    proxy *const p = context;
    if (p->member == NULL && !s->ended) {
        /* Often with an old file. */
        proxy_start(p, world_below(w, (uint32_t)s->newest_map + 1));
    }
}

static void lose(fake *server, const char *prefix)
{
    for (size_t i = server->count; i-- > 0;) {
        if (gyre__starts_with(gyre__bytes_of(server->items[i].key), prefix)) {
            fake_erase(server, gyre__bytes_of(server->items[i].key));
        }
    }
}

static void strike(world *w, void *context)
{
    static const char *const lost[] = {
        [LOSE_RECORD] = "__gyre:p:record", [LOSE_ROLL] = "__gyre:p:roll", [LOSE_ALL] = "__gyre:p:"};
    schedule *const s = (schedule *)w;
    fake *const server = context;
    const fault kind = (fault)world_below(w, s->loses_records ? FAULTS : LOSE_RECORD);
    proxy *const p = world_below(w, 2) == 0 ? s->best_informed : any_proxy(w);
    const uint64_t until = w->now + world_below(w, world_below(w, 2) ? SECOND : 25 * SECOND);
    if (w->trace) {
        printf("%9.4f fault %d: p%d s%d until %.4f\n", (double)w->now / SECOND, (int)kind,
               (int)(p - w->proxies), (int)(server - w->servers), (double)until / SECOND);
    }
    s->faults++;
    if (kind == KILL) {
        proxy_kill(p);
        world_at(w, until, restart, p);
    } else if (kind == FREEZE) {
        p->frozen_until = until > p->frozen_until ? until : p->frozen_until;
    } else if (kind == CUT) {
        p->cut_until[server - w->servers] = until;
    } else {
        lose(server, lost[kind]);
        if (world_below(w, 2) == 0) {
            p->cut_until[server - w->servers] = until;
        }
    }
}

/* Requests and faults crowd around the moments when proxies disagree about a phase. */
static void on_phase(world *w, proxy *p, uint32_t server, gyre__phase phase)
{
    schedule *const s = (schedule *)w;
    if (s->faults_left > 0 && (phase == s->fault_phases[0] || phase == s->fault_phases[1]) &&
        world_below(w, 3) == 0) {
        s->faults_left--;
        s->best_informed = p;
        world_at(w, w->now + world_below(w, 4 * MILLISECOND), strike, &w->servers[server]);
    }
    for (size_t k = 0; k < KEYS && phase >= GYRE__READY && phase <= GYRE__DONE; k++) {
        const uint32_t old = gyre__old_owner(&p->routes, gyre__bytes_of(w->keys[k].name));
        for (int i = 0; i < 3 && server_named(p->routes.plan->addresses[old]) == server; i++) {
            const uint32_t spread = world_below(w, 4) == 0 ? 150 * MILLISECOND : 4 * MILLISECOND;
            world_at(w, w->now + world_below(w, spread), burst_request, &w->keys[k]);
        }
    }
}

static void hear(world *w, void *context)
{
    proxy_offer(context, ((schedule *)w)->newest_map, false);
}

static bool settled(const schedule *s)
{
    for (const proxy *p = s->world.proxies; p < s->world.proxies + PROXIES; p++) {
        if (p->member == NULL || p->routes.plan == NULL || p->routes.active ||
            p->routes.plan->to->map != s->world.maps[s->newest_map]) {
            return false;
        }
    }
    return true;
}

/* Proxies hear of a change at different times, and again in case they died before acting. */
static void spread_news(world *w, void *context)
{
    if (!((schedule *)w)->ended) {
        hear(w, any_proxy(w));
        world_at(w, w->now + world_below(w, 8 * SECOND), spread_news, context);
    }
}

static void change_map(world *w, void *context)
{
    (void)context;
    ((schedule *)w)->newest_map++;
    hear(w, any_proxy(w));
}

static uint32_t owner_of(const world *w, size_t map, const key_history *key)
{
    return server_named(gyre_map_node_address(
        w->maps[map], gyre_map_locate(w->maps[map], key->name, strlen(key->name))));
}

static void set_up(schedule *s, uint64_t seed)
{
    static const char *const endings[] = {
        "{version: 3, algorithm: modulo, nodes: ['s0:1', 's1:1', 's2:1']}",
        "{version: 3, algorithm: modulo, nodes: ['s3:1', 's2:1']}",
    };
    world *const w = &s->world;
    w->random = seed;
    w->redis = seed % 2;
    w->now = 100ULL * SECOND;
    w->on_phase = on_phase;
    w->slow_odds = 4U << 2 * world_below(w, 3);
    w->map_texts[0] = "{version: 1, algorithm: modulo, nodes: ['s0:1', 's1:1', 's2:1']}";
    w->map_texts[1] = "{version: 2, algorithm: modulo, nodes: ['s0:1', 's1:1', 's2:1', 's3:1']}";
    w->map_texts[2] = endings[world_below(w, 2)];
    for (size_t i = 0; i < MAPS; i++) {
        if (gyre_map_parse(&w->maps[i], w->map_texts[i], strlen(w->map_texts[i]), NULL) != 0) {
            abort();
        }
    }
    for (size_t i = 0; i < SERVERS; i++) {
        w->servers[i].last_cas = (uint64_t)i << 32; /* As the proxy's offsets make it seem. */
    }
    for (size_t k = 0; k < KEYS; k++) {
        key_history *const key = &w->keys[k];
        snprintf(key->name, sizeof key->name, "k%u%u", (unsigned)world_below(w, 100), (unsigned)k);
        const gyre_bytes name = gyre__bytes_of(key->name);
        fake_store(&w->servers[world_below(w, SERVERS)], name, gyre__bytes_of("66"), 0);
        fake_store(&w->servers[owner_of(w, 0, key)], name, gyre__bytes_of("11"), 0);
    }
    s->loses_records = world_below(w, 2);
    s->faults_left = world_below(w, MOST_FAULTS + 1);
    for (size_t i = 0; i < GYRE__COUNT(s->fault_phases); i++) {
        s->fault_phases[i] = (gyre__phase)world_below(w, GYRE__STABLE + 1);
    }
    for (size_t i = 0; i < PROXIES; i++) {
        w->proxies[i].world = w;
        proxy_start(&w->proxies[i], 0);
    }
    const uint64_t first_change = w->now + 6ULL * SECOND;
    world_at(w, first_change, change_map, NULL);
    world_at(w, first_change + SECOND + world_below(w, 25 * SECOND), change_map, NULL);
    world_at(w, first_change, spread_news, NULL);
    world_at(w, w->now, idle_request, NULL);
}

/* The last deed reads the key from where it should have ended up. */
static void judge_key(world *w, key_history *key, verdict *out)
{
    const gyre_bytes name = gyre__bytes_of(key->name);
    deed last = {.verb = GET, .began = w->now + GRACE + 1, .ended = w->now + GRACE + 1};
    for (uint32_t i = 0; i < SERVERS; i++) {
        w->servers[i].now = w->now;
        const fake_item *const item = fake_find(&w->servers[i], name);
        const uint64_t value = item != NULL ? fake_number(gyre__text_bytes(&item->value)) : 0;
        if (i == owner_of(w, MAPS - 1, key)) {
            last.result = value;
        } else if (item != NULL && value != LEFTOVER_VALUE) {
            snprintf(out->problem, sizeof out->problem, "%s was left on s%u", key->name, i);
        }
    }
    out->requests += key->count;
    if (key->count < MOST_DEEDS) {
        key->deeds[key->count++] = last;
    }
    const deed *const wrong = history_check(key->deeds, key->count, w->redis, FIRST_VALUE);
    if (wrong != NULL) {
        snprintf(out->problem, sizeof out->problem,
                 "%s: request of kind %d from %.4f to %.4f cannot have given %" PRIu64, key->name,
                 (int)wrong->verb, (double)wrong->began / SECOND, (double)wrong->ended / SECOND,
                 wrong->result);
    }
}

verdict run_schedule(uint64_t seed, bool trace)
{
    schedule *const s = calloc(1, sizeof *s);
    world *const w = &s->world;
    w->trace = trace;
    set_up(s, seed);
    const uint64_t deadline = w->now + (uint64_t)PATIENCE_SECONDS * SECOND;
    while (w->now < deadline && !(s->newest_map == MAPS - 1 && settled(s))) {
        world_step(w);
    }
    verdict out = {.failures = w->failures, .faults = s->faults};
    const bool finished = w->now < deadline;
    s->ended = true;
    for (size_t i = 0; i < PROXIES; i++) {
        proxy_kill(&w->proxies[i]);
    }
    while (world_step(w)) {
    }
    /* A memcached server that is being removed, and that no live proxy reaches, loses its keys. */
    for (size_t k = 0; k < KEYS && (w->redis || !w->gave_up); k++) {
        judge_key(w, &w->keys[k], &out);
    }
    if (!finished) {
        snprintf(out.problem, sizeof out.problem, "the handoffs did not finish");
    }
    for (size_t i = 0; i < SERVERS; i++) {
        fake_clear(&w->servers[i]);
    }
    for (size_t i = 0; i < MAPS; i++) {
        gyre_map_free(w->maps[i]);
    }
    free(w->events);
    free(s);
    return out;
}
