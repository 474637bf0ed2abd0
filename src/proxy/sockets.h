/* The proxy's listening sockets, by address. They outlast a reload, so no connection is refused. */
#ifndef GYRE_PROXY_SOCKETS_H
#define GYRE_PROXY_SOCKETS_H

#include "proxy/admin/admin.h"

typedef struct gyre__socket {
    char address[GYRE__MAX_ADDRESS];
    int fd;
    gyre__admin *admin; /* If it serves the admin endpoint. */
    struct gyre__socket *next;
} gyre__socket;

/* NULL if there is none. */
gyre__socket *gyre__sockets_find(gyre__socket *sockets, const char *address);

/* Listens on `address`, unless that is being done. */
int gyre__sockets_open(gyre__socket **sockets, const char *address, int backlog, bool reuse_port,
                       gyre_error *err);

/* Closes those that no pool uses, and serves the admin endpoint on those that a pool names for it.
 */
void gyre__sockets_settle(gyre__socket **sockets, gyre__loop *control, gyre__subject *subject);

#endif
