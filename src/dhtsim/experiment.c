#include "dhtsim/experiment.h"

#include "base/error.h"
#include "base/random.h"
#include "dht/kad/id.h"
#include "dhtsim/network.h"

#include <stdlib.h>

enum {
    STEP_MS = 100,
    GROWTH = 100,      /* Each step adds a node for this many: the network doubles in 7 s. */
    SETTLE_MS = 20000, /* For the last to join. */
    CHURN_STEPS = 300,
    SEARCHES_A_STEP = 10, /* Keeps a small network within its nodes' rate limits. */
};

typedef struct trial {
    const gyre__experiment *plan;
    gyre__network network;
    uint8_t secret[GYRE_DHT_KEY_SIZE], public_key[GYRE_DHT_KEY_SIZE];
    uint32_t *live;
    uint32_t live_count;
    uint32_t unfinished;
    uint64_t hops, reached, queries, closest, newest;
    uint64_t *durations_ms;
    uint32_t duration_count;
} trial;

static void show(const trial *t, const char *stage, double done)
{
    if (t->plan->progress != NULL) {
        t->plan->progress(stage, done);
    }
}

static uint32_t any_live(trial *t)
{
    return t->live[gyre__random_below(&t->network.random, t->live_count)];
}

static void join(trial *t)
{
    const uint32_t host = t->network.host_count;
    gyre__network_add(&t->network, t->live_count > 0 ? any_live(t) : GYRE__NO_HOST);
    if (!t->network.failed) {
        t->live[t->live_count++] = host;
    }
}

static void kill_one(trial *t)
{
    uint32_t *victim = &t->live[gyre__random_below(&t->network.random, t->live_count)];
    gyre__network_kill(&t->network, *victim);
    *victim = t->live[--t->live_count];
}

static void grow(trial *t)
{
    while (t->live_count < t->plan->nodes && !t->network.failed) {
        for (uint32_t n = 1 + t->live_count / GROWTH; n > 0 && t->live_count < t->plan->nodes;
             n--) {
            join(t);
        }
        gyre__network_run(&t->network, STEP_MS);
        show(t, "joining", (double)t->live_count / t->plan->nodes);
    }
    for (uint32_t passed_ms = 0; passed_ms < SETTLE_MS; passed_ms += STEP_MS) {
        gyre__network_run(&t->network, STEP_MS);
        show(t, "settling", (double)passed_ms / SETTLE_MS);
    }
}

static void damage(trial *t)
{
    const uint64_t leaving = (uint64_t)(t->plan->churn * t->plan->nodes + 0.5);
    for (uint64_t step = 1, left = 0; left < leaving && !t->network.failed; step++) {
        for (; left < leaving * step / CHURN_STEPS && !t->network.failed; left++) {
            kill_one(t);
            join(t);
        }
        gyre__network_run(&t->network, STEP_MS);
        show(t, "churning", (double)step / CHURN_STEPS);
    }
    for (uint32_t n = (uint32_t)(t->plan->dead * t->plan->nodes + 0.5); n > 0 && t->live_count > 1;
         n--) {
        kill_one(t);
    }
}

static void written(void *context, const gyre_dht_result *result)
{
    (void)result;
    ((trial *)context)->unfinished--;
}

static gyre_dht_search write_value(trial *t, gyre_dht *dht, uint32_t key, int64_t seq)
{
    const uint32_t salt = htobe32(key);
    gyre_dht_item item = {.value = {seq == 1 ? "3:old" : "3:new", 5}, .seq = seq};
    item.salt = (gyre_bytes){&salt, sizeof salt};
    gyre_dht_sign(&item, t->secret, NULL);
    return gyre_dht_put(dht, &item, written, t, NULL);
}

static gyre_dht_search write_old(trial *t, gyre_dht *dht, uint32_t key)
{
    return write_value(t, dht, key, 1);
}

static gyre_dht_search write_new(trial *t, gyre_dht *dht, uint32_t key)
{
    return write_value(t, dht, key, 2);
}

static void was_read(void *context, const gyre_dht_result *result)
{
    trial *t = context;
    t->unfinished--;
    t->newest += result->item != NULL && result->item->seq == 2;
}

static gyre_dht_search read_value(trial *t, gyre_dht *dht, uint32_t key)
{
    const uint32_t salt = htobe32(key);
    return gyre_dht_get_signed(dht, t->public_key, (gyre_bytes){&salt, sizeof salt}, 0, was_read, t,
                               NULL);
}

/* How many live nodes are closer to the target than `found` is. */
static uint32_t closer_nodes(const trial *t, const uint8_t *target, const uint8_t *found)
{
    const gyre__id goal = gyre__id_read(target, GYRE_DHT_ID_SIZE);
    const gyre__id best = gyre__id_read(found, GYRE_DHT_ID_SIZE);
    uint32_t closer = 0;
    for (uint32_t i = 0; i < t->live_count; i++) {
        const gyre__id id =
            gyre__id_read(gyre_dht_id(t->network.hosts[t->live[i]].dht, 4), GYRE_DHT_ID_SIZE);
        closer += gyre__id_closer(&goal, &id, &best);
    }
    return closer;
}

typedef struct asker {
    trial *trial;
    const gyre_dht *dht;
} asker;

static void was_found(void *context, const gyre_dht_result *result)
{
    asker *who = context;
    trial *t = who->trial;
    t->unfinished--;
    t->queries += result->queries;
    t->durations_ms[t->duration_count++] = result->elapsed_ms;
    if (result->node_count > 0) {
        t->reached++;
        t->hops += result->hops;
        /* A node never finds itself, so being the closest is no failure. */
        t->closest += closer_nodes(t, result->target, result->nodes[0].id) == 0 ||
                      closer_nodes(t, result->target, gyre_dht_id(who->dht, 4)) == 0;
    }
    free(who);
}

static gyre_dht_search find_any(trial *t, gyre_dht *dht, uint32_t key)
{
    (void)key;
    uint8_t target[GYRE_DHT_ID_SIZE];
    for (size_t i = 0; i < sizeof target; i++) {
        target[i] = (uint8_t)gyre__random(&t->network.random);
    }
    asker *who = malloc(sizeof *who);
    if (who == NULL) {
        return 0;
    }
    *who = (asker){t, dht};
    const gyre_dht_search search = gyre_dht_find(dht, target, was_found, who, NULL);
    if (search == 0) {
        free(who);
    }
    return search;
}

/* Has a random node start a search for each key from `first` to before `end`, and waits for all. */
static void stage(trial *t, const char *name, uint32_t first, uint32_t end,
                  gyre_dht_search (*start)(trial *t, gyre_dht *dht, uint32_t key))
{
    for (uint32_t key = first; (key < end || t->unfinished > 0) && !t->network.failed;) {
        for (int n = 0; n < SEARCHES_A_STEP && key < end && t->unfinished < t->live_count; n++) {
            t->network.failed |= start(t, gyre__network_use(&t->network, any_live(t)), key++) == 0;
            t->unfinished++;
        }
        gyre__network_run(&t->network, STEP_MS);
        show(t, name, (double)(key - first - t->unfinished) / (end - first));
    }
}

static int compare_durations(const void *a, const void *b)
{
    const uint64_t x = *(const uint64_t *)a;
    const uint64_t y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static gyre__measures sum_up(trial *t)
{
    const double lookups = t->plan->lookups;
    uint64_t contacts = 0;
    for (uint32_t i = 0; i < t->live_count; i++) {
        contacts += gyre_dht_count(t->network.hosts[t->live[i]].dht, GYRE_DHT_CONTACTS);
    }
    qsort(t->durations_ms, t->duration_count, sizeof *t->durations_ms, compare_durations);
    return (gyre__measures){
        .mean_hops = t->reached > 0 ? (double)t->hops / (double)t->reached : 0,
        .mean_queries = (double)t->queries / lookups,
        .found_closest = (double)t->closest / lookups,
        .success = (double)t->newest / lookups,
        .median_ms = t->durations_ms[t->duration_count / 2],
        .p90_ms = t->durations_ms[t->duration_count * 9 / 10],
        .mean_contacts = (double)contacts / t->live_count,
    };
}

int gyre__experiment_run(gyre__measures *out, const gyre__experiment *plan, gyre_error *err)
{
    trial t = {
        .plan = plan,
        .network = {plan->seed, plan->min_rtt_ms, plan->max_rtt_ms, .loss = plan->loss},
        .live = calloc(plan->nodes, sizeof *t.live),
        .durations_ms = calloc(plan->lookups, sizeof *t.durations_ms),
    };
    if (t.live != NULL && t.durations_ms != NULL) {
        gyre_dht_public_key(t.public_key, t.secret);
        grow(&t);
        stage(&t, "writing", 0, plan->lookups, write_old);
        stage(&t, "rewriting", 0, plan->lookups / 2, write_new);
        damage(&t);
        stage(&t, "rewriting", plan->lookups / 2, plan->lookups, write_new);
        stage(&t, "reading", 0, plan->lookups, read_value);
        stage(&t, "looking up", 0, plan->lookups, find_any);
    }
    const bool finished = t.duration_count > 0 && !t.network.failed;
    if (finished) {
        *out = sum_up(&t);
    }
    gyre__network_free(&t.network);
    free(t.live);
    free(t.durations_ms);
    return finished ? GYRE_OK : gyre__no_memory(err);
}
