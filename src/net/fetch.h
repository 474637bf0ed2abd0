/* One HTTP request, for a command that has nothing else to do meanwhile. */
#ifndef GYRE_NET_FETCH_H
#define GYRE_NET_FETCH_H

#include "base/text.h"

/* Fills the empty `body`. Fails with GYRE_EIO if `address` cannot be reached or is silent, and with
 * GYRE_EINVAL if its answer is not HTTP's 200. */
int gyre__fetch(gyre__text *body, const char *address, const char *path, gyre_error *err);

#endif
