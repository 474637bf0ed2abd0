/* The one-off queries about nodes and peers. */
#include "cli/dht.h"

#include "base/parse.h"
#include "mapsync/key.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char **parse(gyre__client *client, gyre__usage usage, int argc, char **argv)
{
    const gyre__option options[] = {GYRE__CLIENT_OPTIONS(*client), {0}};
    usage.command = client->command;
    usage.options = options;
    usage.max_operands = usage.min_operands;
    gyre__list operands;
    gyre__cli_parse(&usage, argc, argv, &operands);
    return operands.items;
}

static void add_contact(gyre__text *out, const gyre_dht_contact *contact)
{
    char text[GYRE_ADDR_TEXT_SIZE];
    gyre__cli_hex(out, contact->id, sizeof contact->id);
    gyre__text_printf(out, "\t%s", gyre_addr_format(text, &contact->addr));
}

static bool went_unanswered(gyre__client *client, const gyre_dht_result *result)
{
    if (result->outcome == GYRE_DHT_UNREACHABLE) {
        gyre__client_finish(client,
                            gyre__cli_fail("no answer from %s", client->bootstrap.items[0]));
        return true;
    }
    return gyre__dht_failed(client, result, "node");
}

static void pinged(void *context, const gyre_dht_result *result)
{
    if (!went_unanswered(context, result)) {
        gyre__text out = {0};
        add_contact(&out, result->nodes);
        gyre__text_printf(&out, "\t%" PRIu64 " ms\n", result->elapsed_ms);
        gyre__client_finish(context, gyre__cli_print(&out));
    }
}

static void sampled(void *context, const gyre_dht_result *result)
{
    if (!went_unanswered(context, result)) {
        gyre__text out = {0};
        for (size_t at = 0; at < result->samples.len; at += GYRE_DHT_ID_SIZE) {
            gyre__cli_hex(&out, (const uint8_t *)result->samples.data + at, GYRE_DHT_ID_SIZE);
            gyre__text_put(&out, "\n");
        }
        gyre__client_finish(context, gyre__cli_print(&out));
    }
}

/* The node stands in for the bootstrap list, which gets its name looked up. */
static int ask_one(gyre__client *client, const char *node, bool sample)
{
    free(client->bootstrap.items);
    client->bootstrap = (gyre__list){&node, 1};
    client->public_routers = false;
    int status = gyre__client_visit(client);
    if (status == GYRE__EXIT_OK) {
        gyre_dht *dht = gyre__driver_use(client->driver);
        const gyre_addr *addr = gyre__driver_bootstrap(client->driver);
        gyre_error err;
        status = gyre__dht_await(client,
                                 sample ? gyre_dht_sample(dht, addr, sampled, client, &err)
                                        : gyre_dht_ping(dht, addr, pinged, client, &err),
                                 &err);
    }
    client->bootstrap.items = NULL;
    return gyre__client_close(client, status);
}

int gyre__cli_dht_ping(int argc, char **argv)
{
    gyre__client client = {.command = "dht ping"};
    const gyre__usage usage = {
        .synopsis = "ADDR",
        .about = "Prints a node's id, its address and how long it took to answer.",
        .example = "gyre dht ping 10.0.0.9:6881",
        .min_operands = 1,
    };
    return ask_one(&client, parse(&client, usage, argc, argv)[0], false);
}

int gyre__cli_dht_sample(int argc, char **argv)
{
    gyre__client client = {.command = "dht sample"};
    const gyre__usage usage = {
        .synopsis = "ADDR",
        .about = "Prints some of the info-hashes that a node holds peers for.",
        .example = "gyre dht sample 10.0.0.9:6881",
        .min_operands = 1,
    };
    return ask_one(&client, parse(&client, usage, argc, argv)[0], true);
}

static int visit_about(gyre__client *client, uint8_t *id, const char *text, const char *what)
{
    gyre_error err;
    return gyre__hex_read(id, GYRE_DHT_ID_SIZE, text, what, &err) != GYRE_OK
               ? gyre__cli_misuse(client->command, "%s", err.message)
               : gyre__client_visit(client);
}

static void found(void *context, const gyre_dht_result *result)
{
    if (!gyre__dht_failed(context, result, "node")) {
        gyre__text out = {0};
        for (size_t i = 0; i < result->node_count; i++) {
            add_contact(&out, &result->nodes[i]);
            gyre__text_put(&out, "\n");
        }
        gyre__client_finish(context, gyre__cli_print(&out));
    }
}

int gyre__cli_dht_find(int argc, char **argv)
{
    gyre__client client = {.command = "dht find"};
    const gyre__usage usage = {
        .synopsis = "ID --bootstrap ADDR",
        .about = "Prints the id and address of the 8 live nodes closest to ID, the closest first.",
        .example =
            "gyre dht find e5f96f6f38320f0f33959cb4d3d656452117aadb --bootstrap 10.0.0.9:6881",
        .min_operands = 1,
    };
    uint8_t id[GYRE_DHT_ID_SIZE];
    int status = visit_about(&client, id, parse(&client, usage, argc, argv)[0], "the id");
    if (status == GYRE__EXIT_OK) {
        gyre_error err;
        status = gyre__dht_await(
            &client, gyre_dht_find(gyre__driver_use(client.driver), id, found, &client, &err),
            &err);
    }
    return gyre__client_close(&client, status);
}

static void found_peers(void *context, const gyre_dht_result *result)
{
    if (!gyre__dht_failed(context, result, "peers")) {
        gyre__text out = {0};
        for (size_t i = 0; i < result->peer_count; i++) {
            char text[GYRE_ADDR_TEXT_SIZE];
            gyre__text_printf(&out, "%s\n", gyre_addr_format(text, &result->peers[i]));
        }
        gyre__client_finish(context, gyre__cli_print(&out));
    }
}

int gyre__cli_dht_peers(int argc, char **argv)
{
    gyre__client client = {.command = "dht peers"};
    const gyre__usage usage = {
        .synopsis = "HASH --bootstrap ADDR",
        .about =
            "Prints the peers of an info-hash, a host:port a line. Exits with 1 if it has none.",
        .example =
            "gyre dht peers e5f96f6f38320f0f33959cb4d3d656452117aadb --bootstrap 10.0.0.9:6881",
        .min_operands = 1,
    };
    uint8_t hash[GYRE_DHT_ID_SIZE];
    int status = visit_about(&client, hash, parse(&client, usage, argc, argv)[0], "the info-hash");
    if (status == GYRE__EXIT_OK) {
        gyre_dht *dht = gyre__driver_use(client.driver);
        gyre_error err;
        status =
            gyre__dht_await(&client, gyre_dht_peers(dht, hash, found_peers, &client, &err), &err);
    }
    return gyre__client_close(&client, status);
}

static void announced(void *context, const gyre_dht_result *result)
{
    if (!gyre__dht_failed(context, result, "node")) {
        fprintf(stderr, "gyre: announced to %" PRIu32 " node%s\n", result->copies,
                result->copies == 1 ? "" : "s");
        gyre__client_finish(context, GYRE__EXIT_OK);
    }
}

int gyre__cli_dht_announce(int argc, char **argv)
{
    gyre__client client = {.command = "dht announce"};
    const gyre__usage usage = {
        .synopsis = "HASH PORT --bootstrap ADDR",
        .about = "Registers this host and PORT as a peer for an info-hash. Nodes forget it within\n"
                 "45 minutes.",
        .example = "gyre dht announce e5f96f6f38320f0f33959cb4d3d656452117aadb 8080 "
                   "--bootstrap 10.0.0.9:6881",
        .min_operands = 2,
    };
    const char **operands = parse(&client, usage, argc, argv);
    uint8_t hash[GYRE_DHT_ID_SIZE];
    uint64_t port = 0;
    int status =
        gyre__parse_u64(operands[1], strlen(operands[1]), UINT16_MAX, &port) && port > 0
            ? visit_about(&client, hash, operands[0], "the info-hash")
            : gyre__cli_misuse(client.command, "the port must be from 1 to 65535, not \"%s\"",
                               operands[1]);
    if (status == GYRE__EXIT_OK) {
        gyre_dht *dht = gyre__driver_use(client.driver);
        gyre_error err;
        status = gyre__dht_await(
            &client, gyre_dht_announce(dht, hash, (uint16_t)port, announced, &client, &err), &err);
    }
    return gyre__client_close(&client, status);
}
