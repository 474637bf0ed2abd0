#include "dht/store.h"

#include "dht/address.h"
#include "dht/item.h"
#include "dht/message.h"

#include <stdlib.h>

enum {
    ITEM_LIFE_MS = 2 * 60 * 60 * 1000,
    PEER_LIFE_MS = 45 * 60 * 1000,
    MAX_PEERS = 256,
    SHARES = 8, /* A writer's share of a full shelf is one of these. */
};

void gyre__shelf_free(gyre__shelf *shelf)
{
    gyre__shelf_expire(shelf, UINT64_MAX);
}

void gyre__shelf_expire(gyre__shelf *shelf, uint64_t now_ms)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < shelf->count; i++) {
        if (shelf->records[i].expires_ms > now_ms) {
            shelf->records[kept++] = shelf->records[i];
        } else {
            free(shelf->records[i].content);
        }
    }
    shelf->count = kept;
    if (kept == 0) {
        free(shelf->records);
        *shelf = (gyre__shelf){0};
    }
}

/* Sets `*at` to where the key is or would go. */
static gyre__record *seek(const gyre__shelf *shelf, const uint8_t *key, uint32_t *at)
{
    *at = 0;
    for (uint32_t end = shelf->count; *at < end;) {
        const uint32_t middle = (*at + end) / 2;
        const int order = memcmp(shelf->records[middle].key, key, GYRE_DHT_ID_SIZE);
        if (order == 0) {
            return &shelf->records[middle];
        }
        *at = order < 0 ? middle + 1 : *at;
        end = order < 0 ? end : middle;
    }
    return NULL;
}

const void *gyre__shelf_get(const gyre__shelf *shelf, const uint8_t *key, uint64_t now_ms)
{
    uint32_t at;
    const gyre__record *record = seek(shelf, key, &at);
    return record != NULL && record->expires_ms > now_ms ? record->content : NULL;
}

static void evict(gyre__shelf *shelf, const gyre_addr *writer)
{
    gyre__record *end = shelf->records + shelf->count;
    gyre__record *oldest = shelf->records;
    gyre__record *own = NULL;
    uint32_t owned = 0;
    for (gyre__record *record = shelf->records; record < end; record++) {
        oldest = record->expires_ms < oldest->expires_ms ? record : oldest;
        if (gyre__same_host(writer, &record->writer)) {
            own = own == NULL || record->expires_ms < own->expires_ms ? record : own;
            owned++;
        }
    }
    gyre__record *victim = own != NULL && owned > shelf->count / SHARES ? own : oldest;
    free(victim->content);
    memmove(victim, victim + 1, (size_t)(end - victim - 1) * sizeof *victim);
    shelf->count--;
}

/* The key's record. A new one has no content and has expired. */
static gyre__record *claim(gyre__shelf *shelf, const gyre__deposit *deposit)
{
    uint32_t at;
    gyre__record *record = seek(shelf, deposit->key, &at);
    if (record != NULL || deposit->limit == 0) {
        return record;
    }
    if (shelf->count >= deposit->limit) {
        evict(shelf, deposit->writer);
        seek(shelf, deposit->key, &at);
    }
    if (shelf->count == shelf->capacity) {
        const uint32_t capacity = 2 * shelf->capacity + 2;
        gyre__record *records = reallocarray(shelf->records, capacity, sizeof *records);
        if (records == NULL) {
            return NULL;
        }
        *shelf = (gyre__shelf){records, shelf->count, capacity};
    }
    record = &shelf->records[at];
    memmove(record + 1, record, (shelf->count++ - at) * sizeof *record);
    *record = (gyre__record){.writer = *deposit->writer};
    memcpy(record->key, deposit->key, sizeof record->key);
    return record;
}

uint32_t gyre__store_item(gyre__shelf *shelf, const gyre__deposit *deposit,
                          const gyre_dht_item *item, const int64_t *cas)
{
    const gyre_dht_item *held = gyre__shelf_get(shelf, deposit->key, deposit->now_ms);
    if (held != NULL && item->is_signed) {
        if (cas != NULL && *cas != held->seq) {
            return GYRE__ERROR_CAS;
        }
        if (item->seq < held->seq ||
            (item->seq == held->seq && !gyre__bytes_equal(item->value, held->value))) {
            return GYRE__ERROR_SEQ;
        }
    }
    gyre_dht_item *copy = gyre__item_copy(item);
    gyre__record *record = copy != NULL ? claim(shelf, deposit) : NULL;
    if (record == NULL) {
        free(copy);
        return GYRE__ERROR_SERVER;
    }
    free(record->content);
    record->content = copy;
    record->expires_ms = deposit->now_ms + ITEM_LIFE_MS;
    return 0;
}

/* The entry that a new announcement replaces, or `count` for none. */
static uint32_t displaced(const gyre__swarm *swarm, const gyre_addr *addr, uint64_t now_ms)
{
    uint32_t own = swarm->count;
    for (uint32_t i = swarm->count; i-- > 0;) {
        if (gyre__same_addr(addr, &swarm->peers[i].addr)) {
            return i;
        }
        own = gyre__same_host(addr, &swarm->peers[i].addr) ? i : own;
    }
    if (swarm->peers[0].expires_ms <= now_ms) {
        return 0;
    }
    return swarm->count < MAX_PEERS ? swarm->count : own % MAX_PEERS;
}

uint32_t gyre__store_peer(gyre__shelf *shelf, const gyre__deposit *deposit, uint16_t port)
{
    gyre__record *record = claim(shelf, deposit);
    if (record == NULL) {
        return GYRE__ERROR_SERVER;
    }
    gyre__peer peer = {*deposit->writer, deposit->now_ms + PEER_LIFE_MS};
    peer.addr.port = port;
    gyre__swarm *swarm = record->content;
    const uint32_t count = swarm != NULL ? swarm->count : 0;
    const uint32_t at = swarm != NULL ? displaced(swarm, &peer.addr, deposit->now_ms) : 0;
    if (at == count) {
        swarm = realloc(swarm, sizeof *swarm + (count + 1) * sizeof peer);
        if (swarm == NULL) {
            return GYRE__ERROR_SERVER;
        }
        swarm->count = count + 1;
        record->content = swarm;
    }
    memmove(&swarm->peers[at], &swarm->peers[at + 1], (swarm->count - at - 1) * sizeof peer);
    swarm->peers[swarm->count - 1] = peer;
    record->expires_ms = peer.expires_ms;
    return 0;
}

size_t gyre__swarm_live(const gyre__swarm *swarm, uint64_t now_ms, const gyre__peer **first)
{
    if (swarm == NULL) {
        return 0;
    }
    size_t expired = 0;
    while (expired < swarm->count && swarm->peers[expired].expires_ms <= now_ms) {
        expired++;
    }
    *first = swarm->peers + expired;
    return swarm->count - expired;
}
