#include "cli/map_client.h"

#include "cli/dht.h"
#include "dht/item.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static gyre__transfer_config link_of(gyre__map_client *m)
{
    return (gyre__transfer_config){m->client.loop, m->client.driver, &m->pace, .context = m};
}

static void looked(void *context, const gyre_dht_result *result)
{
    gyre__map_client *m = context;
    gyre__pace_observe(&m->pace, result, gyre__driver_now_ms());
    if (result->outcome == GYRE_DHT_NOT_FOUND) {
        gyre__client_finish(&m->client, GYRE__EXIT_OK);
    } else if (!gyre__dht_failed(&m->client, result, "map")) {
        m->pointer = gyre__item_copy(result->item);
        gyre__client_finish(&m->client,
                            m->pointer ? GYRE__EXIT_OK : gyre__cli_fail("out of memory"));
    }
}

int gyre__map_client_look(gyre__map_client *m, const gyre__channel *channel)
{
    const int status = gyre__client_visit(&m->client);
    if (status != GYRE__EXIT_OK) {
        return status;
    }
    const gyre__transfer_config link = link_of(m);
    return gyre__dht_await(&m->client, gyre__channel_poll(&link, channel, 0, looked, &m->failure),
                           &m->failure);
}

static void moved(void *context, const gyre_error *err)
{
    gyre__map_client *m = context;
    m->failure = err != NULL ? *err : (gyre_error){0};
    gyre__client_finish(&m->client, GYRE__EXIT_OK);
}

static void show_progress(void *context, uint32_t done, uint32_t pieces)
{
    (void)context;
    fprintf(stderr, "\r%" PRIu32 " of %" PRIu32 " items", done, pieces);
}

int gyre__map_client_move(gyre__map_client *m, gyre__errand errand, gyre__edition *edition)
{
    gyre__transfer_config link = link_of(m);
    link.done = moved;
    link.progress = isatty(STDERR_FILENO) ? show_progress : NULL;
    gyre__transfer *transfer = gyre__transfer_new(&link);
    if (transfer == NULL) {
        return gyre__no_memory(&m->failure);
    }
    gyre__set_error(&m->failure, GYRE_EIO, 0, "the transfer was cut short");
    gyre__transfer_start(transfer, errand, edition);
    gyre__client_wait(&m->client);
    gyre__transfer_free(transfer);
    if (link.progress != NULL) {
        fputs("\r\033[K", stderr);
    }
    return m->failure.code;
}

int gyre__map_client_close(gyre__map_client *m, int status)
{
    free(m->pointer);
    return gyre__client_close(&m->client, status);
}
