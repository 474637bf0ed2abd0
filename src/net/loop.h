/* An event loop that belongs to one thread. A turn runs the events that are ready, then the tasks
 * that they deferred; so a connection is written to once a turn, however much was queued on it. */
#ifndef GYRE_NET_LOOP_H
#define GYRE_NET_LOOP_H

#include "base/error.h"

#include <pthread.h>
#include <stdbool.h>
#include <sys/time.h>

/* The struct that has `pointer` as its `member`. */
#define GYRE__OWNER(pointer, type, member)                                                         \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

typedef struct gyre__task {
    void (*run)(struct gyre__task *task);
    struct gyre__task *next;
    bool queued;
} gyre__task;

enum { GYRE__READ_SIZE = 65536 };

typedef struct gyre__loop {
    struct event_base *base;
    struct evdns_base *dns; /* Made when a host name is first looked up. */
    uint64_t now;           /* gyre__clock() after the latest read. */
    gyre__task *first_task, **last_task;
    bool stopping;

    pthread_t thread;
    bool has_thread;
    int wake_fd;
    struct event *wake;
    pthread_mutex_t lock; /* Guards the messages. */
    pthread_cond_t delivered;
    struct gyre__message *first_message, **last_message;

    char scratch[GYRE__READ_SIZE];
} gyre__loop;

/* Monotonic microseconds. */
uint64_t gyre__clock(void);
struct timeval gyre__timeval(uint64_t microseconds);

int gyre__loop_new(gyre__loop **out, gyre_error *err);
/* Stops and joins its thread, if it has one. Accepts NULL. */
void gyre__loop_free(gyre__loop *loop);

/* The resolver, with /etc/hosts read afresh, or NULL without memory. It is the loop's because a
 * cancelled lookup still uses it on a later turn. */
struct evdns_base *gyre__loop_dns(gyre__loop *loop);

/* Runs the loop until `stopping` is set: on this thread, or on a new one that takes no signals. */
void gyre__loop_run(gyre__loop *loop);
int gyre__loop_spawn(gyre__loop *loop, gyre_error *err);

/* Runs `task` at the end of this turn, once however often it is deferred. */
static inline void gyre__loop_defer(gyre__loop *loop, gyre__task *task)
{
    if (!task->queued) {
        task->queued = true;
        task->next = NULL;
        *loop->last_task = task;
        loop->last_task = &task->next;
    }
}

/* Runs the deferred tasks now. */
void gyre__loop_settle(gyre__loop *loop);

/* From any thread: has the loop's thread call `run`, in the order of sending. post() is false if
 * memory runs out. call() waits until `run` has returned, so only the control thread may use it. */
bool gyre__loop_post(gyre__loop *loop, void (*run)(void *context), void *context);
void gyre__loop_call(gyre__loop *loop, void (*run)(void *context), void *context);

#endif
