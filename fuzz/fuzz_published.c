/* A published map, as a faulty signer could make it. The input is tried as a saved map; as a
 * pointer followed by its chunks; and, if it is a cluster file, it must survive being published,
 * saved and loaded. */
#include "cluster/cluster.h"
#include "dht/bencode.h"
#include "mapsync/edition.h"

#include <stdlib.h>

static const uint8_t secret[GYRE_DHT_KEY_SIZE];

static gyre__channel channel_for(const char *pool)
{
    static uint8_t public_key[GYRE_DHT_KEY_SIZE];
    static bool derived;
    if (!derived) {
        gyre_dht_public_key(public_key, secret);
        derived = true;
    }
    return gyre__channel_of(public_key, pool);
}

static void try_items(gyre_bytes rest)
{
    gyre_dht_item pointer = {.is_signed = true, .seq = 1};
    gyre__edition *edition = NULL;
    if (!gyre__bencode_next(&rest, &pointer.value) ||
        gyre__edition_open(&edition, &pointer, NULL) != GYRE_OK) {
        return;
    }
    gyre_bytes value;
    for (uint32_t piece = edition->chunks; piece-- > 0;) {
        uint8_t buffer[GYRE_DHT_MAX_VALUE];
        memcpy(buffer, gyre__edition_target(edition, piece), GYRE_DHT_ID_SIZE);
        if (gyre__bencode_next(&rest, &value) && gyre__edition_fill(edition, piece, value) &&
            !gyre__bencode_is_canonical(gyre__edition_piece(edition, piece, buffer).value)) {
            abort();
        }
    }
    gyre_map *map = NULL;
    gyre__edition_map(&map, NULL, edition, "default", NULL);
    gyre_map_free(map);
    gyre__edition_free(edition);
}

static void round_trip(const gyre_map *map)
{
    const gyre__channel channel = channel_for(gyre_map_name(map));
    gyre__edition *made = NULL;
    if (gyre__edition_make(&made, map, secret, NULL) != GYRE_OK) {
        return;
    }
    gyre__edition *loaded = NULL;
    gyre_map *again = NULL;
    gyre__text saved = {0};
    gyre__edition_save(&saved, made);
    if (gyre__edition_load(&loaded, &channel, (gyre_bytes){saved.data, saved.len}, NULL) ||
        gyre__edition_map(&again, NULL, loaded, channel.pool, NULL) ||
        gyre_map_locate(again, "7", 1) != gyre_map_locate(map, "7", 1)) {
        abort();
    }
    gyre_map_free(again);
    gyre__edition_free(loaded);
    gyre__edition_free(made);
    gyre__text_free(&saved);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    const gyre__channel channel = channel_for("default");
    gyre__edition *edition = NULL;
    gyre__edition_load(&edition, &channel, (gyre_bytes){data, len}, NULL);
    gyre__edition_free(edition);
    try_items((gyre_bytes){data, len});
    gyre_map *map = NULL;
    if (gyre_map_parse(&map, (const char *)data, len, NULL) == GYRE_OK) {
        round_trip(map);
    }
    gyre_map_free(map);
    return 0;
}
