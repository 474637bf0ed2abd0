/* Comparing and classifying addresses, and their compact form on the wire. */
#ifndef GYRE_DHT_ADDRESS_H
#define GYRE_DHT_ADDRESS_H

#include <gyre/dht.h>

#include <string.h>

enum { GYRE__MAX_COMPACT = 18 };

static inline size_t gyre__ip_size(const gyre_addr *addr)
{
    return addr->family == 4 ? 4 : 16;
}

static inline bool gyre__same_ip(const gyre_addr *a, const gyre_addr *b)
{
    return a->family == b->family &&
           (a->family == 4 ? memcmp(a->ip, b->ip, 4) : memcmp(a->ip, b->ip, 16)) == 0;
}

static inline bool gyre__same_addr(const gyre_addr *a, const gyre_addr *b)
{
    return a->port == b->port && gyre__same_ip(a, b);
}

/* Not loopback, link-local, private or carrier-grade NAT. */
bool gyre__addr_is_public(const gyre_addr *addr);

/* One host that a datagram can go to: not unspecified, multicast, broadcast or port 0. */
bool gyre__addr_is_unicast(const gyre_addr *addr);

/* Whether the node at `teller` may send us to `told`. A stranger must not aim our queries at
 * machines that only we can reach. */
bool gyre__addr_may_refer(const gyre_addr *teller, const gyre_addr *told);

/* How many leading bytes of the address one party is likely to control alone. */
size_t gyre__host_size(const gyre_addr *addr);
bool gyre__same_host(const gyre_addr *a, const gyre_addr *b);

/* The same /24, or for IPv6 the same /48. */
bool gyre__same_subnet(const gyre_addr *a, const gyre_addr *b);

/* Returns 6 or 18. */
size_t gyre__addr_pack(uint8_t *out, const gyre_addr *addr);
/* `len` is 6 or 18. */
gyre_addr gyre__addr_unpack(const uint8_t *data, size_t len);

#endif
