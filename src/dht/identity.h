/* Ids that are bound to addresses (BEP 42). */
#ifndef GYRE_DHT_IDENTITY_H
#define GYRE_DHT_IDENTITY_H

#include <gyre/dht.h>

enum { GYRE__BALLOTS = 8 };

/* What the latest nodes to answer, one from each subnet, say our address is. Starts as {0}. */
typedef struct gyre__poll {
    gyre_addr voters[GYRE__BALLOTS], votes[GYRE__BALLOTS];
    uint32_t cast;
} gyre__poll;

/* Records a vote. True if at least three voters, and most, now say the same. */
bool gyre__poll_vote(gyre__poll *poll, const gyre_addr *voter, const gyre_addr *vote);

/* Sets the first 21 bits of `id` from the address and the id's last byte. */
void gyre__identity_bind(uint8_t id[GYRE_DHT_ID_SIZE], const gyre_addr *addr);

/* Any id fits an address that is not public. */
bool gyre__identity_fits(const uint8_t id[GYRE_DHT_ID_SIZE], const gyre_addr *addr);

uint32_t gyre__crc32c(const uint8_t *data, size_t len);

#endif
