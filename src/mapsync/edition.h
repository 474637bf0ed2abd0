/* One published version of a map, as the items that carry it.
 *
 *     pointer (signed) --> up to 16 chunks of the packed text
 *                 or   --> up to 16 chunks of targets --> up to 464 chunks of the packed text
 *
 * Every item is a bencoded string, and chunks are immutable items of 580 bytes or fewer, so that
 * any DHT node can hold them and give them back in one frame. The pointer's sequence number is the
 * map's version, and its string is, with numbers big-endian:
 *
 *     "gyre", format (1 byte), SHA-256 of the text (32), length of the text (4),
 *     length of the text packed by zlib (4), targets (20 each)
 *
 * Pieces are numbered: the chunks of text, then the chunks of targets, then the pointer. */
#ifndef GYRE_MAPSYNC_EDITION_H
#define GYRE_MAPSYNC_EDITION_H

#include "base/text.h"

#include <gyre/dht.h>
#include <gyre/gyre.h>

enum {
    GYRE__CHUNK = 580,
    GYRE__POINTER_TARGETS = 16,
    GYRE__MAX_PACKED = 256 << 10,
    GYRE__MAX_UNPACKED = 16 << 20,
    GYRE__MAX_CHUNKS = GYRE__MAX_PACKED / GYRE__CHUNK + 1,
    GYRE__MAX_PIECES = GYRE__MAX_CHUNKS + GYRE__POINTER_TARGETS + 1,
};

/* Where one pool's maps are published. */
typedef struct gyre__channel {
    uint8_t public_key[GYRE_DHT_KEY_SIZE];
    uint8_t salt[GYRE_DHT_MAX_SALT];
    size_t salt_len;
    const char *pool; /* Borrowed. */
} gyre__channel;

gyre__channel gyre__channel_of(const uint8_t public_key[GYRE_DHT_KEY_SIZE], const char *pool);
void gyre__channel_target(uint8_t out[GYRE_DHT_ID_SIZE], const gyre__channel *channel);

typedef struct gyre__edition {
    gyre_dht_item *pointer;
    const uint8_t *digest, *top_targets; /* In the pointer. */
    uint32_t text_len, packed_len;
    uint32_t text_chunks, chunks; /* `chunks` is also the pointer's number as a piece. */
    bool present[GYRE__MAX_PIECES];
    uint8_t targets[GYRE__MAX_CHUNKS * GYRE_DHT_ID_SIZE]; /* Of the chunks of text. */
    uint8_t packed[];
} gyre__edition;

/* Packs and signs a map's placement. Fails with GYRE_ELIMIT if it does not fit. */
int gyre__edition_make(gyre__edition **out, const gyre_map *map,
                       const uint8_t secret[GYRE_DHT_KEY_SIZE], gyre_error *err);

/* Starts from a verified pointer, with no chunks yet. */
int gyre__edition_open(gyre__edition **out, const gyre_dht_item *pointer, gyre_error *err);

/* Accepts NULL. */
void gyre__edition_free(gyre__edition *edition);

/* A chunk's target. That of a chunk of text is known once all chunks of targets are present. */
const uint8_t *gyre__edition_target(const gyre__edition *edition, uint32_t piece);

/* A piece that is present. Its value may lie in `buffer`. */
gyre_dht_item gyre__edition_piece(const gyre__edition *edition, uint32_t piece,
                                  uint8_t buffer[GYRE_DHT_MAX_VALUE]);

/* Takes the value found at a chunk's target. False if it is not a string of the right length. */
bool gyre__edition_fill(gyre__edition *edition, uint32_t piece, gyre_bytes value);

/* Unpacks a whole edition, and checks its length, digest, content, pool and version. `text`, unless
 * it is NULL, gets the cluster file. */
int gyre__edition_map(gyre_map **out, gyre__text *text, const gyre__edition *edition,
                      const char *pool, gyre_error *err);

/* The saved form: "gyre-map-1\n", the version (8 bytes), the signature (64), the length of the
 * pointer's encoded value (2), that value, and the packed text. Loading verifies it afresh. */
void gyre__edition_save(gyre__text *out, const gyre__edition *edition);
int gyre__edition_load(gyre__edition **out, const gyre__channel *channel, gyre_bytes saved,
                       gyre_error *err);

#endif
