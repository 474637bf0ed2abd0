#include "net/loop.h"

#include <errno.h>
#include <event2/dns.h>
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

typedef struct gyre__message {
    void (*run)(void *context);
    void *context;
    bool awaited, done;
    struct gyre__message *next;
} message;

uint64_t gyre__clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

struct timeval gyre__timeval(uint64_t microseconds)
{
    return (struct timeval){(time_t)(microseconds / 1000000),
                            (suseconds_t)(microseconds % 1000000)};
}

static void deliver(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    gyre__loop *const loop = context;
    eventfd_t count;
    eventfd_read(fd, &count);
    loop->now = gyre__clock();

    pthread_mutex_lock(&loop->lock);
    message *next = loop->first_message;
    loop->first_message = NULL;
    loop->last_message = &loop->first_message;
    pthread_mutex_unlock(&loop->lock);

    while (next != NULL) {
        message *const current = next;
        next = current->next;
        current->run(current->context);
        if (current->awaited) {
            pthread_mutex_lock(&loop->lock);
            current->done = true;
            pthread_cond_signal(&loop->delivered);
            pthread_mutex_unlock(&loop->lock);
        } else {
            free(current);
        }
    }
}

static void send_message(gyre__loop *loop, message *sent)
{
    pthread_mutex_lock(&loop->lock);
    *loop->last_message = sent;
    loop->last_message = &sent->next;
    pthread_mutex_unlock(&loop->lock);
    eventfd_write(loop->wake_fd, 1);
}

bool gyre__loop_post(gyre__loop *loop, void (*run)(void *context), void *context)
{
    message *const sent = malloc(sizeof *sent);
    if (sent == NULL) {
        return false;
    }
    *sent = (message){.run = run, .context = context};
    send_message(loop, sent);
    return true;
}

void gyre__loop_call(gyre__loop *loop, void (*run)(void *context), void *context)
{
    message sent = {.run = run, .context = context, .awaited = true};
    send_message(loop, &sent);
    pthread_mutex_lock(&loop->lock);
    while (!sent.done) {
        pthread_cond_wait(&loop->delivered, &loop->lock);
    }
    pthread_mutex_unlock(&loop->lock);
}

int gyre__loop_new(gyre__loop **out, gyre_error *err)
{
    gyre__loop *const loop = *out = calloc(1, sizeof *loop);
    if (loop == NULL) {
        return gyre__no_memory(err);
    }
    loop->last_task = &loop->first_task;
    loop->last_message = &loop->first_message;
    loop->now = gyre__clock();
    pthread_mutex_init(&loop->lock, NULL);
    pthread_cond_init(&loop->delivered, NULL);
    loop->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    loop->base = event_base_new();
    if (loop->wake_fd >= 0 && loop->base != NULL) {
        loop->wake = event_new(loop->base, loop->wake_fd, EV_READ | EV_PERSIST, deliver, loop);
    }
    if (loop->wake == NULL || event_add(loop->wake, NULL) != 0) {
        const int cause = errno;
        gyre__loop_free(loop);
        *out = NULL;
        return gyre__fail(err, GYRE_EIO, "cannot make an event loop: %s", strerror(cause));
    }
    return GYRE_OK;
}

struct evdns_base *gyre__loop_dns(gyre__loop *loop)
{
    if (loop->dns == NULL) {
        loop->dns = evdns_base_new(loop->base, EVDNS_BASE_DISABLE_WHEN_INACTIVE);
        if (loop->dns == NULL) {
            return NULL;
        }
        /* Some resolvers do not repeat a question's letter case, and the C library lets them. */
        evdns_base_set_option(loop->dns, "randomize-case", "0");
        /* Name servers take turns, so a silent one must be passed over before a request times out.
         * A slow one's answer still counts while the question is being repeated. */
        evdns_base_set_option(loop->dns, "timeout", "0.3");
        evdns_base_set_option(loop->dns, "attempts", "16");
        evdns_base_resolv_conf_parse(loop->dns, DNS_OPTIONS_ALL, "/etc/resolv.conf");
    }
    evdns_base_clear_host_addresses(loop->dns);
    evdns_base_load_hosts(loop->dns, "/etc/hosts");
    return loop->dns;
}

static void stop(void *context)
{
    gyre__loop *const loop = context;
    loop->stopping = true;
}

void gyre__loop_free(gyre__loop *loop)
{
    if (loop == NULL) {
        return;
    }
    if (loop->has_thread) {
        gyre__loop_call(loop, stop, loop);
        pthread_join(loop->thread, NULL);
    }
    if (loop->wake != NULL) {
        /* Messages and cancelled lookups free themselves when they are delivered. */
        event_base_loop(loop->base, EVLOOP_NONBLOCK);
        gyre__loop_settle(loop);
        event_free(loop->wake);
    }
    if (loop->dns != NULL) {
        evdns_base_free(loop->dns, 0);
    }
    if (loop->base != NULL) {
        event_base_free(loop->base);
    }
    if (loop->wake_fd >= 0) {
        close(loop->wake_fd);
    }
    pthread_cond_destroy(&loop->delivered);
    pthread_mutex_destroy(&loop->lock);
    free(loop);
}

void gyre__loop_settle(gyre__loop *loop)
{
    while (loop->first_task != NULL) {
        gyre__task *const task = loop->first_task;
        loop->first_task = task->next;
        if (loop->first_task == NULL) {
            loop->last_task = &loop->first_task;
        }
        task->queued = false;
        task->run(task);
    }
}

void gyre__loop_run(gyre__loop *loop)
{
    gyre__loop_settle(loop);
    while (!loop->stopping) {
        event_base_loop(loop->base, EVLOOP_ONCE);
        gyre__loop_settle(loop);
    }
}

static void *run_thread(void *context)
{
    gyre__loop_run(context);
    return NULL;
}

int gyre__loop_spawn(gyre__loop *loop, gyre_error *err)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int cause = pthread_create(&loop->thread, NULL, run_thread, loop);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (cause != 0) {
        return gyre__fail(err, GYRE_EIO, "cannot start a thread: %s", strerror(cause));
    }
    loop->has_thread = true;
    return GYRE_OK;
}
