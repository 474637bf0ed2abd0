/* Going over all keys of two maps at once, in pieces that each have one owner in either map. */
#ifndef GYRE_PLACE_SWEEP_H
#define GYRE_PLACE_SWEEP_H

#include "place/map.h"

typedef struct gyre__piece {
    gyre_transfer owners;
    gyre__position first, last; /* Only when sweeping arcs. */
} gyre__piece;

/* Returns false to stop. */
typedef bool gyre__visitor(void *context, const gyre__piece *piece);

/* The width of the positions over which both maps lay arcs, or 0 if there are none such. */
uint32_t gyre__common_bits(const gyre_map *a, const gyre_map *b);

/* Goes by arcs if it can, else by remainders, else by about `samples` keys. Returns how many keys
 * it sampled. Both maps must have nodes. */
uint64_t gyre__sweep(const gyre_map *a, const gyre_map *b, uint64_t samples, gyre__visitor *visit,
                     void *context);

/* The fraction of positions from `first` to `last`. */
double gyre__span(const gyre__position *first, const gyre__position *last, uint32_t bits);

/* Fails for a map with too many buckets to have nodes. */
int gyre__need_nodes(const gyre_map *map, gyre_error *err);

#endif
