#include "dht/outbox.h"

#include <stdlib.h>

typedef struct label {
    gyre_addr to;
    uint32_t len;
} label;

enum { SLOT = sizeof(label) + GYRE_DHT_MAX_PACKET, IDLE_SIZE = 2048, MAX_SIZE = 1 << 20 };

void gyre__outbox_free(gyre__outbox *outbox)
{
    free(outbox->data);
    *outbox = (gyre__outbox){0};
}

gyre__writer gyre__outbox_begin(gyre__outbox *outbox)
{
    if (outbox->capacity - outbox->len < SLOT) {
        const size_t capacity = outbox->capacity > 0 ? 2 * outbox->capacity : IDLE_SIZE;
        uint8_t *data = capacity <= MAX_SIZE ? realloc(outbox->data, capacity) : NULL;
        if (data == NULL) {
            return (gyre__writer){.full = true};
        }
        outbox->data = data;
        outbox->capacity = capacity;
    }
    return (gyre__writer){outbox->data + outbox->len + sizeof(label), 0, GYRE_DHT_MAX_PACKET,
                          false};
}

void gyre__outbox_commit(gyre__outbox *outbox, const gyre__writer *writer, const gyre_addr *to)
{
    if (!writer->full) {
        const label head = {*to, (uint32_t)writer->len};
        memcpy(outbox->data + outbox->len, &head, sizeof head);
        outbox->len += sizeof head + writer->len;
    }
}

bool gyre__outbox_take(gyre__outbox *outbox, gyre_packet *out)
{
    if (outbox->taken == outbox->len) {
        outbox->taken = outbox->len = 0;
        if (outbox->capacity > IDLE_SIZE) {
            gyre__outbox_free(outbox);
        }
        return false;
    }
    label head;
    memcpy(&head, outbox->data + outbox->taken, sizeof head);
    *out = (gyre_packet){head.to, {outbox->data + outbox->taken + sizeof head, head.len}};
    outbox->taken += sizeof head + head.len;
    return true;
}
