/* The commands under `gyre dht`, and how a one-off search reports. */
#ifndef GYRE_CLI_DHT_H
#define GYRE_CLI_DHT_H

#include "cli/dht_client.h"

int gyre__cli_dht_serve(int argc, char **argv);
int gyre__cli_dht_ping(int argc, char **argv);
int gyre__cli_dht_sample(int argc, char **argv);
int gyre__cli_dht_find(int argc, char **argv);
int gyre__cli_dht_announce(int argc, char **argv);
int gyre__cli_dht_peers(int argc, char **argv);
int gyre__cli_dht_put(int argc, char **argv);
int gyre__cli_dht_get(int argc, char **argv);
int gyre__cli_dht_simulate(int argc, char **argv);

/* Waits for a search that has just been started, or reports `err` if it is 0. */
int gyre__dht_await(gyre__client *client, gyre_dht_search search, const gyre_error *err);

/* If the outcome is not GYRE_DHT_DONE, says why, finishes the client and returns true. */
bool gyre__dht_failed(gyre__client *client, const gyre_dht_result *result, const char *wanted);

#endif
