/* The routing table: k-buckets with replacement lists.
 *
 * Bucket i holds contacts that share exactly i leading bits with our id; the last one also holds
 * all that share more, and splits when it is full. A contact that keeps answering is never pushed
 * out, so a flood of new ids cannot take the table over. One that has only been heard from is not
 * handed out until it answers, since the source of a query can be forged. */
#ifndef GYRE_DHT_KAD_TABLE_H
#define GYRE_DHT_KAD_TABLE_H

#include "dht/kad/id.h"

#include <gyre/dht.h>

enum { GYRE__SPARES = 4, GYRE__REFRESH_MS = 15 * 60 * 1000 };

typedef struct gyre__contact {
    gyre__id id;
    uint64_t check_ms; /* When to see whether it is alive. */
    gyre_addr addr;
    uint8_t misses; /* In a row. */
    bool proven;    /* It has answered at some time. */
} gyre__contact;

typedef struct gyre__bucket {
    uint64_t refresh_ms;
    uint8_t count, spare_count;
    gyre__contact contacts[GYRE__K];
    gyre__contact spares[GYRE__SPARES]; /* The newest last. */
} gyre__bucket;

/* Starts as {.self = id}. */
typedef struct gyre__table {
    gyre__id self;
    gyre__bucket *buckets;
    uint32_t depth;
    uint32_t size;    /* Contacts, without spares. */
    uint64_t next_ms; /* No check is due before. */
} gyre__table;

void gyre__table_free(gyre__table *table);

/* What happened to a node: it answered a query, sent one, was in the saved table, or is silent. */
void gyre__table_answered(gyre__table *table, const gyre__id *id, const gyre_addr *addr,
                          uint64_t now_ms);
void gyre__table_heard(gyre__table *table, const gyre__id *id, const gyre_addr *addr,
                       uint64_t now_ms);
void gyre__table_recall(gyre__table *table, const gyre__id *id, const gyre_addr *addr);
void gyre__table_missed(gyre__table *table, const gyre__id *id, const gyre_addr *addr,
                        uint64_t now_ms);

/* Sorts the contacts into buckets round another id of our own. */
void gyre__table_move(gyre__table *table, const gyre__id *self, uint64_t now_ms);

/* Writes up to `count` contacts, the closest first, which last until the table changes. Good
 * contacts are those that answered their last query. */
size_t gyre__table_closest(const gyre__table *table, const gyre__id *target, bool good_only,
                           const gyre__contact **out, size_t count);

uint32_t gyre__bucket_good(const gyre__bucket *bucket);
uint32_t gyre__table_good(const gyre__table *table);

/* Copies up to `count` contacts that should be pinged now, and expects to be told the outcome. */
size_t gyre__table_take_due(gyre__table *table, uint64_t now_ms, gyre__contact *out, size_t count);

#endif
