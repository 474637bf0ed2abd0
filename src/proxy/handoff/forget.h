/* For `handoff: cold`. */
#ifndef GYRE_PROXY_HANDOFF_FORGET_H
#define GYRE_PROXY_HANDOFF_FORGET_H

#include "proxy/driver.h"

/* Deletes the control record from the servers of the pool's map. A proxy that went back to `warm`
 * would otherwise take the record's map for the truth, and move outdated keys over current ones. */
void gyre__forget_records(gyre__pool *pool);

#endif
