#include "cli/dht_client.h"

#include "mapsync/key.h"

#include <event2/event.h>
#include <stdlib.h>
#include <sys/stat.h>

static void log_line(void *context, bool warning, const char *line)
{
    (void)context;
    if (warning) {
        gyre__cli_warn("%s", line);
    } else {
        fprintf(stderr, "gyre: %s\n", line);
    }
}

static int start(gyre__client *client, bool read_only, const char *state_path)
{
    const gyre__driver_config config = {
        .listen = client->listen.items,
        .listen_count = client->listen.count,
        .bootstrap = client->bootstrap.items,
        .bootstrap_count = client->bootstrap.count,
        .public_routers = client->public_routers,
        .read_only = read_only,
        .state_path = state_path,
        .logger = {log_line, NULL},
    };
    gyre_error err;
    int rc = gyre__loop_new(&client->loop, &err);
    rc = rc != GYRE_OK ? rc : gyre__driver_new(&client->driver, client->loop, &config, &err);
    if (rc == GYRE_OK) {
        rc = gyre_dht_set(gyre__driver_use(client->driver), GYRE_DHT_ENFORCE_IDS,
                          client->enforce_ids, &err);
    }
    return rc == GYRE_EINVAL ? gyre__cli_misuse(client->command, "%s", err.message)
                             : gyre__cli_result(rc, &err);
}

int gyre__client_serve(gyre__client *client, const char *state_path)
{
    return start(client, false, state_path);
}

int gyre__client_visit(gyre__client *client)
{
    if (client->bootstrap.count == 0 && !client->public_routers) {
        return gyre__cli_misuse(client->command,
                                "name a node of the DHT with --bootstrap HOST:PORT, or pass "
                                "--public for the BitTorrent network");
    }
    const int status = start(client, true, NULL);
    while (status == GYRE__EXIT_OK && gyre__driver_resolving(client->driver)) {
        event_base_loop(client->loop->base, EVLOOP_ONCE);
    }
    if (status == GYRE__EXIT_OK && gyre__driver_bootstrap(client->driver) == NULL) {
        return gyre__cli_fail("no bootstrap node has an address");
    }
    return status;
}

int gyre__client_wait(gyre__client *client)
{
    while (!client->finished) {
        if (event_base_loop(client->loop->base, EVLOOP_ONCE) != 0) {
            return gyre__cli_fail("the event loop failed");
        }
    }
    client->finished = false;
    return client->status;
}

void gyre__client_finish(gyre__client *client, int status)
{
    client->finished = true;
    client->status = status;
}

int gyre__client_close(gyre__client *client, int status)
{
    gyre__driver_free(client->driver);
    gyre__loop_free(client->loop);
    free(client->bootstrap.items);
    free(client->listen.items);
    return status;
}

void gyre__cli_hex(gyre__text *out, const uint8_t *bytes, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        gyre__text_printf(out, "%02x", bytes[i]);
    }
}

int gyre__cli_read_key(uint8_t secret[GYRE_DHT_KEY_SIZE], const char *path)
{
    gyre_error err;
    const int rc = gyre__key_read(secret, path, &err);
    struct stat file;
    if (rc == GYRE_OK && stat(path, &file) == 0 && (file.st_mode & S_IROTH)) {
        gyre__cli_warn("%s: every user can read this key; run chmod 600 on it", path);
    }
    return gyre__cli_result(rc, &err);
}
