/* Moves an edition's pieces to or from the DHT, several at a time and at a safe pace. */
#ifndef GYRE_MAPSYNC_TRANSFER_H
#define GYRE_MAPSYNC_TRANSFER_H

#include "mapsync/driver.h"
#include "mapsync/edition.h"
#include "mapsync/pace.h"

typedef struct gyre__transfer gyre__transfer;

/* Writing stores the pointer only after every chunk, so that nobody is sent to a missing one. */
typedef enum gyre__errand {
    GYRE__DOWNLOAD, /* The chunks that are not present. */
    GYRE__PUBLISH,  /* Each piece is read back. */
    GYRE__RENEW,    /* At leisure, and content with this node alone. */
} gyre__errand;

typedef struct gyre__transfer_config {
    gyre__loop *loop;
    gyre__driver *driver;
    gyre__pace *pace;
    /* `err` is NULL on success. It may start the transfer again. */
    void (*done)(void *context, const gyre_error *err);
    void (*progress)(void *context, uint32_t done, uint32_t pieces); /* May be NULL. */
    void *context;
} gyre__transfer_config;

/* NULL if memory runs out. */
gyre__transfer *gyre__transfer_new(const gyre__transfer_config *config);
/* Accepts NULL. Free it before the driver. */
void gyre__transfer_free(gyre__transfer *transfer);

/* Replaces any errand under way. `edition` must last until the end or gyre__transfer_stop(). */
void gyre__transfer_start(gyre__transfer *transfer, gyre__errand errand, gyre__edition *edition);
void gyre__transfer_stop(gyre__transfer *transfer);
bool gyre__transfer_busy(const gyre__transfer *transfer);

/* Looks for a pointer above version `have`. Counts against the pace, but never waits for it. */
gyre_dht_search gyre__channel_poll(const gyre__transfer_config *config,
                                   const gyre__channel *channel, int64_t have,
                                   gyre_dht_callback *done, gyre_error *err);

#endif
