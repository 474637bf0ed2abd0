#include "net/buffer.h"

#include "base/parse.h"

#include <stdlib.h>

enum { SMALLEST = 256 };

bool gyre__buffer_grow(gyre__buffer *buffer, size_t len)
{
    const size_t used = gyre__buffer_len(buffer);
    /* Sliding is paid for by the bytes dropped since the last slide, so it stays linear. */
    if (buffer->memory != NULL && buffer->start > 0 && buffer->start >= used / 2) {
        memmove(buffer->memory, buffer->memory + buffer->start, used);
        buffer->start = 0;
        buffer->end = used;
        if (buffer->capacity - used >= len) {
            return true;
        }
    }
    size_t capacity = buffer->capacity > 0 ? buffer->capacity * 2 : SMALLEST;
    if (capacity < buffer->end + len) {
        capacity = buffer->end + len;
    }
    char *const memory = realloc(buffer->memory, capacity);
    if (memory == NULL) {
        buffer->failed = true;
        return false;
    }
    buffer->memory = memory;
    buffer->capacity = capacity;
    return true;
}

void gyre__buffer_number(gyre__buffer *buffer, uint64_t number)
{
    if (gyre__buffer_reserve(buffer, 20)) {
        buffer->end += gyre__format_u64(buffer->memory + buffer->end, number);
    }
}

void gyre__buffer_free(gyre__buffer *buffer)
{
    free(buffer->memory);
    *buffer = (gyre__buffer){0};
}
