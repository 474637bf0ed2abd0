/* Specs and maps for tests; any failure fails the test. */
#ifndef GYRE_TESTS_PLACE_BUILD_H
#define GYRE_TESTS_PLACE_BUILD_H

#include <gyre/gyre.h>

/* Nodes n0, n1 and so on. */
gyre_spec *spec_of(const char *algorithm, uint32_t nodes);
void add_numbered(gyre_spec *spec, uint32_t number);
void set_number(gyre_spec *spec, uint32_t node, const char *key, uint64_t value);
/* Rebalances first. */
gyre_map *map_of(gyre_spec *spec);
gyre_diff *diff_of(const gyre_map *before, const gyre_map *after);

#endif
