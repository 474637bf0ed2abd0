#include "dht/identity.h"

#include "dht/address.h"

enum { QUORUM = 3 };

bool gyre__poll_vote(gyre__poll *poll, const gyre_addr *voter, const gyre_addr *vote)
{
    uint32_t at = 0;
    while (at < GYRE__BALLOTS && !gyre__same_subnet(&poll->voters[at], voter)) {
        at++;
    }
    at = at < GYRE__BALLOTS ? at : poll->cast++ % GYRE__BALLOTS;
    poll->voters[at] = *voter;
    poll->votes[at] = *vote;
    uint32_t agree = 0;
    uint32_t all = 0;
    for (size_t i = 0; i < GYRE__BALLOTS; i++) {
        agree += gyre__same_ip(&poll->votes[i], vote);
        all += poll->votes[i].family != 0;
    }
    /* Two thirds, or a host with two ways out would swap ids for ever. */
    return agree >= QUORUM && 3 * agree > 2 * all;
}

/* Bit by bit, since inputs are a few bytes. zlib has only the other polynomial. */
uint32_t gyre__crc32c(const uint8_t *data, size_t len)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < len; i++) {
        crc ^= data[i];
        for (int bit = 0; bit < 8; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78U : 0);
        }
    }
    return ~crc;
}

void gyre__identity_bind(uint8_t id[GYRE_DHT_ID_SIZE], const gyre_addr *addr)
{
    static const uint8_t mask4[] = {0x03, 0x0F, 0x3F, 0xFF};
    static const uint8_t mask6[] = {0x01, 0x03, 0x07, 0x0F, 0x1F, 0x3F, 0x7F, 0xFF};
    const uint8_t *mask = addr->family == 4 ? mask4 : mask6;
    const size_t len = addr->family == 4 ? sizeof mask4 : sizeof mask6;
    uint8_t masked[sizeof mask6];
    for (size_t i = 0; i < len; i++) {
        masked[i] = addr->ip[i] & mask[i];
    }
    masked[0] |= (uint8_t)(id[GYRE_DHT_ID_SIZE - 1] << 5);
    const uint32_t crc = gyre__crc32c(masked, len);
    id[0] = (uint8_t)(crc >> 24);
    id[1] = (uint8_t)(crc >> 16);
    id[2] = (uint8_t)((crc >> 8 & 0xF8) | (id[2] & 7));
}

bool gyre__identity_fits(const uint8_t id[GYRE_DHT_ID_SIZE], const gyre_addr *addr)
{
    if (!gyre__addr_is_public(addr)) {
        return true;
    }
    uint8_t bound[GYRE_DHT_ID_SIZE];
    memcpy(bound, id, sizeof bound);
    gyre__identity_bind(bound, addr);
    return memcmp(bound, id, sizeof bound) == 0;
}
