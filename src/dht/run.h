/* One run of a search, from its first query to its result. */
#ifndef GYRE_DHT_RUN_H
#define GYRE_DHT_RUN_H

#include "dht/search.h"

/* Sets `search->run`, unless memory runs out. */
void gyre__run_start(gyre_dht *dht, gyre__search *search);

/* Sends what can be sent. Returns when to call again if no reply comes first, or 0 at the end. */
uint64_t gyre__run_advance(gyre_dht *dht, gyre__search *search);

void gyre__run_replied(gyre_dht *dht, gyre__search *search, const gyre__call *call,
                       const gyre__message *reply);

/* Calls the search's callback. */
void gyre__run_report(const gyre_dht *dht, const gyre__search *search);

/* Accepts a search that is not running. */
void gyre__run_free(gyre__search *search);

#endif
