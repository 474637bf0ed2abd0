/* How fast a map's items may be read and written.
 *
 * In a small DHT every node sees every query, and stock libtorrent shuts out an address that sends
 * it 50 datagrams in 10 seconds. So while other software is answering, the budget is a burst of 20
 * queries to a node and then 2 a second. Among gyre nodes it is half their default limit. */
#ifndef GYRE_MAPSYNC_PACE_H
#define GYRE_MAPSYNC_PACE_H

#include <gyre/dht.h>

/* Starts as {0}. */
typedef struct gyre__pace {
    double spent; /* Queries not yet made up for. */
    uint64_t spent_ms;
    uint64_t slow_until_ms;
} gyre__pace;

void gyre__pace_spend(gyre__pace *pace, uint32_t queries, uint64_t now_ms);
void gyre__pace_observe(gyre__pace *pace, const gyre_dht_result *result, uint64_t now_ms);

/* How long until that many queries may go. Work that is not urgent leaves the burst to others. */
uint64_t gyre__pace_wait_ms(const gyre__pace *pace, uint32_t queries, bool urgent, uint64_t now_ms);

#endif
