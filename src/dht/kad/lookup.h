/* An iterative lookup: whom to ask next, and when to stop.
 *
 * It ends when the K closest nodes that are not given up have all answered. Dead nodes cost little,
 * because waiting has two stages. A query that is merely slow frees its place, so the next closest
 * node is asked at once and the waits for all dead nodes overlap. Only at the very end does the
 * lookup sit out the longer wait, for silent nodes that would be among the K. A late reply counts
 * whenever it comes. Nodes are asked again only if there are not K others. */
#ifndef GYRE_DHT_KAD_LOOKUP_H
#define GYRE_DHT_KAD_LOOKUP_H

#include "dht/kad/id.h"
#include "dht/kad/rtt.h"

#include <gyre/dht.h>

enum { GYRE__CANDIDATES = 64 };

typedef enum gyre__asking {
    GYRE__UNASKED,
    GYRE__ASKED,
    GYRE__ANSWERED,
    GYRE__USELESS
} gyre__asking;

typedef struct gyre__candidate {
    gyre__id id;
    uint64_t asked_ms;
    void *note; /* The caller's; passed to free() with the candidate. */
    gyre_addr addr;
    gyre__asking state;
    uint8_t attempts;
    uint8_t hops;
    bool nameless; /* Its id is not known until it answers. */
} gyre__candidate;

/* Starts with `target` and `parallel` set and the rest 0. */
typedef struct gyre__lookup {
    gyre__id target;
    uint32_t parallel;
    uint32_t queries;
    uint32_t count;
    gyre__candidate candidates[GYRE__CANDIDATES]; /* The nameless, then the closest first. */
} gyre__lookup;

void gyre__lookup_clear(gyre__lookup *lookup);

/* `id` may be NULL. Pointers to candidates last until the next call that is given an id. */
void gyre__lookup_add(gyre__lookup *lookup, const gyre__id *id, const gyre_addr *addr,
                      uint32_t hops);

/* Returns a node that the caller must ask now, or NULL. Then `*wake_ms` is when to call again if no
 * reply comes first, or 0 if the lookup is over. */
gyre__candidate *gyre__lookup_next(gyre__lookup *lookup, gyre__waits waits, uint64_t now_ms,
                                   uint64_t *wake_ms);

/* The candidate whose reply is awaited from there, or NULL. */
gyre__candidate *gyre__lookup_awaited(gyre__lookup *lookup, const gyre_addr *addr);

/* Files it under the id that it gave itself. Returns its new place, or NULL if it has none. */
gyre__candidate *gyre__lookup_answered(gyre__lookup *lookup, gyre__candidate *candidate,
                                       const gyre__id *id);

/* Keeps only the K closest that answered. */
void gyre__lookup_keep_closest(gyre__lookup *lookup);

/* Turns to asking all that are kept once more, at the same time. */
void gyre__lookup_ask_again(gyre__lookup *lookup);

#endif
