/* SplitMix64 (Steele, Lea and Flood, 2014): seeded, repeatable, and not for secrets. */
#ifndef GYRE_BASE_RANDOM_H
#define GYRE_BASE_RANDOM_H

#include <stdint.h>

/* Placement depends on these two functions: changing either moves keys. */
static inline uint64_t gyre__mix(uint64_t x)
{
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9U;
    x = (x ^ x >> 27) * 0x94D049BB133111EBU;
    return x ^ x >> 31;
}

static inline uint64_t gyre__random(uint64_t *state)
{
    return gyre__mix(*state += 0x9E3779B97F4A7C15U);
}

static inline uint32_t gyre__random_below(uint64_t *state, uint32_t bound)
{
    return (uint32_t)((gyre__random(state) >> 32) * bound >> 32);
}

#endif
