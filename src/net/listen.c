#include "net/listen.h"

#include "net/address.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/event_struct.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STREAM = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, BATCH = 64, PAUSE_US = 50000 };

static int give_up(int fd)
{
    const int cause = errno;
    if (fd >= 0) {
        close(fd);
    }
    errno = cause;
    return -1;
}

static void remove_if_abandoned(const struct sockaddr_un *local)
{
    struct stat status;
    if (lstat(local->sun_path, &status) != 0 || !S_ISSOCK(status.st_mode)) {
        return;
    }
    const int fd = socket(AF_UNIX, STREAM, 0);
    if (fd >= 0) {
        if (connect(fd, (const struct sockaddr *)local, sizeof *local) != 0 &&
            errno == ECONNREFUSED) {
            unlink(local->sun_path);
        }
        close(fd);
    }
}

static int bind_local(const gyre__address *address)
{
    remove_if_abandoned(&address->local);
    const int fd = socket(AF_UNIX, STREAM, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address->local, sizeof address->local) != 0 ||
        (address->mode >= 0 && chmod(address->local.sun_path, (mode_t)address->mode) != 0)) {
        return give_up(fd);
    }
    return fd;
}

static int bind_inet(const struct addrinfo *found, bool reuse_port)
{
    /* `localhost` names both families, and clients that are given it mostly mean IPv4. */
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && (found = found->ai_next) != NULL) {
        chosen = found->ai_family == AF_INET ? found : chosen;
    }
    const int fd = socket(chosen->ai_family, STREAM, 0);
    if (fd < 0) {
        return -1;
    }
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){reuse_port}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)); /* Clients inherit it. */
    return bind(fd, chosen->ai_addr, chosen->ai_addrlen) == 0 ? fd : give_up(fd);
}

int gyre__listen(int *fd, const char *address, int backlog, bool reuse_port, gyre_error *err)
{
    *fd = -1;
    gyre__address at;
    const int rc = gyre__address_parse(&at, address, err);
    if (rc != GYRE_OK) {
        return rc;
    }
    struct addrinfo *found = NULL;
    if (gyre__address_is_local(&at)) {
        *fd = bind_local(&at);
    } else {
        const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
        const int cause = getaddrinfo(at.host, at.port, &hints, &found);
        if (cause != 0) {
            return gyre__fail(err, GYRE_EIO, "cannot listen on %s: %s", address,
                              gai_strerror(cause));
        }
        *fd = bind_inet(found, reuse_port);
    }
    if (*fd >= 0 && listen(*fd, backlog) != 0) {
        *fd = give_up(*fd);
    }
    const int cause = errno;
    if (found != NULL) {
        freeaddrinfo(found);
    }
    if (*fd < 0) {
        return gyre__fail(err, GYRE_EIO, "cannot listen on %s: %s", address, strerror(cause));
    }
    return GYRE_OK;
}

void gyre__unlisten(int fd)
{
    struct sockaddr_un local = {0};
    if (getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof local}) == 0 &&
        local.sun_family == AF_UNIX) {
        unlink(local.sun_path);
    }
    close(fd);
}

struct gyre__acceptor {
    gyre__accepted *accepted;
    void *context;
    struct event ready, resume;
    bool starved;
};

static void on_ready(evutil_socket_t listening, short what, void *context)
{
    (void)what;
    gyre__acceptor *const acceptor = context;
    for (int i = 0; i < BATCH; i++) {
        const int fd = accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            acceptor->accepted(acceptor->context, fd);
        } else if (errno == EAGAIN) {
            acceptor->starved = false;
            return;
        } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            if (!acceptor->starved) {
                acceptor->starved = true;
                acceptor->accepted(acceptor->context, -1);
            }
            const struct timeval pause = gyre__timeval(PAUSE_US);
            event_del(&acceptor->ready);
            event_add(&acceptor->resume, &pause);
            return;
        }
    }
}

static void on_resume(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    gyre__acceptor *const acceptor = context;
    event_add(&acceptor->ready, NULL);
}

gyre__acceptor *gyre__acceptor_new(gyre__loop *loop, int fd, gyre__accepted *accepted,
                                   void *context)
{
    gyre__acceptor *const acceptor = calloc(1, sizeof *acceptor);
    if (acceptor != NULL) {
        acceptor->accepted = accepted;
        acceptor->context = context;
        event_assign(&acceptor->ready, loop->base, fd, EV_READ | EV_PERSIST, on_ready, acceptor);
        event_assign(&acceptor->resume, loop->base, -1, 0, on_resume, acceptor);
        event_add(&acceptor->ready, NULL);
    }
    return acceptor;
}

void gyre__acceptor_free(gyre__acceptor *acceptor)
{
    if (acceptor != NULL) {
        event_del(&acceptor->ready);
        event_del(&acceptor->resume);
        free(acceptor);
    }
}
