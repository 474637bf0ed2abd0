#include "dht/node.h"

#include "base/error.h"
#include "dht/address.h"
#include "dht/calls.h"
#include "dht/search.h"
#include "dht/serve.h"
#include "dht/upkeep.h"

#include <sodium.h>
#include <stdlib.h>

enum { MAX_OPTION = 1000000, MAX_BOOTSTRAP = 32 };

static const uint32_t default_options[GYRE__OPTIONS] = {
    [GYRE_DHT_IPV4] = 1,         [GYRE_DHT_IPV6] = 1,          [GYRE_DHT_RATE_LIMIT] = 250,
    [GYRE_DHT_MAX_ITEMS] = 4096, [GYRE_DHT_MAX_SWARMS] = 2048,
};

/* SipHash of a counter: a keyed pseudo-random function with no state outside the node. */
void gyre__dht_random(gyre_dht *dht, void *out, size_t len)
{
    for (size_t done = 0; done < len; done += crypto_shorthash_BYTES) {
        const uint64_t counter = htole64(dht->draws++);
        uint8_t block[crypto_shorthash_BYTES];
        crypto_shorthash(block, (const uint8_t *)&counter, sizeof counter, dht->random_key);
        memcpy((uint8_t *)out + done, block, len - done < sizeof block ? len - done : sizeof block);
    }
}

uint64_t gyre__dht_hash(const gyre_dht *dht, const void *data, size_t len)
{
    uint64_t hash;
    crypto_shorthash((uint8_t *)&hash, data, len, dht->hash_key);
    return hash;
}

bool gyre__dht_accepts(const gyre_dht *dht, const uint8_t *id, const gyre_addr *addr)
{
    return !dht->options[GYRE_DHT_ENFORCE_IDS] || gyre__identity_fits(id, addr);
}

void gyre__realm_set_id(gyre__realm *realm, const uint8_t *id)
{
    const gyre__id self = gyre__wire_id(id);
    memcpy(realm->id, id, sizeof realm->id);
    gyre__table_move(&realm->table, &self, realm->dht->now_ms);
    realm->joins = realm->filled_depth = 0;
    realm->join_ms = realm->upkeep_ms = 0;
}

void gyre__write_contact(gyre__writer *out, const gyre__contact *contact)
{
    uint8_t entry[GYRE_DHT_ID_SIZE + GYRE__MAX_COMPACT];
    gyre__id_write(entry, GYRE_DHT_ID_SIZE, &contact->id);
    gyre__write(out, entry,
                GYRE_DHT_ID_SIZE + gyre__addr_pack(entry + GYRE_DHT_ID_SIZE, &contact->addr));
}

int gyre_dht_new(gyre_dht **out, const uint8_t seed[GYRE_DHT_SEED_SIZE], gyre_error *err)
{
    gyre_dht *dht = sodium_init() >= 0 ? calloc(1, sizeof *dht) : NULL;
    *out = dht;
    if (dht == NULL) {
        return gyre__no_memory(err);
    }
    uint8_t keys[sizeof dht->random_key + sizeof dht->hash_key];
    crypto_generichash(keys, sizeof keys, seed, GYRE_DHT_SEED_SIZE, NULL, 0);
    memcpy(dht->random_key, keys, sizeof dht->random_key);
    memcpy(dht->hash_key, keys + sizeof dht->random_key, sizeof dht->hash_key);
    memcpy(dht->options, default_options, sizeof dht->options);
    uint8_t id[GYRE_DHT_ID_SIZE];
    gyre__dht_random(dht, id, sizeof id);
    for (int i = 0; i < GYRE__REALMS; i++) {
        dht->realms[i] = (gyre__realm){.dht = dht, .family = i == 0 ? 4 : 6};
        gyre__realm_set_id(&dht->realms[i], id);
    }
    return GYRE_OK;
}

void gyre_dht_free(gyre_dht *dht)
{
    if (dht == NULL) {
        return;
    }
    gyre__searches_free(dht);
    for (int i = 0; i < GYRE__REALMS; i++) {
        gyre__table_free(&dht->realms[i].table);
        gyre__shelf_free(&dht->realms[i].swarms);
    }
    gyre__shelf_free(&dht->items[false]);
    gyre__shelf_free(&dht->items[true]);
    gyre__outbox_free(&dht->outbox);
    free(dht->calls);
    free(dht->bootstrap);
    free(dht);
}

int gyre_dht_set(gyre_dht *dht, gyre_dht_option option, uint64_t value, gyre_error *err)
{
    if ((unsigned)option >= GYRE__OPTIONS || value > MAX_OPTION) {
        return gyre__fail(err, GYRE_EINVAL, "option %d is unknown, or its value is above %d",
                          (int)option, MAX_OPTION);
    }
    dht->options[option] = (uint32_t)value;
    return GYRE_OK;
}

int gyre_dht_add_bootstrap(gyre_dht *dht, const gyre_addr *addr, gyre_error *err)
{
    if (!gyre__addr_is_unicast(addr)) {
        char text[GYRE_ADDR_TEXT_SIZE];
        return gyre__fail(err, GYRE_EINVAL, "%s is not the address and port of one node",
                          gyre_addr_format(text, addr));
    }
    for (uint32_t i = 0; i < dht->bootstrap_count; i++) {
        if (gyre__same_addr(&dht->bootstrap[i], addr)) {
            return GYRE_OK;
        }
    }
    if (dht->bootstrap_count == MAX_BOOTSTRAP) {
        memmove(dht->bootstrap, dht->bootstrap + 1, --dht->bootstrap_count * sizeof *addr);
    }
    gyre_addr *list = reallocarray(dht->bootstrap, dht->bootstrap_count + 1, sizeof *list);
    if (list == NULL) {
        return gyre__no_memory(err);
    }
    list[dht->bootstrap_count++] = *addr;
    dht->bootstrap = list;
    gyre__realm *realm = gyre__realm_of(dht, addr);
    realm->greetings = 0;
    realm->greet_ms = realm->upkeep_ms = 0;
    return GYRE_OK;
}

const uint8_t *gyre_dht_id(const gyre_dht *dht, int family)
{
    return dht->realms[family == 6].id;
}

uint64_t gyre_dht_count(const gyre_dht *dht, gyre_dht_counter counter)
{
    const gyre__realm *realms = dht->realms;
    switch (counter) {
    case GYRE_DHT_CONTACTS:
        return gyre__table_good(&realms[0].table) + gyre__table_good(&realms[1].table);
    case GYRE_DHT_ITEMS:
        return dht->items[false].count + dht->items[true].count;
    case GYRE_DHT_SWARMS:
        return realms[0].swarms.count + realms[1].swarms.count;
    case GYRE_DHT_QUERIES_SERVED:
        return dht->served;
    case GYRE_DHT_QUERIES_LIMITED:
        return dht->limited;
    case GYRE_DHT_QUERIES_SENT:
        return dht->sent;
    }
    return 0;
}

static void set_time(gyre_dht *dht, uint64_t now_ms)
{
    dht->now_ms = now_ms > dht->now_ms ? now_ms : dht->now_ms;
}

static void take_reply(gyre_dht *dht, const gyre_addr *from, const gyre__message *reply)
{
    gyre__call call;
    if ((reply->type == 'r' && reply->id == NULL) || !gyre__call_match(dht, from, reply, &call)) {
        return;
    }
    gyre__upkeep_replied(gyre__realm_of(dht, from), &call, reply);
    if (call.search != 0) {
        gyre__search_replied(dht, &call, reply);
        gyre__searches_run(dht);
    }
}

void gyre_dht_receive(gyre_dht *dht, const gyre_addr *from, const void *data, size_t len,
                      uint64_t now_ms)
{
    set_time(dht, now_ms);
    gyre__message message;
    if (!gyre__addr_is_unicast(from) || !gyre__realm_is_on(gyre__realm_of(dht, from)) ||
        !gyre__message_parse(&message, data, len)) {
        return;
    }
    if (message.type != 'q') {
        take_reply(dht, from, &message);
    } else if (!dht->options[GYRE_DHT_READ_ONLY]) {
        gyre__serve(dht, from, &message);
    }
}

void gyre_dht_expire(gyre_dht *dht, uint64_t now_ms)
{
    set_time(dht, now_ms);
    gyre__calls_expire(dht);
    gyre__upkeep(dht);
    gyre__searches_run(dht);
}

bool gyre_dht_next_packet(gyre_dht *dht, gyre_packet *out)
{
    return gyre__outbox_take(&dht->outbox, out);
}

uint64_t gyre_dht_deadline_ms(const gyre_dht *dht)
{
    return gyre__earlier(gyre__earlier(gyre__calls_deadline(dht), gyre__upkeep_deadline(dht)),
                         dht->search_ms);
}
