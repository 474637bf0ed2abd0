/* A worker's side of a warm pool: its copy of the routes, and the requests for moving keys. */
#ifndef GYRE_PROXY_HANDOFF_CROSSING_H
#define GYRE_PROXY_HANDOFF_CROSSING_H

#include "handoff/plan.h"
#include "proxy/lane.h"

/* Each of these runs on the lane's thread. */

/* Sets up `lane->driver_data`. False without memory. */
bool gyre__crossing_open(gyre__lane *lane);
/* Fails the requests that are waiting. Accepts a lane that was never opened. */
void gyre__crossing_close(gyre__lane *lane);

/* A new plan is taken in two steps, so that every lane changes or none. Only the first can fail. */
bool gyre__crossing_prepare(gyre__lane *lane, const gyre__move_plan *plan);
void gyre__crossing_follow(gyre__lane *lane, const gyre__routes *routes);

/* See gyre__host.quiet. */
bool gyre__crossing_quiet(gyre__lane *lane, uint32_t server, uint64_t since);

#endif
