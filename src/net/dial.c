#include "net/dial.h"

#include "net/address.h"

#include <errno.h>
#include <event2/dns.h>
#include <event2/event.h>
#include <event2/event_struct.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct gyre__dial {
    gyre__loop *loop;
    gyre__dialled *done; /* NULL once it is cancelled. */
    void *context;
    struct evdns_getaddrinfo_request *lookup;
    struct evutil_addrinfo *found, *next;
    int fd;
    struct event event;
    char error[100];
};

static void destroy(gyre__dial *dial)
{
    event_del(&dial->event);
    if (dial->fd >= 0) {
        close(dial->fd);
    }
    if (dial->found != NULL) {
        evutil_freeaddrinfo(dial->found);
    }
    free(dial);
}

static void on_event(evutil_socket_t fd, short what, void *context);

static void note_error(gyre__dial *dial, int cause)
{
    char space[sizeof dial->error];
    snprintf(dial->error, sizeof dial->error, "%s", strerror_r(cause, space, sizeof space));
    if (dial->fd >= 0) {
        close(dial->fd);
        dial->fd = -1;
    }
}

static bool attempt(gyre__dial *dial, const struct sockaddr *to, socklen_t len)
{
    dial->fd = socket(to->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (dial->fd < 0 || (connect(dial->fd, to, len) != 0 && errno != EINPROGRESS)) {
        note_error(dial, errno);
        return false;
    }
    if (to->sa_family != AF_UNIX) {
        setsockopt(dial->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        setsockopt(dial->fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    }
    event_assign(&dial->event, dial->loop->base, dial->fd, EV_WRITE, on_event, dial);
    event_add(&dial->event, NULL);
    return true;
}

static void try_next(gyre__dial *dial)
{
    while (dial->next != NULL) {
        const struct evutil_addrinfo *const to = dial->next;
        dial->next = to->ai_next;
        if (attempt(dial, to->ai_addr, to->ai_addrlen)) {
            return;
        }
    }
    event_active(&dial->event, EV_TIMEOUT, 0);
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    gyre__dial *const dial = context;
    int cause = 0;
    if (what == EV_WRITE) {
        getsockopt(dial->fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    }
    if (cause != 0) {
        note_error(dial, cause);
        try_next(dial);
        return;
    }
    const int connected = dial->fd;
    dial->fd = -1;
    dial->loop->now = gyre__clock();
    dial->done(dial->context, connected, dial->error);
    destroy(dial);
}

static void use_lookup(gyre__dial *dial, int result, struct evutil_addrinfo *found)
{
    dial->found = dial->next = found;
    if (result != 0) {
        snprintf(dial->error, sizeof dial->error, "cannot resolve its name: %s",
                 evutil_gai_strerror(result));
    }
    try_next(dial);
}

static void on_lookup(int result, struct evutil_addrinfo *found, void *context)
{
    gyre__dial *const dial = context;
    dial->lookup = NULL;
    if (dial->done != NULL) {
        use_lookup(dial, result, found);
    } else {
        dial->found = found;
        destroy(dial);
    }
}

static void look_up(gyre__dial *dial, const gyre__address *address)
{
    struct evutil_addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST};
    struct evutil_addrinfo *found = NULL;
    if (evutil_getaddrinfo(address->host, address->port, &hints, &found) == 0) {
        use_lookup(dial, 0, found);
        return;
    }
    struct evdns_base *const dns = gyre__loop_dns(dial->loop);
    if (dns == NULL) {
        use_lookup(dial, EVUTIL_EAI_MEMORY, NULL);
        return;
    }
    hints.ai_flags = 0;
    dial->lookup = evdns_getaddrinfo(dns, address->host, address->port, &hints, on_lookup, dial);
}

gyre__dial *gyre__dial_start(gyre__loop *loop, const char *address, gyre__dialled *done,
                             void *context)
{
    gyre__dial *const dial = malloc(sizeof *dial);
    if (dial == NULL) {
        return NULL;
    }
    *dial = (gyre__dial){.loop = loop, .done = done, .context = context, .fd = -1};
    event_assign(&dial->event, loop->base, -1, 0, on_event, dial);
    gyre__address to;
    if (gyre__address_parse(&to, address, NULL) != GYRE_OK) {
        note_error(dial, EINVAL);
        try_next(dial);
    } else if (!gyre__address_is_local(&to)) {
        look_up(dial, &to);
    } else if (!attempt(dial, (const struct sockaddr *)&to.local, sizeof to.local)) {
        try_next(dial);
    }
    return dial;
}

void gyre__dial_cancel(gyre__dial *dial)
{
    if (dial != NULL && dial->lookup != NULL) {
        dial->done = NULL;
        evdns_getaddrinfo_cancel(dial->lookup); /* on_lookup() follows, and frees it. */
    } else if (dial != NULL) {
        destroy(dial);
    }
}
