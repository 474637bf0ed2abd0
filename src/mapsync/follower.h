/* Follows one pool's signed map: polls for a newer one, verifies it, saves it, and keeps it alive
 * in the DHT. */
#ifndef GYRE_MAPSYNC_FOLLOWER_H
#define GYRE_MAPSYNC_FOLLOWER_H

#include "mapsync/driver.h"
#include "mapsync/settings.h"

typedef struct gyre__follower gyre__follower;

/* Each is given the logger's context. */
typedef struct gyre__follow_hooks {
    /* Takes the map, even on failure. A map that it refuses is neither saved nor republished. */
    int (*take)(void *context, gyre_map *map, gyre_error *err);
    /* The map last taken is the newest that the DHT has. */
    void (*confirm)(void *context);
    /* That version will never be taken. */
    void (*refused)(void *context, uint64_t version, const char *why);
    gyre__logger logger;
} gyre__follow_hooks;

/* Opens its socket and state folder, and reads the saved map. Nothing is taken or confirmed until
 * gyre__follower_start(). */
int gyre__follower_new(gyre__follower **out, gyre__loop *loop,
                       const gyre__follow_settings *settings, const gyre__follow_hooks *hooks,
                       gyre_error *err);
/* Accepts NULL. */
void gyre__follower_free(gyre__follower *follower);

/* The saved map, until the start; NULL if there is none as new as the file's. */
const gyre_map *gyre__follower_saved(const gyre__follower *follower);

/* Has the saved map taken, and starts to poll. */
void gyre__follower_start(gyre__follower *follower);

#endif
