/* One seeded run: three proxies take a pool through two changes, under requests and faults. */
#ifndef GYRE_TESTS_HANDOFF_SCHEDULE_H
#define GYRE_TESTS_HANDOFF_SCHEDULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct verdict {
    char problem[200]; /* Empty if all was well. */
    size_t requests, failures, faults;
} verdict;

/* Odd seeds use Redis. `trace` prints every command. */
verdict run_schedule(uint64_t seed, bool trace);

#endif
