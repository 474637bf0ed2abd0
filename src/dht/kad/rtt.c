#include "dht/kad/rtt.h"

enum {
    MEMORY = 16, /* Samples. */
    ENOUGH = 4,
    MIN_SLOW_MS = 25,
    MIN_GIVE_UP_MS = 500, /* A busy host pauses for longer than a local round trip takes. */
    FIRST_GIVE_UP_MS = 1000,
    MAX_WAIT_MS = 3000,
};

void gyre__rtt_add(gyre__rtt *rtt, uint64_t round_trip_ms)
{
    const float sample = (float)round_trip_ms;
    if (rtt->samples == 0) {
        *rtt = (gyre__rtt){sample, sample / 2, 1};
        return;
    }
    rtt->samples += rtt->samples < MEMORY;
    const float error = sample - rtt->mean;
    rtt->mean += error / (float)rtt->samples;
    rtt->deviation += ((error < 0 ? -error : error) - rtt->deviation) / (float)rtt->samples;
}

static uint32_t clamp(float wait_ms, uint32_t least)
{
    const uint32_t whole = wait_ms < MAX_WAIT_MS ? (uint32_t)wait_ms : MAX_WAIT_MS;
    return whole > least ? whole : least;
}

gyre__waits gyre__rtt_waits(const gyre__rtt *rtt)
{
    return (gyre__waits){
        clamp(rtt->mean + rtt->deviation, MIN_SLOW_MS),
        clamp(rtt->mean + 4 * rtt->deviation,
              rtt->samples < ENOUGH ? FIRST_GIVE_UP_MS : MIN_GIVE_UP_MS),
    };
}
