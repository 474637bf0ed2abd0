/* How long to wait for a reply, from the round trips measured so far.
 *
 * The estimator is TCP's (RFC 6298), but over all peers: most are asked only once, so what counts
 * is the spread between them. */
#ifndef GYRE_DHT_KAD_RTT_H
#define GYRE_DHT_KAD_RTT_H

#include <stdint.h>

/* Starts as {0}. */
typedef struct gyre__rtt {
    float mean, deviation;
    uint32_t samples;
} gyre__rtt;

typedef struct gyre__waits {
    uint32_t slow_ms;    /* Then a lookup asks another node as well. */
    uint32_t give_up_ms; /* Then it may end without this one. */
} gyre__waits;

void gyre__rtt_add(gyre__rtt *rtt, uint64_t round_trip_ms);
gyre__waits gyre__rtt_waits(const gyre__rtt *rtt);

#endif
