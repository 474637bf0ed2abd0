#include "cli/dht.h"

#include "cli/commands.h"

#include <inttypes.h>

int gyre__dht_await(gyre__client *client, gyre_dht_search search, const gyre_error *err)
{
    return search != 0 ? gyre__client_wait(client) : gyre__cli_fail("%s", err->message);
}

bool gyre__dht_failed(gyre__client *client, const gyre_dht_result *result, const char *wanted)
{
    switch (result->outcome) {
    case GYRE_DHT_DONE:
        return false;
    case GYRE_DHT_NOT_FOUND:
        gyre__cli_fail("no %s found on the %zu closest node%s", wanted, result->node_count,
                       result->node_count == 1 ? "" : "s");
        break;
    case GYRE_DHT_UNREACHABLE:
        if (client->bootstrap.count == 1 && !client->public_routers) {
            gyre__cli_fail("no answer from the bootstrap node %s; check the address, and that UDP "
                           "gets through",
                           client->bootstrap.items[0]);
        } else {
            gyre__cli_fail("no answer from any bootstrap node; check the addresses, and that UDP "
                           "gets through");
        }
        break;
    case GYRE_DHT_REFUSED:
        if (result->refusal != 0) {
            gyre__cli_fail("the request was refused with error %" PRIu32, result->refusal);
        } else {
            gyre__cli_fail("no node acknowledged the write; try again");
        }
        break;
    case GYRE_DHT_CONFLICT:
        gyre__cli_fail("another value is already stored as number %" PRId64 "; use a higher one",
                       result->item->seq);
        break;
    }
    gyre__client_finish(client, GYRE__EXIT_FAILURE);
    return true;
}

int gyre__cli_dht(int argc, char **argv)
{
    static const gyre__command commands[] = {
        {"serve", gyre__cli_dht_serve, "run a node"},
        {"ping", gyre__cli_dht_ping, "see whether a node answers"},
        {"find", gyre__cli_dht_find, "list the nodes closest to an id"},
        {"announce", gyre__cli_dht_announce, "register this host as a peer for an info-hash"},
        {"peers", gyre__cli_dht_peers, "list the peers of an info-hash"},
        {"sample", gyre__cli_dht_sample, "list info-hashes that a node holds"},
        {"put", gyre__cli_dht_put, "store a value"},
        {"get", gyre__cli_dht_get, "print a stored value"},
        {"simulate", gyre__cli_dht_simulate, "measure lookups on a virtual network"},
        {0},
    };
    return gyre__cli_dispatch("gyre dht", commands, argc, argv);
}
