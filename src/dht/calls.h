/* Our queries, from sending until the reply or the end of waiting. */
#ifndef GYRE_DHT_CALLS_H
#define GYRE_DHT_CALLS_H

#include "dht/message.h"
#include "dht/node.h"

typedef struct gyre__call {
    gyre__id id; /* Of the node that we expect there, unless `nameless`. */
    gyre_addr to;
    bool nameless;
    gyre__method method;
    gyre_dht_search search; /* 0 for upkeep's own. */
    uint64_t sent_ms;
    uint8_t transaction[4]; /* Some nodes accept no other length. */
} gyre__call;

/* The members that a query has besides "id". Those left 0 are not sent. */
typedef struct gyre__arguments {
    const uint8_t *target;
    const gyre_bytes *token;
    const gyre_dht_item *item;
    const int64_t *seq, *cas;
    const uint16_t *port; /* 0 for the implied one. */
} gyre__arguments;

/* Fills in the time and transaction. With too many calls open, the oldest is forgotten. */
void gyre__call_send(gyre_dht *dht, gyre__call call, const gyre__arguments *arguments);

/* Takes out the call that this answers: one with the same address and transaction. */
bool gyre__call_match(gyre_dht *dht, const gyre_addr *from, const gyre__message *reply,
                      gyre__call *out);

bool gyre__call_is_open(const gyre_dht *dht, const gyre_addr *to);

/* Tells the routing tables which nodes stayed silent. */
void gyre__calls_expire(gyre_dht *dht);
uint64_t gyre__calls_deadline(const gyre_dht *dht);

#endif
