/* A search: a lookup in each family, then for a write one more round to the closest nodes. */
#ifndef GYRE_DHT_SEARCH_H
#define GYRE_DHT_SEARCH_H

#include "dht/calls.h"
#include "dht/findings.h"
#include "dht/kad/lookup.h"

#define GYRE__NO_BUCKET UINT32_MAX

/* What a search needs only while it runs. */
typedef struct gyre__run {
    uint64_t started_ms;
    bool writing;
    uint32_t queries, foreign, refusal;
    gyre__findings findings;
    gyre__lookup *lookups[GYRE__REALMS]; /* NULL for a family that is not searched. */
} gyre__run;

typedef struct gyre__search {
    struct gyre__search *next;
    gyre_dht_search name;
    gyre__question question;
    bool writes;
    uint16_t port;     /* To announce. */
    gyre_addr direct;  /* If it has a family: the one node to ask. */
    gyre__realm *only; /* NULL for both. */
    uint32_t fills;    /* The search is over once this bucket is full. */
    gyre_dht_callback *done;
    void *context;
    uint64_t repeat_ms;
    uint64_t wake_ms;
    bool cancelled;
    gyre__run *run;
} gyre__search;

/* Queues a search, which starts at the next gyre__searches_run(). NULL on failure. */
gyre__search *gyre__search_new(gyre_dht *dht, gyre__method method, const uint8_t *target,
                               gyre_error *err);

void gyre__search_replied(gyre_dht *dht, const gyre__call *call, const gyre__message *reply);

/* Starts, advances and ends the searches whose time has come. */
void gyre__searches_run(gyre_dht *dht);
void gyre__searches_free(gyre_dht *dht);

#endif
