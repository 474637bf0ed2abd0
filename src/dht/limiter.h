/* A rate limit for each host, in fixed memory.
 *
 * Each host has a debt that its queries raise and time pays off. A newcomer displaces the host with
 * the least debt in its set, so the busiest stay tracked and nobody pays for another's queries. */
#ifndef GYRE_DHT_LIMITER_H
#define GYRE_DHT_LIMITER_H

#include <stdbool.h>
#include <stdint.h>

enum { GYRE__LIMITER_SETS = 32, GYRE__LIMITER_WAYS = 4 };

typedef struct gyre__debt {
    uint64_t host;
    uint64_t paid_us; /* When it will be paid off. */
} gyre__debt;

/* Starts as {0}. */
typedef struct gyre__limiter {
    gyre__debt sets[GYRE__LIMITER_SETS][GYRE__LIMITER_WAYS];
} gyre__limiter;

/* `host` is a keyed hash of the address. `per_second` is from 1 to 1,000,000. */
bool gyre__limiter_admit(gyre__limiter *limiter, uint64_t host, uint32_t per_second,
                         uint64_t now_ms);

#endif
