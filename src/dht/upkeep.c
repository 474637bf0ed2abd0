#include "dht/upkeep.h"

#include "dht/address.h"
#include "dht/search.h"

enum {
    SWEEP_MS = 5 * 60 * 1000,
    MAX_GREETING_MS = 16 * 1000,
    CHECKS_AT_ONCE = 16,
    /* Checks wait while this many calls are open, so that a flood of forged senders cannot push
     * searches' calls out. */
    BUSY_CALLS = 256,
    BUSY_MS = 250,
};

static uint64_t backoff_ms(uint32_t times, uint32_t shift, uint64_t most_ms)
{
    return times < 10 ? gyre__earlier((uint64_t)1000 << (times * shift), most_ms) : most_ms;
}

static void ping(gyre_dht *dht, const gyre__id *id, const gyre_addr *addr)
{
    gyre__call call = {.to = *addr, .nameless = id == NULL, .method = GYRE__PING};
    if (id != NULL) {
        call.id = *id;
    }
    gyre__call_send(dht, call, &(gyre__arguments){0});
}

static void check_contacts(gyre__realm *realm)
{
    gyre_dht *dht = realm->dht;
    if (dht->call_count >= BUSY_CALLS) {
        realm->table.next_ms = dht->now_ms + BUSY_MS;
        return;
    }
    gyre__contact due[CHECKS_AT_ONCE];
    const size_t count = gyre__table_take_due(&realm->table, dht->now_ms, due, CHECKS_AT_ONCE);
    for (size_t i = 0; i < count; i++) {
        /* A contact that keeps querying falls due each time, but gets one ping at a time. */
        if (!due[i].proven || !gyre__call_is_open(dht, &due[i].addr)) {
            ping(dht, &due[i].id, &due[i].addr);
        }
    }
}

/* Even a well-connected node greets them now and then: it may be on one side of an old split. */
static void greet_bootstrap(gyre__realm *realm, uint32_t good)
{
    gyre_dht *dht = realm->dht;
    for (uint32_t i = 0; i < dht->bootstrap_count; i++) {
        if (dht->bootstrap[i].family == realm->family) {
            ping(dht, NULL, &dht->bootstrap[i]);
        }
    }
    realm->greet_ms =
        dht->now_ms + ((good < GYRE__K || !realm->welcomed) && dht->bootstrap_count > 0
                           ? backoff_ms(realm->greetings++, 1, MAX_GREETING_MS)
                           : GYRE__REFRESH_MS);
}

static void explored(void *context, const gyre_dht_result *result)
{
    gyre__realm *realm = context;
    realm->exploring = false;
    realm->upkeep_ms = 0;
    /* Finding our neighbours shows how deep the table is, and so which buckets are to be filled. */
    if (memcmp(result->target, realm->id, sizeof realm->id) == 0 &&
        realm->table.depth > realm->filled_depth + 1) {
        realm->filled_depth = realm->table.depth;
        for (uint32_t i = 0; i + 1 < realm->table.depth; i++) {
            if (gyre__bucket_good(&realm->table.buckets[i]) < GYRE__K) {
                realm->table.buckets[i].refresh_ms = 0;
            }
        }
    }
}

static void explore(gyre__realm *realm, const uint8_t *target, uint32_t bucket)
{
    gyre__search *search = gyre__search_new(realm->dht, GYRE__FIND_NODE, target, NULL);
    if (search != NULL) {
        search->only = realm;
        search->fills = bucket;
        search->done = explored;
        search->context = realm;
        realm->exploring = true;
    }
}

/* Starts the one search that is due, and returns when the next will be. */
static uint64_t refresh(gyre__realm *realm)
{
    gyre_dht *dht = realm->dht;
    gyre__table *table = &realm->table;
    if (realm->join_ms <= dht->now_ms) {
        /* Soon again at first: nodes that start together cannot find each other the first time. */
        realm->join_ms = dht->now_ms + backoff_ms(realm->joins++, 3, GYRE__REFRESH_MS);
        explore(realm, realm->id, GYRE__NO_BUCKET);
        return realm->join_ms;
    }
    uint64_t next_ms = realm->join_ms;
    for (uint32_t i = 0; i + 1 < table->depth; i++) {
        gyre__bucket *bucket = &table->buckets[i];
        if (bucket->refresh_ms <= dht->now_ms) {
            bucket->refresh_ms = dht->now_ms + GYRE__REFRESH_MS;
            uint8_t bytes[GYRE_DHT_ID_SIZE];
            gyre__dht_random(dht, bytes, sizeof bytes);
            gyre__id target = gyre__wire_id(bytes);
            gyre__id_share(&target, &table->self, i);
            gyre__id_write(bytes, sizeof bytes, &target);
            explore(realm, bytes, i);
            return realm->join_ms;
        }
        next_ms = gyre__earlier(next_ms, bucket->refresh_ms);
    }
    return next_ms;
}

static void keep_connected(gyre__realm *realm)
{
    gyre_dht *dht = realm->dht;
    const uint32_t good = gyre__table_good(&realm->table);
    if (good < GYRE__K && dht->bootstrap_count > 0) {
        realm->greet_ms = gyre__earlier(realm->greet_ms, dht->now_ms + MAX_GREETING_MS);
    }
    if (realm->greet_ms <= dht->now_ms) {
        greet_bootstrap(realm, good);
    }
    realm->upkeep_ms = realm->greet_ms;
    if (good == 0) {
        realm->joins = 0;
        realm->join_ms = 0;
    } else if (!realm->exploring) {
        realm->upkeep_ms = gyre__earlier(realm->upkeep_ms, refresh(realm));
    }
}

/* A read-only node is in nobody's table and is often short-lived: its own searches find its
 * contacts. */
static bool explores(const gyre__realm *realm)
{
    return gyre__realm_is_on(realm) && !realm->dht->options[GYRE_DHT_READ_ONLY];
}

void gyre__upkeep(gyre_dht *dht)
{
    const bool sweep = dht->sweep_ms <= dht->now_ms;
    if (sweep) {
        dht->sweep_ms = dht->now_ms + SWEEP_MS;
        gyre__shelf_expire(&dht->items[false], dht->now_ms);
        gyre__shelf_expire(&dht->items[true], dht->now_ms);
    }
    for (gyre__realm *realm = dht->realms; realm < dht->realms + GYRE__REALMS; realm++) {
        if (sweep) {
            gyre__shelf_expire(&realm->swarms, dht->now_ms);
        }
        if (gyre__realm_is_on(realm) && realm->table.next_ms <= dht->now_ms) {
            check_contacts(realm);
        }
        if (explores(realm) && (sweep || realm->upkeep_ms <= dht->now_ms)) {
            keep_connected(realm);
        }
    }
}

uint64_t gyre__upkeep_deadline(const gyre_dht *dht)
{
    uint64_t next_ms = dht->sweep_ms;
    for (const gyre__realm *realm = dht->realms; realm < dht->realms + GYRE__REALMS; realm++) {
        if (gyre__realm_is_on(realm)) {
            next_ms = gyre__earlier(next_ms, realm->table.next_ms);
        }
        if (explores(realm)) {
            next_ms = gyre__earlier(next_ms, realm->upkeep_ms);
        }
    }
    return next_ms;
}

static void learn_address(gyre__realm *realm, const gyre_addr *voter, gyre_bytes compact)
{
    if (compact.len != gyre__ip_size(voter) + 2 || !gyre__addr_is_public(voter)) {
        return;
    }
    const gyre_addr ours = gyre__addr_unpack(compact.data, compact.len);
    if (gyre__poll_vote(&realm->poll, voter, &ours) && !gyre__identity_fits(realm->id, &ours)) {
        uint8_t id[GYRE_DHT_ID_SIZE];
        gyre__dht_random(realm->dht, id, sizeof id);
        gyre__identity_bind(id, &ours);
        gyre__realm_set_id(realm, id);
    }
}

void gyre__upkeep_replied(gyre__realm *realm, const gyre__call *call, const gyre__message *reply)
{
    if (reply->type != 'r') {
        /* An error has no id, so a node that refuses even a ping is of no use. */
        if (call->method == GYRE__PING && !call->nameless) {
            gyre__table_missed(&realm->table, &call->id, &call->to, realm->dht->now_ms);
        }
        return;
    }
    const gyre__id id = gyre__wire_id(reply->id);
    const bool accepted = gyre__dht_accepts(realm->dht, reply->id, &call->to);
    if (accepted) {
        gyre__table_answered(&realm->table, &id, &call->to, realm->dht->now_ms);
    }
    if (!call->nameless && (!accepted || !gyre__id_equal(&id, &call->id))) {
        gyre__table_missed(&realm->table, &call->id, &call->to, realm->dht->now_ms);
    }
    if (call->nameless && call->search == 0 && !realm->welcomed) {
        realm->welcomed = true;
        realm->joins = realm->filled_depth = 0;
        realm->join_ms = 0;
    }
    if (realm->joins == 0) {
        realm->upkeep_ms = 0;
    }
    learn_address(realm, &call->to, reply->our_address);
}
