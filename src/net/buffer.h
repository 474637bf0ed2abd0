/* A queue of bytes in one piece of memory. */
#ifndef GYRE_NET_BUFFER_H
#define GYRE_NET_BUFFER_H

#include "base/error.h"

#include <stdbool.h>
#include <string.h>

/* Starts as {0}. Once an allocation fails, `failed` stays set and the content has a gap, so its
 * reader checks `failed` before trusting it. */
typedef struct gyre__buffer {
    char *memory;
    size_t start, end, capacity;
    bool failed;
} gyre__buffer;

static inline size_t gyre__buffer_len(const gyre__buffer *buffer)
{
    return buffer->end - buffer->start;
}

/* Never NULL. Valid until the buffer next changes. */
static inline const char *gyre__buffer_data(const gyre__buffer *buffer)
{
    return buffer->memory != NULL ? buffer->memory + buffer->start : "";
}

static inline gyre_bytes gyre__buffer_bytes(const gyre__buffer *buffer)
{
    return (gyre_bytes){gyre__buffer_data(buffer), gyre__buffer_len(buffer)};
}

bool gyre__buffer_grow(gyre__buffer *buffer, size_t len);

/* Makes room for `len` more bytes at `memory + end`. */
static inline bool gyre__buffer_reserve(gyre__buffer *buffer, size_t len)
{
    return (buffer->memory != NULL && buffer->capacity - buffer->end >= len) ||
           gyre__buffer_grow(buffer, len);
}

static inline void gyre__buffer_add(gyre__buffer *buffer, const void *data, size_t len)
{
    if (gyre__buffer_reserve(buffer, len)) {
        memcpy(buffer->memory + buffer->end, data, len);
        buffer->end += len;
    }
}

static inline void gyre__buffer_put(gyre__buffer *buffer, const char *string)
{
    gyre__buffer_add(buffer, string, strlen(string));
}

void gyre__buffer_number(gyre__buffer *buffer, uint64_t number);

static inline void gyre__buffer_drop(gyre__buffer *buffer, size_t len)
{
    buffer->start += len;
    if (buffer->start == buffer->end) {
        buffer->start = buffer->end = 0;
    }
}

/* Leaves the buffer as {0}. */
void gyre__buffer_free(gyre__buffer *buffer);

/* Empties the buffer, and keeps its memory only if that is small. */
static inline void gyre__buffer_reset(gyre__buffer *buffer)
{
    if (buffer->capacity > 16384) {
        gyre__buffer_free(buffer);
    }
    buffer->start = buffer->end = 0;
    buffer->failed = false;
}

#endif
