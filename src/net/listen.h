/* Listening, and accepting without spinning when descriptors run out. */
#ifndef GYRE_NET_LISTEN_H
#define GYRE_NET_LISTEN_H

#include "net/loop.h"

/* Returns a listening socket that does not block. A Unix socket that nothing answers on is
 * replaced. */
int gyre__listen(int *fd, const char *address, int backlog, bool reuse_port, gyre_error *err);

/* Closes it, and removes its file if it is a Unix socket. */
void gyre__unlisten(int fd);

typedef struct gyre__acceptor gyre__acceptor;

/* Gets a socket that does not block; or -1, with errno set, when accepting first has to pause. */
typedef void gyre__accepted(void *context, int fd);

/* Borrows `fd`. NULL without memory. */
gyre__acceptor *gyre__acceptor_new(gyre__loop *loop, int fd, gyre__accepted *accepted,
                                   void *context);
/* Accepts NULL. */
void gyre__acceptor_free(gyre__acceptor *acceptor);

#endif
