/* A table's size, and its owners to and from each node's `slots`. */
#ifndef GYRE_PLACE_SLOTS_H
#define GYRE_PLACE_SLOTS_H

#include "place/map.h"

enum { GYRE__REDIS_SLOT_BITS = 14, GYRE__SLOTS_A_NODE = 100 };

/* The size that the spec gives, and the least that its nodes need, each as a power of two. */
int gyre__slots_size(const gyre_map *map, uint32_t *bits, uint32_t *needed, gyre_error *err);

/* Fills the map's table, of 2^bits slots. A slot that no node lists gets GYRE__NOBODY. With
 * `mending`, a slot listed twice goes to the smaller name; without, that is an error. */
int gyre__slots_read(gyre_map *map, uint32_t bits, bool mending, gyre_error *err);

/* Sets `slots` on each node of the map's own spec. */
int gyre__slots_write(gyre_map *map, gyre_error *err);

#endif
