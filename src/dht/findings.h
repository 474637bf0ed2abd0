/* What a search has found: peers, samples, or the best item. Nothing unverified gets in. */
#ifndef GYRE_DHT_FINDINGS_H
#define GYRE_DHT_FINDINGS_H

#include "dht/message.h"
#include "dht/node.h"

enum { GYRE__NO_ITEM = -1, GYRE__FALSE_ITEM = -2 };

typedef struct gyre__question {
    gyre__method method;
    uint8_t target[GYRE_DHT_ID_SIZE];
    gyre_dht_item *item; /* To put; or for a signed read, its key and salt. Otherwise NULL. */
    int64_t have;        /* Signed items up to this number are not wanted, unless it is 0. */
} gyre__question;

/* Starts as {0}. */
typedef struct gyre__findings {
    gyre_dht_item *item;
    gyre_addr *peers;
    size_t peer_count;
    uint8_t *samples;
    size_t samples_len;
} gyre__findings;

static inline bool gyre__question_is_signed(const gyre__question *question)
{
    return question->item != NULL && question->item->is_signed;
}

void gyre__findings_free(gyre__findings *findings);

/* Returns the number of the item that the sender holds, 0 for an immutable one, or GYRE__NO_ITEM.
 * GYRE__FALSE_ITEM means a wrong hash or signature. A number that is not above `have` comes without
 * proof. */
int64_t gyre__findings_add(gyre__findings *findings, const gyre__question *question,
                           const gyre__message *reply);

/* Adds what this node holds, as one more reply. */
void gyre__findings_add_own(gyre__findings *findings, const gyre__question *question,
                            const gyre_dht *dht);

#endif
