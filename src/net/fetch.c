/* libevent's HTTP client cannot reach a Unix socket, and HTTP/1.0 is only this much. */
#include "net/fetch.h"

#include "net/dial.h"

#include <event2/event.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TIMEOUT_MS = 10000, LARGEST_ANSWER = 256 << 20 };

typedef struct attempt {
    bool done;
    int fd;
    char error[100];
} attempt;

static void on_dialled(void *context, int fd, const char *error)
{
    attempt *const result = context;
    result->done = true;
    result->fd = fd;
    snprintf(result->error, sizeof result->error, "%s", error);
}

static int connect_to(int *fd, const char *address, gyre_error *err)
{
    gyre__loop *loop;
    const int rc = gyre__loop_new(&loop, err);
    if (rc != GYRE_OK) {
        return rc;
    }
    attempt result = {.fd = -1, .error = "timed out"};
    gyre__dial *const dial = gyre__dial_start(loop, address, on_dialled, &result);
    const struct timeval timeout = gyre__timeval(TIMEOUT_MS * 1000);
    event_base_loopexit(loop->base, &timeout);
    while (!result.done && !event_base_got_exit(loop->base)) {
        event_base_loop(loop->base, EVLOOP_ONCE);
    }
    gyre__dial_cancel(result.done ? NULL : dial);
    gyre__loop_free(loop);
    *fd = result.fd;
    return *fd >= 0 ? GYRE_OK
                    : gyre__fail(err, GYRE_EIO, "cannot reach %s: %s", address, result.error);
}

static int read_answer(gyre__text *answer, int fd, const char *address, gyre_error *err)
{
    for (ssize_t got = 1; got > 0 && answer->len < LARGEST_ANSWER;) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, TIMEOUT_MS) == 0) {
            return gyre__fail(err, GYRE_EIO, "%s does not answer", address);
        }
        char piece[16384];
        got = recv(fd, piece, sizeof piece, 0);
        gyre__text_add(answer, piece, got > 0 ? (size_t)got : 0);
        if (answer->failed) {
            return gyre__no_memory(err);
        }
        if (answer->len > 0 && answer->data[0] != 'H') {
            break;
        }
    }
    return GYRE_OK;
}

int gyre__fetch(gyre__text *body, const char *address, const char *path, gyre_error *err)
{
    int fd;
    int rc = connect_to(&fd, address, err);
    if (rc != GYRE_OK) {
        return rc;
    }
    gyre__text answer = {0};
    char request[512];
    snprintf(request, sizeof request, "GET %s HTTP/1.0\r\nHost: localhost\r\n\r\n", path);
    send(fd, request, strlen(request), MSG_NOSIGNAL);
    rc = read_answer(&answer, fd, address, err);
    close(fd);
    const char *const end = answer.len > 12 ? strstr(answer.data, "\r\n\r\n") : NULL;
    if (rc == GYRE_OK &&
        (end == NULL || strncmp(answer.data + strlen("HTTP/1.0"), " 200", 4) != 0)) {
        rc = gyre__fail(err, GYRE_EINVAL, "%s has no %s", address, path);
    } else if (rc == GYRE_OK) {
        gyre__text_put(body, end + 4);
        rc = body->failed ? gyre__no_memory(err) : rc;
    }
    gyre__text_free(&answer);
    return rc;
}
