/* Runs a DHT node on a libevent loop: its sockets, its clock, its bootstrap names, its state. */
#ifndef GYRE_MAPSYNC_DRIVER_H
#define GYRE_MAPSYNC_DRIVER_H

#include "base/error.h"
#include "net/loop.h"

#include <gyre/dht.h>

typedef struct gyre__driver gyre__driver;

/* Where a long-running part reports what no caller is there to be told. */
typedef struct gyre__logger {
    void (*write)(void *context, bool warning, const char *line);
    void *context;
} gyre__logger;

void gyre__logger_say(const gyre__logger *logger, bool warning, const char *format, ...)
    GYRE__PRINTF(3, 4);

typedef struct gyre__driver_config {
    const char *const *listen; /* At most one for each family. With none: any free port. */
    size_t listen_count;
    const char *const *bootstrap; /* HOST:PORT */
    size_t bootstrap_count;
    bool public_routers;
    bool read_only;
    const char *state_path; /* May be NULL. */
    gyre__logger logger;
} gyre__driver_config;

/* Checks the form of HOST:PORT. An address to listen on needs no lookup, and may have port 0. */
int gyre__endpoint_check(const char *text, gyre_error *err);
int gyre__listen_parse(gyre_addr *out, const char *text, gyre_error *err);

int gyre__driver_new(gyre__driver **out, gyre__loop *loop, const gyre__driver_config *config,
                     gyre_error *err);
/* Saves the state. Accepts NULL. */
void gyre__driver_free(gyre__driver *driver);

/* Returns the node, which gets its turn once the caller is back in the loop. */
gyre_dht *gyre__driver_use(gyre__driver *driver);

/* NULL if it has no socket of that family. */
const gyre_addr *gyre__driver_address(const gyre__driver *driver, int family);

/* Whether a bootstrap name is being looked up. */
bool gyre__driver_resolving(const gyre__driver *driver);
/* The bootstrap address that was learnt last, IPv4 for choice; NULL if there is none. */
const gyre_addr *gyre__driver_bootstrap(const gyre__driver *driver);

/* The clock that the node is given. */
uint64_t gyre__driver_now_ms(void);
struct timeval gyre__after_ms(uint64_t ms);

#endif
