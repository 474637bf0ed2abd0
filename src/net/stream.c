#include "net/stream.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

/* One read takes no more, so that a fast sender cannot starve the rest. */
enum { LARGEST_READ = 1 << 20, LARGE_BUFFER = 1 << 20 };

void gyre__stream_open(gyre__stream *stream, gyre__loop *loop, int fd, event_callback_fn ready,
                       void *context)
{
    stream->fd = fd;
    stream->open = true;
    event_assign(&stream->readable, loop->base, fd, EV_READ | EV_PERSIST, ready, context);
    event_assign(&stream->writable, loop->base, fd, EV_WRITE, ready, context);
    gyre__stream_want_read(stream, true);
}

void gyre__stream_close(gyre__stream *stream)
{
    if (stream->open) {
        event_del(&stream->readable);
        event_del(&stream->writable);
        close(stream->fd);
        stream->open = stream->reading = stream->blocked = false;
    }
}

void gyre__stream_want_read(gyre__stream *stream, bool wanted)
{
    if (stream->reading != wanted) {
        stream->reading = wanted;
        if (wanted) {
            event_add(&stream->readable, NULL);
        } else {
            event_del(&stream->readable);
        }
    }
}

gyre__io gyre__stream_read(gyre__stream *stream, gyre__loop *loop)
{
    /* Most reads are small. Taking them through the loop's scratch space keeps each connection's
     * buffer as small as its messages. */
    gyre__buffer *const in = &stream->in;
    const size_t room = in->capacity - in->end;
    const bool direct = room >= GYRE__READ_SIZE / 2;
    const ssize_t got = direct ? recv(stream->fd, in->memory + in->end,
                                      room < LARGEST_READ ? room : LARGEST_READ, 0)
                               : recv(stream->fd, loop->scratch, sizeof loop->scratch, 0);
    loop->now = gyre__clock();
    if (got <= 0) {
        return got == 0 ? GYRE__ENDED : errno == EAGAIN ? GYRE__WOULD_BLOCK : GYRE__BROKEN;
    }
    stream->used = true;
    if (direct) {
        in->end += (size_t)got;
    } else {
        gyre__buffer_add(in, loop->scratch, (size_t)got);
    }
    return in->failed ? GYRE__BROKEN : GYRE__MOVED;
}

gyre__io gyre__stream_write(gyre__stream *stream)
{
    gyre__buffer *const out = &stream->out;
    const size_t len = gyre__buffer_len(out);
    if (out->failed) {
        errno = ENOMEM;
        return GYRE__BROKEN;
    }
    if (len == 0 || stream->blocked) {
        return GYRE__WOULD_BLOCK;
    }
    const ssize_t sent = send(stream->fd, gyre__buffer_data(out), len, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) {
        return GYRE__BROKEN;
    }
    if (sent < (ssize_t)len) {
        stream->blocked = true;
        event_add(&stream->writable, NULL);
    }
    if (sent < 0) {
        return GYRE__WOULD_BLOCK;
    }
    stream->used = true;
    gyre__buffer_drop(out, (size_t)sent);
    return GYRE__MOVED;
}

static void trim(gyre__buffer *buffer, bool used)
{
    if (gyre__buffer_len(buffer) == 0 && !buffer->failed &&
        (!used || buffer->capacity > LARGE_BUFFER)) {
        gyre__buffer_free(buffer);
    }
}

void gyre__stream_trim(gyre__stream *stream)
{
    trim(&stream->in, stream->used);
    trim(&stream->out, stream->used);
    stream->used = false;
}
