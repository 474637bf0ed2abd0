/* Two maps, the servers that they name, and what one proxy may do with each server just now. */
#ifndef GYRE_HANDOFF_PLAN_H
#define GYRE_HANDOFF_PLAN_H

#include "handoff/record.h"

#include <gyre/gyre.h>

/* A map and its stored form. */
typedef struct gyre__chart {
    const gyre_map *map;
    void *handle; /* The host's, which keeps `map` alive. */
    uint64_t digest;
    gyre__text packed;
    uint32_t holders;
} gyre__chart;

/* Never changes. Servers are told apart by address, not by name, and numbered alike by every
 * proxy: those of `from` in order, then those that only `to` has. Nodes that are down have none. */
typedef struct gyre__move_plan {
    gyre__chart *from, *to;
    uint32_t count, from_count;
    const char **addresses;
    bool *stays;                         /* By server: whether `to` has it. */
    uint32_t *old_servers, *new_servers; /* By node of `from` and of `to`. */
} gyre__move_plan;

/* Borrows the charts. NULL without memory. */
gyre__move_plan *gyre__move_plan_new(gyre__chart *from, gyre__chart *to);
void gyre__move_plan_free(gyre__move_plan *plan);

typedef struct gyre__stance {
    uint64_t lease_until;
    gyre__phase phase;
    uint32_t same_as; /* Its own number, or a lower one that is another address of this server. */
    bool failing, gone;
} gyre__stance;

/* All that moving a key depends on. Times are in monotonic microseconds. */
typedef struct gyre__routes {
    const gyre__move_plan *plan;
    gyre__stance *stances;
    uint64_t generation; /* Rises with each plan. */
    bool active;         /* A handoff is under way. */

    const struct gyre__dialect *dialect;
    char prefix[GYRE__PREFIX_SIZE];
    uint64_t grace, patience, claim_life;
    uint64_t unix_offset; /* Added to the time, gives Unix microseconds. */
    uint64_t max_key_size;
    bool may_drop;
} gyre__routes;

static inline uint32_t gyre__true_server(const gyre__routes *routes, uint32_t server)
{
    while (routes->stances[server].same_as != server) {
        server = routes->stances[server].same_as;
    }
    return server;
}

static inline uint32_t gyre__old_owner(const gyre__routes *routes, gyre_bytes key)
{
    const gyre__move_plan *const plan = routes->plan;
    return gyre__true_server(
        routes, plan->old_servers[gyre_map_locate(plan->from->map, key.data, key.len)]);
}

static inline uint32_t gyre__new_owner(const gyre__routes *routes, gyre_bytes key)
{
    const gyre__move_plan *const plan = routes->plan;
    return gyre__true_server(routes,
                             plan->new_servers[gyre_map_locate(plan->to->map, key.data, key.len)]);
}

#endif
