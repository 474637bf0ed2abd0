/* The saved state: a bencoded dictionary, then its CRC-32C in four bytes, big-endian. */
#include "base/error.h"
#include "dht/address.h"
#include "dht/node.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FORMAT = 1, FRAMING = 160 };
enum { VERSION, ID, ID6, NODES, NODES6, KEYS };

static const gyre__bencode_key keys[KEYS] = {
    GYRE__KEY("gyre-dht"), GYRE__KEY("id"),     GYRE__KEY("id6"),
    GYRE__KEY("nodes"),    GYRE__KEY("nodes6"),
};

static void write_key(gyre__writer *out, int key)
{
    gyre__write_string(out, keys[key].name, keys[key].len);
}

/* Counts them, and writes them unless `out` is NULL. */
static size_t proven_contacts(gyre__writer *out, const gyre__table *table)
{
    size_t count = 0;
    for (uint32_t i = 0; i < table->depth; i++) {
        for (size_t j = 0; j < table->buckets[i].count; j++) {
            const gyre__contact *contact = &table->buckets[i].contacts[j];
            count += contact->proven;
            if (contact->proven && out != NULL) {
                gyre__write_contact(out, contact);
            }
        }
    }
    return count;
}

int gyre_dht_save(const gyre_dht *dht, void **out, size_t *len, gyre_error *err)
{
    const gyre__realm *realms = dht->realms;
    gyre__writer state = {.capacity = FRAMING + (realms[0].table.size + realms[1].table.size) *
                                                    gyre__node_size(&realms[1])};
    *out = state.data = malloc(state.capacity);
    if (state.data == NULL) {
        return gyre__no_memory(err);
    }
    gyre__write_text(&state, "d");
    write_key(&state, VERSION);
    gyre__write_integer(&state, FORMAT);
    for (int i = 0; i < GYRE__REALMS; i++) {
        write_key(&state, ID + i);
        gyre__write_string(&state, realms[i].id, GYRE_DHT_ID_SIZE);
    }
    for (int i = 0; i < GYRE__REALMS; i++) {
        write_key(&state, NODES + i);
        gyre__write_length(&state,
                           proven_contacts(NULL, &realms[i].table) * gyre__node_size(&realms[i]));
        proven_contacts(&state, &realms[i].table);
    }
    gyre__write_text(&state, "e");
    const uint32_t sum = htobe32(gyre__crc32c(state.data, state.len));
    gyre__write(&state, &sum, sizeof sum);
    *len = state.len;
    return GYRE_OK;
}

static void restore_realm(gyre__realm *realm, const uint8_t *id, gyre_bytes nodes)
{
    gyre__realm_set_id(realm, id);
    const size_t size = gyre__node_size(realm);
    for (size_t at = 0; at + size <= nodes.len; at += size) {
        const uint8_t *entry = (const uint8_t *)nodes.data + at;
        const gyre__id contact = gyre__wire_id(entry);
        const gyre_addr addr = gyre__addr_unpack(entry + GYRE_DHT_ID_SIZE, size - GYRE_DHT_ID_SIZE);
        if (gyre__addr_is_unicast(&addr)) {
            gyre__table_recall(&realm->table, &contact, &addr);
        }
    }
}

int gyre_dht_restore(gyre_dht *dht, const void *data, size_t len, gyre_error *err)
{
    gyre_bytes values[KEYS];
    int64_t format = 0;
    bool sound = gyre__bencode_pick((gyre_bytes){data, len}, keys, KEYS, values) &&
                 gyre__bencode_integer(values[VERSION], &format);
    if (sound && format > FORMAT) {
        return gyre__fail(err, GYRE_ENOTSUP,
                          "the state has format %" PRId64 ", from a later release of gyre", format);
    }
    if (sound) {
        uint32_t sum;
        memcpy(&sum, (const uint8_t *)data + len - sizeof sum, sizeof sum);
        sound = be32toh(sum) == gyre__crc32c(data, len - sizeof sum);
    }
    const uint8_t *ids[GYRE__REALMS];
    gyre_bytes nodes[GYRE__REALMS];
    for (int i = 0; i < GYRE__REALMS && sound; i++) {
        ids[i] = gyre__bencode_fixed(values[ID + i], GYRE_DHT_ID_SIZE);
        sound = ids[i] != NULL && gyre__bencode_string(values[NODES + i], &nodes[i]);
    }
    if (!sound) {
        return gyre__fail(err, GYRE_EINVAL, "the state is damaged, or not that of a DHT node");
    }
    for (int i = 0; i < GYRE__REALMS; i++) {
        restore_realm(&dht->realms[i], ids[i], nodes[i]);
    }
    return GYRE_OK;
}
