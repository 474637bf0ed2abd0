/* What a node keeps for others: items, and the peers of each info-hash.
 *
 * A shelf is a sorted array, since writers choose the keys and could aim them at one chain of a
 * hash table. When it is full, a writer that holds more than its share displaces its own oldest
 * record, so one host cannot flush everyone else's. */
#ifndef GYRE_DHT_STORE_H
#define GYRE_DHT_STORE_H

#include <gyre/dht.h>

typedef struct gyre__record {
    uint8_t key[GYRE_DHT_ID_SIZE];
    gyre_addr writer; /* The first. */
    uint64_t expires_ms;
    void *content; /* A gyre_dht_item or a gyre__swarm, in one block. */
} gyre__record;

/* Starts as {0}. */
typedef struct gyre__shelf {
    gyre__record *records;
    uint32_t count, capacity;
} gyre__shelf;

typedef struct gyre__peer {
    gyre_addr addr;
    uint64_t expires_ms;
} gyre__peer;

typedef struct gyre__swarm {
    uint32_t count;
    gyre__peer peers[]; /* The oldest first. */
} gyre__swarm;

/* Who writes, when, and how many records the shelf may hold. */
typedef struct gyre__deposit {
    const uint8_t *key;
    const gyre_addr *writer;
    uint32_t limit;
    uint64_t now_ms;
} gyre__deposit;

void gyre__shelf_free(gyre__shelf *shelf);
void gyre__shelf_expire(gyre__shelf *shelf, uint64_t now_ms);

/* The content under that key, or NULL. It lasts until the shelf changes. */
const void *gyre__shelf_get(const gyre__shelf *shelf, const uint8_t *key, uint64_t now_ms);

/* Each returns 0 or an error code for the writer. The item has been verified; `cas` may be NULL. */
uint32_t gyre__store_item(gyre__shelf *shelf, const gyre__deposit *deposit,
                          const gyre_dht_item *item, const int64_t *cas);
uint32_t gyre__store_peer(gyre__shelf *shelf, const gyre__deposit *deposit, uint16_t port);

/* Points at the peers that have not expired, and returns how many. `swarm` may be NULL. */
size_t gyre__swarm_live(const gyre__swarm *swarm, uint64_t now_ms, const gyre__peer **first);

#endif
