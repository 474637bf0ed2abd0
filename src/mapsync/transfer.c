#include "mapsync/transfer.h"

#include "dht/item.h"

#include <event2/event.h>
#include <inttypes.h>
#include <stdlib.h>

enum { LANES = 12, ATTEMPTS = 3, RETRY_MS = 500 };

/* Works on one piece at a time. */
typedef struct lane {
    gyre__transfer *transfer;
    gyre_dht_search search;
    uint32_t piece;
    uint32_t attempts;
    bool taken;
} lane;

struct gyre__transfer {
    gyre__transfer_config config;
    struct event *timer;
    gyre__edition *edition; /* NULL when idle. */
    gyre__errand errand;
    uint32_t next, end; /* What is left of this stage. */
    bool last_stage;
    uint32_t finished;
    gyre_error failure; /* Its code is 0 if there is none. */
    lane lanes[LANES];
};

static void wake(gyre__transfer *t, uint64_t wait_ms)
{
    const struct timeval wait = gyre__after_ms(wait_ms);
    evtimer_add(t->timer, &wait);
}

static void fail(lane *l, const gyre_dht_result *result)
{
    gyre__transfer *t = l->transfer;
    const gyre__edition *edition = t->edition;
    if (result->item != NULL && result->item->is_signed &&
        result->item->seq >= edition->pointer->seq) {
        gyre__set_error(&t->failure, GYRE_EINVAL, 0,
                        "another map is published as version %" PRId64 "; use a higher version",
                        result->item->seq);
    } else if (result->outcome == GYRE_DHT_UNREACHABLE) {
        gyre__set_error(&t->failure, GYRE_EIO, 0, "no DHT node answers");
    } else if (t->errand == GYRE__DOWNLOAD) {
        gyre__set_error(&t->failure, GYRE_EIO, 0, "chunk %" PRIu32 " of %" PRIu32 " is missing",
                        l->piece + 1, edition->chunks);
    } else {
        gyre__set_error(&t->failure, GYRE_EIO, 0, "the DHT's nodes did not keep %s",
                        l->piece == edition->chunks ? "the pointer" : "a chunk");
    }
}

static void settle(lane *l, const gyre_dht_result *result, bool succeeded)
{
    gyre__transfer *t = l->transfer;
    if (succeeded) {
        l->taken = false;
        t->finished++;
        if (t->config.progress != NULL) {
            t->config.progress(t->config.context, t->finished, t->edition->chunks + 1);
        }
    } else if (l->attempts == ATTEMPTS || result->outcome == GYRE_DHT_CONFLICT) {
        fail(l, result);
    }
    wake(t, succeeded || t->failure.code != GYRE_OK ? 0 : RETRY_MS);
}

static void take_result(lane *l, const gyre_dht_result *result)
{
    l->search = 0;
    gyre__pace_observe(l->transfer->config.pace, result, gyre__driver_now_ms());
}

static void was_read(void *context, const gyre_dht_result *result)
{
    lane *l = context;
    gyre__edition *edition = l->transfer->edition;
    take_result(l, result);
    settle(l, result,
           result->item != NULL &&
               (l->piece == edition->chunks
                    ? gyre__item_same(result->item, edition->pointer)
                    : gyre__edition_fill(edition, l->piece, result->item->value)));
}

static void read_piece(lane *l)
{
    gyre__transfer *t = l->transfer;
    gyre_dht *dht = gyre__driver_use(t->config.driver);
    const gyre_dht_item *pointer = t->edition->pointer;
    l->search = l->piece == t->edition->chunks
                    ? gyre_dht_get_signed(dht, pointer->public_key, pointer->salt, 0, was_read, l,
                                          &t->failure)
                    : gyre_dht_get(dht, gyre__edition_target(t->edition, l->piece), was_read, l,
                                   &t->failure);
}

static void was_written(void *context, const gyre_dht_result *result)
{
    lane *l = context;
    take_result(l, result);
    if (l->transfer->errand == GYRE__RENEW) {
        settle(l, result, result->outcome != GYRE_DHT_CONFLICT);
    } else if (result->outcome == GYRE_DHT_DONE) {
        read_piece(l);
        wake(l->transfer, 0);
    } else {
        settle(l, result, false);
    }
}

static void attempt(lane *l)
{
    gyre__transfer *t = l->transfer;
    l->attempts++;
    if (t->errand == GYRE__DOWNLOAD) {
        read_piece(l);
        return;
    }
    uint8_t buffer[GYRE_DHT_MAX_VALUE];
    const gyre_dht_item item = gyre__edition_piece(t->edition, l->piece, buffer);
    l->search =
        gyre_dht_put(gyre__driver_use(t->config.driver), &item, was_written, l, &t->failure);
}

static void begin_stage(gyre__transfer *t, bool last)
{
    const gyre__edition *edition = t->edition;
    const bool down = t->errand == GYRE__DOWNLOAD;
    t->last_stage = last;
    if (last) {
        t->next = down ? 0 : edition->chunks;
        t->end = down ? edition->text_chunks : edition->chunks + 1;
    } else {
        t->next = down ? edition->text_chunks : 0;
        t->end = edition->chunks;
    }
}

/* Returns whether the stage still has work. */
static bool fill_lanes(gyre__transfer *t)
{
    static const uint32_t queries[] = {
        [GYRE__DOWNLOAD] = 1, [GYRE__PUBLISH] = 3, [GYRE__RENEW] = 2};
    const bool urgent = t->errand != GYRE__RENEW;
    bool busy = false;
    /* Renewing leaves room in the node for a download to start at once. */
    for (lane *l = t->lanes; l < t->lanes + (urgent ? LANES : LANES / 4); l++) {
        while (!l->taken && t->next < t->end) {
            const bool needed = t->errand != GYRE__DOWNLOAD || !t->edition->present[t->next];
            *l = (lane){.transfer = t, .piece = t->next++, .taken = needed};
        }
        busy |= l->taken;
        if (l->taken && l->search == 0) {
            const uint64_t now_ms = gyre__driver_now_ms();
            const uint64_t wait_ms =
                gyre__pace_wait_ms(t->config.pace, queries[t->errand], urgent, now_ms);
            if (wait_ms > 0) {
                wake(t, wait_ms);
                break;
            }
            gyre__pace_spend(t->config.pace, queries[t->errand], now_ms);
            attempt(l);
        }
    }
    return busy;
}

static void advance(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    gyre__transfer *t = context;
    bool busy = t->failure.code == GYRE_OK && fill_lanes(t);
    if (!busy && t->failure.code == GYRE_OK && !t->last_stage) {
        begin_stage(t, true);
        busy = fill_lanes(t);
    }
    if (!busy || t->failure.code != GYRE_OK) {
        const gyre_error failure = t->failure;
        gyre__transfer_stop(t);
        t->config.done(t->config.context, failure.code != GYRE_OK ? &failure : NULL);
    }
}

gyre__transfer *gyre__transfer_new(const gyre__transfer_config *config)
{
    gyre__transfer *t = calloc(1, sizeof *t);
    if (t == NULL || (t->timer = evtimer_new(config->loop->base, advance, t)) == NULL) {
        free(t);
        return NULL;
    }
    t->config = *config;
    return t;
}

void gyre__transfer_free(gyre__transfer *transfer)
{
    if (transfer != NULL) {
        gyre__transfer_stop(transfer);
        event_free(transfer->timer);
        free(transfer);
    }
}

void gyre__transfer_start(gyre__transfer *transfer, gyre__errand errand, gyre__edition *edition)
{
    gyre__transfer_stop(transfer);
    transfer->edition = edition;
    transfer->errand = errand;
    transfer->finished = 0;
    transfer->failure.code = GYRE_OK;
    begin_stage(transfer, false);
    wake(transfer, 0);
}

void gyre__transfer_stop(gyre__transfer *transfer)
{
    for (lane *l = transfer->lanes; l < transfer->lanes + LANES; l++) {
        if (l->search != 0) {
            gyre_dht_cancel(gyre__driver_use(transfer->config.driver), l->search);
        }
        *l = (lane){0};
    }
    evtimer_del(transfer->timer);
    transfer->edition = NULL;
}

bool gyre__transfer_busy(const gyre__transfer *transfer)
{
    return transfer->edition != NULL;
}

gyre_dht_search gyre__channel_poll(const gyre__transfer_config *config,
                                   const gyre__channel *channel, int64_t have,
                                   gyre_dht_callback *done, gyre_error *err)
{
    gyre__pace_spend(config->pace, 1, gyre__driver_now_ms());
    return gyre_dht_get_signed(gyre__driver_use(config->driver), channel->public_key,
                               (gyre_bytes){channel->salt, channel->salt_len}, have, done,
                               config->context, err);
}
