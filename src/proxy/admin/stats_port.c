#include "proxy/admin/admin.h"

#include "net/listen.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

enum { TIMEOUT_US = 10000000 };

typedef struct reader {
    gyre__stats_port *port;
    struct bufferevent *connection;
    struct reader *prev, *next;
} reader;

struct gyre__stats_port {
    gyre__loop *loop;
    gyre__subject *subject;
    gyre__acceptor *acceptor;
    reader *readers;
};

static void dismiss(gyre__stats_port *port, reader *one)
{
    DL_DELETE(port->readers, one);
    bufferevent_free(one->connection);
    free(one);
}

static void on_end(struct bufferevent *connection, short what, void *context)
{
    (void)connection, (void)what;
    reader *const one = context;
    dismiss(one->port, one);
}

static void on_written(struct bufferevent *connection, void *context)
{
    /* People point curl at this port. Closing on its unread request would reset the connection. */
    const reader *const one = context;
    gyre__loop *const loop = one->port->loop;
    shutdown(bufferevent_getfd(connection), SHUT_WR);
    recv(bufferevent_getfd(connection), loop->scratch, sizeof loop->scratch, 0);
    on_end(connection, 0, context);
}

static void on_accepted(void *context, int fd)
{
    gyre__stats_port *const port = context;
    if (fd < 0) {
        return;
    }
    reader *const one = calloc(1, sizeof *one);
    if (one == NULL || (one->connection = bufferevent_socket_new(port->loop->base, fd,
                                                                 BEV_OPT_CLOSE_ON_FREE)) == NULL) {
        free(one);
        close(fd);
        return;
    }
    one->port = port;
    DL_APPEND(port->readers, one);
    const struct timeval timeout = gyre__timeval(TIMEOUT_US);
    bufferevent_set_timeouts(one->connection, NULL, &timeout);
    bufferevent_setcb(one->connection, NULL, on_written, on_end, one);
    gyre__text text = {0};
    gyre__admin_describe(&text, port->subject, gyre__admin_twemproxy);
    if (text.failed || bufferevent_write(one->connection, text.data, text.len) != 0) {
        dismiss(port, one);
    }
    gyre__text_free(&text);
}

gyre__stats_port *gyre__stats_port_new(gyre__loop *loop, int fd, gyre__subject *subject)
{
    gyre__stats_port *const port = malloc(sizeof *port);
    if (port == NULL) {
        return NULL;
    }
    *port =
        (gyre__stats_port){loop, subject, gyre__acceptor_new(loop, fd, on_accepted, port), NULL};
    if (port->acceptor == NULL) {
        free(port);
        return NULL;
    }
    return port;
}

void gyre__stats_port_free(gyre__stats_port *port)
{
    if (port != NULL) {
        while (port->readers != NULL) {
            dismiss(port, port->readers);
        }
        gyre__acceptor_free(port->acceptor);
        free(port);
    }
}
