/* The proxy's log: one line an event, on standard error. Any thread may write. */
#ifndef GYRE_PROXY_LOG_H
#define GYRE_PROXY_LOG_H

#include "base/error.h"

/* twemproxy's numbers, since its -v flag sets the level. */
typedef enum gyre__level {
    GYRE__ERROR = 3,
    GYRE__WARNING = 4,
    GYRE__NOTICE = 5,
    GYRE__INFO = 6,
} gyre__level;

void gyre__log_set_level(unsigned level);

/* `pool` may be NULL. Control characters become '?'. */
void gyre__log(gyre__level level, const char *pool, const char *format, ...) GYRE__PRINTF(3, 4);

#endif
