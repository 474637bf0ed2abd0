/* What the files ask for, read and checked before anything is changed. */
#ifndef GYRE_PROXY_PLAN_H
#define GYRE_PROXY_PLAN_H

#include "cluster/cluster.h"
#include "proxy/pool.h"

typedef struct gyre__pool_plan {
    const gyre__cluster *cluster;
    const char *name;
    gyre__settings settings;
    gyre__held_map *map; /* NULL if the pool follows the DHT and lists no nodes. */
    bool follows;
    gyre__pool *pool; /* For the caller: the one that carries it out. */
    bool is_new;
} gyre__pool_plan;

/* `*out` has an item for each cluster, and borrows them. It needs freeing even after a failure. */
int gyre__plans_read(gyre__pool_plan **out, const gyre__cluster *clusters, size_t count,
                     gyre_error *err);
void gyre__plans_free(gyre__pool_plan *plans, size_t count);

/* Fails if a running pool cannot take the plan. */
int gyre__plan_fits(const gyre__pool_plan *plan, const gyre__pool *pool, gyre_error *err);

/* Fails if the plan would replace `pool`, which is to go, by one that cannot find its record. */
int gyre__plan_renames(const gyre__pool_plan *plan, const gyre__pool *pool, gyre_error *err);

/* Puts the file, and the line of the `proxy:` key if it is there, before `err`. Returns `code`. */
int gyre__plan_blame(const gyre__pool_plan *plan, const char *key, int code, gyre_error *err);

#endif
