/* The text from which each profile derives a node's points. */
#ifndef GYRE_PLACE_LABELS_H
#define GYRE_PLACE_LABELS_H

#include "place/map.h"

enum { GYRE__MAX_LABEL = 2 * GYRE__MAX_NAME + 16 };

int gyre__label_check(const gyre_map *map, gyre_error *err);

/* Returns the length. nginx's label holds a zero byte. */
size_t gyre__label_of(char out[GYRE__MAX_LABEL], const gyre_map *map, uint32_t node);

#endif
