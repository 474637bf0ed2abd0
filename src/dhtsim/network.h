/* Real DHT nodes on a virtual network with a virtual clock. The same seed gives the same run. */
#ifndef GYRE_DHTSIM_NETWORK_H
#define GYRE_DHTSIM_NETWORK_H

#include <gyre/dht.h>

typedef struct gyre__host {
    gyre_dht *dht; /* NULL once it is dead. */
    uint64_t timer_ms;
    uint8_t side; /* Datagrams pass only between hosts on the same side. */
} gyre__host;

/* Starts with the first four members set and the rest 0. */
typedef struct gyre__network {
    uint64_t random;
    uint32_t min_rtt_ms, max_rtt_ms; /* Each pair of hosts has its own round trip in between. */
    double loss;                     /* Of each datagram. */
    uint64_t now_ms;
    gyre__host *hosts;
    uint32_t host_count, host_capacity;
    struct gyre__event *events; /* A heap. */
    size_t event_count, event_capacity;
    bool failed; /* Memory ran out, so results mean nothing. */
} gyre__network;

#define GYRE__NO_HOST UINT32_MAX

void gyre__network_free(gyre__network *network);

/* Starts a host that joins through `bootstrap`, which may be GYRE__NO_HOST. */
void gyre__network_add(gyre__network *network, uint32_t bootstrap);
void gyre__network_kill(gyre__network *network, uint32_t host);

/* Returns a live host's node, which gets its turn at the next run. */
gyre_dht *gyre__network_use(gyre__network *network, uint32_t host);

void gyre__network_run(gyre__network *network, uint64_t duration_ms);

gyre_addr gyre__network_address(uint32_t host);

#endif
