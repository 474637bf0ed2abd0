/* What `gyre publish` and `gyre fetch` share: each step waits for its result. */
#ifndef GYRE_CLI_MAP_CLIENT_H
#define GYRE_CLI_MAP_CLIENT_H

#include "cli/dht_client.h"
#include "mapsync/transfer.h"

/* Starts as {0}, with `client.command` set. */
typedef struct gyre__map_client {
    gyre__client client;
    gyre__pace pace;
    gyre_dht_item *pointer; /* The newest published, or NULL. */
    gyre_error failure;
} gyre__map_client;

/* Joins the DHT and sets `pointer`. Returns an exit code. */
int gyre__map_client_look(gyre__map_client *m, const gyre__channel *channel);

/* Returns an error code, and fills `failure`. */
int gyre__map_client_move(gyre__map_client *m, gyre__errand errand, gyre__edition *edition);

/* Returns `status`. */
int gyre__map_client_close(gyre__map_client *m, int status);

#endif
