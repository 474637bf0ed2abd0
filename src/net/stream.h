/* A connected socket with a buffer each way. */
#ifndef GYRE_NET_STREAM_H
#define GYRE_NET_STREAM_H

#include "net/buffer.h"
#include "net/loop.h"

#include <event2/event.h>
#include <event2/event_struct.h>

/* Starts as {0}. `out` may be filled before it is opened. */
typedef struct gyre__stream {
    gyre__buffer in, out;
    int fd;
    bool open, reading;
    bool blocked; /* The socket took only part of `out`. */
    bool used;    /* Since the last trim. */
    struct event readable, writable;
} gyre__stream;

typedef enum gyre__io { GYRE__MOVED, GYRE__WOULD_BLOCK, GYRE__ENDED, GYRE__BROKEN } gyre__io;

/* Takes `fd`. `ready` is called with EV_READ, or with EV_WRITE once `blocked` has ended. */
void gyre__stream_open(gyre__stream *stream, gyre__loop *loop, int fd, event_callback_fn ready,
                       void *context);
/* Keeps the buffers. */
void gyre__stream_close(gyre__stream *stream);

void gyre__stream_want_read(gyre__stream *stream, bool wanted);

/* Each makes at most one system call. errno says what was GYRE__BROKEN. */
gyre__io gyre__stream_read(gyre__stream *stream, gyre__loop *loop);
gyre__io gyre__stream_write(gyre__stream *stream);

/* For once a second: frees empty buffers, if they are large or have gone unused. */
void gyre__stream_trim(gyre__stream *stream);

#endif
