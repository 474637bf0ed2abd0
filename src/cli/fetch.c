#include "base/file.h"
#include "cli/commands.h"
#include "cli/map_client.h"
#include "mapsync/key.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

/* The DHT may have only an older map to give, if the newer one's holders are out of reach. */
static uint64_t version_in(const char *path, const char *pool)
{
    gyre_map *map = NULL;
    struct stat file;
    const bool same_pool = stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
                           gyre_map_load(&map, path, NULL) == GYRE_OK &&
                           strcmp(gyre_map_name(map), pool) == 0;
    const uint64_t version = same_pool ? gyre_map_version(map) : 0;
    gyre_map_free(map);
    return version;
}

static int fetch(gyre__map_client *m, const char *pool, const char *path)
{
    if (m->pointer == NULL) {
        return gyre__cli_fail("no map of pool \"%s\" is published under that key; check the key, "
                              "and name the pool with --pool",
                              pool);
    }
    if (path != NULL && version_in(path, pool) > (uint64_t)m->pointer->seq) {
        return gyre__cli_fail("%s: is newer than published version %" PRId64
                              "; remove it to go back",
                              path, m->pointer->seq);
    }
    gyre__edition *edition = NULL;
    gyre_map *map = NULL;
    gyre__text text = {0};
    gyre_error *err = &m->failure;
    int rc = gyre__edition_open(&edition, m->pointer, err);
    rc = rc != GYRE_OK ? rc : gyre__map_client_move(m, GYRE__DOWNLOAD, edition);
    rc = rc != GYRE_OK ? rc : gyre__edition_map(&map, &text, edition, pool, err);
    gyre_map_free(map);
    gyre__edition_free(edition);
    if (rc != GYRE_OK) {
        return gyre__cli_fail("cannot use published version %" PRId64 ": %s", m->pointer->seq,
                              err->message);
    }
    if (path == NULL || text.failed) {
        return gyre__cli_print(&text);
    }
    rc = gyre__file_write(path, text.data, text.len, 0666, err);
    gyre__text_free(&text);
    return gyre__cli_result(rc, err);
}

int gyre__cli_fetch(int argc, char **argv)
{
    gyre__map_client m = {.client = {.command = "fetch"}};
    const char *key = "";
    const char *pool = "default";
    const char *path = NULL;
    const gyre__usage usage = {
        .command = m.client.command,
        .synopsis = "--public-key HEX [--pool NAME] --bootstrap ADDR",
        .about =
            "Finds a pool's newest published map, verifies it, and prints it as a cluster file.",
        .example =
            "gyre fetch --public-key $(gyre keygen --show fleet.key) --bootstrap 10.0.0.9:6881",
        .options =
            (const gyre__option[]){
                {"public-key", "HEX", "the key that signed the map", .text = &key},
                {"pool", "NAME", "the pool's name (default)", .text = &pool},
                {"write", "OUT", "replace this file, and only on success", .text = &path},
                GYRE__CLIENT_OPTIONS(m.client),
                {0},
            },
    };
    gyre__list operands;
    gyre__cli_parse(&usage, argc, argv, &operands);
    uint8_t public_key[GYRE_DHT_KEY_SIZE];
    if (gyre__hex_read(public_key, sizeof public_key, key, "--public-key", &m.failure) != GYRE_OK) {
        return gyre__map_client_close(&m, gyre__cli_misuse(usage.command, "%s", m.failure.message));
    }
    const gyre__channel channel = gyre__channel_of(public_key, pool);
    const int status = gyre__map_client_look(&m, &channel);
    return gyre__map_client_close(&m, status ? status : fetch(&m, pool, path));
}
