/* Finding where a message ends, in bytes that arrive in pieces. */
#ifndef GYRE_WIRE_FRAME_H
#define GYRE_WIRE_FRAME_H

#include <gyre/common.h>

#include <stdbool.h>
#include <string.h>

typedef enum gyre__framing { GYRE__WHOLE, GYRE__PARTIAL, GYRE__MALFORMED } gyre__framing;

/* Starts as {0} for each message, and lets the next call go on where the last one stopped. */
typedef struct gyre__frame {
    size_t len;      /* Bytes passed so far; the message's length once it is whole. */
    uint64_t wanted; /* Elements still to come. */
    uint32_t values; /* Of a reply: the values or bulk strings in it. */
} gyre__frame;

/* `data` starts at the start of the message on every call. */
typedef gyre__framing gyre__framer(gyre__frame *frame, const char *data, size_t len);

static inline gyre_bytes gyre__bytes_of(const char *string)
{
    return (gyre_bytes){string, strlen(string)};
}

static inline bool gyre__starts_with(gyre_bytes bytes, const char *prefix)
{
    return bytes.len >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}

static inline bool gyre__bytes_are(gyre_bytes bytes, const char *string)
{
    return bytes.len == strlen(string) && gyre__starts_with(bytes, string);
}

static inline gyre_bytes gyre__bytes_after(gyre_bytes bytes, size_t skipped)
{
    return (gyre_bytes){(const char *)bytes.data + skipped, bytes.len - skipped};
}

#endif
