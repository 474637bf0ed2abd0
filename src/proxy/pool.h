/* One listening address and the servers behind it. For the control thread, except where noted. */
#ifndef GYRE_PROXY_POOL_H
#define GYRE_PROXY_POOL_H

#include "proxy/driver.h"
#include "proxy/lane.h"

#include <stdatomic.h>

struct gyre__pool {
    char *name; /* Never changes. */
    gyre__settings settings;
    gyre__lane *control;
    gyre__lane *workers[GYRE__MAX_WORKERS];
    uint32_t worker_count;
    gyre__held_map *map; /* The one being served, or NULL. */

    const gyre__driver *driver;
    void *driver_state;
    struct gyre__ejector *ejector; /* Shared. */
    struct gyre__door *door;
    atomic_uint_fast64_t clients; /* Shared. */

    bool follows;
    int64_t confirmed_at; /* When the followed map was last seen in the DHT, in Unix seconds. */
    /* Why the last change was refused, or "". */
    char refusal[sizeof((gyre_error *)0)->message];
    uint64_t refused_version; /* If it was a published one; otherwise 0. */
    bool retired;
    uint64_t retired_at, left_at;
    gyre__pool *next;
};

/* `loops` has one for each worker. The pool takes no clients until it has a door. */
int gyre__pool_new(gyre__pool **out, const char *name, const gyre__settings *settings,
                   gyre__loop *control, gyre__loop *const *loops, gyre_error *err);
void gyre__pool_free(gyre__pool *pool);

/* Runs `visit` on each worker's lane in turn, on that worker's thread. The control thread waits
 * meanwhile, so `visit` may use its data without a lock. Workers reach the control thread with
 * gyre__loop_post(pool->control->loop, ...). */
void gyre__pool_each(gyre__pool *pool, void (*visit)(gyre__lane *lane, void *context),
                     void *context);

/* Routes by `map` from now on, and holds it. `visit`, unless NULL, runs on each worker's lane in
 * the same step as the change, so a detour can begin or end with it. */
void gyre__pool_serve(gyre__pool *pool, gyre__held_map *map,
                      void (*visit)(gyre__lane *lane, void *context), void *context);

void gyre__pool_configure(gyre__pool *pool, const gyre__settings *settings);
gyre__progress gyre__pool_progress(gyre__pool *pool);

/* Stops taking clients and requests. Then call finished() every 10 ms until it is true. */
void gyre__pool_retire(gyre__pool *pool);
bool gyre__pool_finished(gyre__pool *pool);

#endif
