/* A UDP socket that moves datagrams in batches. */
#ifndef GYRE_MAPSYNC_UDP_H
#define GYRE_MAPSYNC_UDP_H

#include <gyre/dht.h>

typedef struct gyre__udp gyre__udp;

int gyre__udp_open(gyre__udp **out, const gyre_addr *addr, gyre_error *err);
/* Accepts NULL. */
void gyre__udp_close(gyre__udp *udp);

int gyre__udp_fd(const gyre__udp *udp);
const gyre_addr *gyre__udp_address(const gyre__udp *udp);

/* Calls `take` for each datagram of one batch. What it sends to `from` leaves from the address that
 * the datagram came to, since askers ignore a reply from any other. */
void gyre__udp_receive(gyre__udp *udp,
                       void (*take)(void *context, const gyre_addr *from, gyre_bytes bytes),
                       void *context);

/* Queues a datagram until the flush. One that the system refuses is lost. */
void gyre__udp_send(gyre__udp *udp, const gyre_packet *packet);
void gyre__udp_flush(gyre__udp *udp);

#endif
