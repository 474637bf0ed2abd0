/* The inside of a node.
 *
 *     datagram -> node.c -+- query -> serve.c -> store.c
 *                         +- reply -> calls.c -> search.c, findings.c -> callback
 *     time     -> node.c -> calls.c (silence), upkeep.c (join, ping, refresh), search.c
 *
 * kad/ holds the routing table and the lookup, which know nothing of the wire. */
#ifndef GYRE_DHT_NODE_H
#define GYRE_DHT_NODE_H

#include "dht/identity.h"
#include "dht/kad/rtt.h"
#include "dht/kad/table.h"
#include "dht/limiter.h"
#include "dht/outbox.h"
#include "dht/store.h"

enum { GYRE__OPTIONS = GYRE_DHT_MAX_SWARMS + 1, GYRE__REALMS = 2 };

/* IPv4 and IPv6 are separate networks (BEP 32). */
typedef struct gyre__realm {
    gyre_dht *dht;
    uint16_t family;
    uint8_t id[GYRE_DHT_ID_SIZE];
    gyre__table table;
    gyre__shelf swarms;
    gyre__poll poll;
    uint64_t upkeep_ms; /* When to think about joining or refreshing. */
    uint64_t greet_ms;  /* When the bootstrap nodes may next be asked. */
    uint64_t join_ms;   /* When to look our own id up again. */
    uint32_t greetings, joins;
    uint32_t filled_depth; /* Of the table, when its buckets were last filled. */
    bool welcomed;         /* A bootstrap node has answered. */
    bool exploring;        /* A search of upkeep's is under way. */
} gyre__realm;

struct gyre_dht {
    uint64_t now_ms;
    uint32_t options[GYRE__OPTIONS];
    uint64_t served, limited, sent;
    uint8_t random_key[16], hash_key[16];
    uint64_t draws;
    gyre__outbox outbox;
    gyre__rtt rtt;
    struct gyre__call *calls; /* The oldest first. */
    uint32_t call_count, call_capacity;
    struct gyre__search *searches; /* The oldest first. */
    uint32_t search_count;
    gyre_dht_search last_search;
    uint64_t search_ms; /* No search needs attention before. */
    uint64_t sweep_ms;
    gyre_addr *bootstrap;
    uint32_t bootstrap_count;
    gyre__shelf items[2]; /* Indexed by `is_signed`. */
    gyre__realm realms[GYRE__REALMS];
    gyre__limiter limiter;
};

static inline gyre__realm *gyre__realm_of(gyre_dht *dht, const gyre_addr *addr)
{
    return &dht->realms[addr->family == 6];
}

static inline bool gyre__realm_is_on(const gyre__realm *realm)
{
    return realm->dht->options[realm->family == 4 ? GYRE_DHT_IPV4 : GYRE_DHT_IPV6] != 0;
}

/* The length of one entry of "nodes" or "nodes6". */
static inline size_t gyre__node_size(const gyre__realm *realm)
{
    return GYRE_DHT_ID_SIZE + (realm->family == 4 ? 6 : 18);
}

static inline gyre__id gyre__wire_id(const uint8_t *bytes)
{
    return gyre__id_read(bytes, GYRE_DHT_ID_SIZE);
}

static inline uint64_t gyre__earlier(uint64_t a_ms, uint64_t b_ms)
{
    return a_ms < b_ms ? a_ms : b_ms;
}

/* Unguessable without the seed. */
void gyre__dht_random(gyre_dht *dht, void *out, size_t len);
uint64_t gyre__dht_hash(const gyre_dht *dht, const void *data, size_t len);

/* Whether a node with that id and address may be a contact, or be stored to. */
bool gyre__dht_accepts(const gyre_dht *dht, const uint8_t *id, const gyre_addr *addr);

void gyre__realm_set_id(gyre__realm *realm, const uint8_t *id);

/* One entry of "nodes" or "nodes6". */
void gyre__write_contact(gyre__writer *out, const gyre__contact *contact);

#endif
