/* Connecting without blocking. A host name is looked up afresh each time, and each of its
 * addresses is tried in turn. */
#ifndef GYRE_NET_DIAL_H
#define GYRE_NET_DIAL_H

#include "net/loop.h"

typedef struct gyre__dial gyre__dial;

/* Gets a connected socket, or -1 and the reason. The dial is gone by then. */
typedef void gyre__dialled(void *context, int fd, const char *error);

/* `done` is called from a later event. NULL without memory. */
gyre__dial *gyre__dial_start(gyre__loop *loop, const char *address, gyre__dialled *done,
                             void *context);

/* `done` will not be called. Accepts NULL. */
void gyre__dial_cancel(gyre__dial *dial);

#endif
