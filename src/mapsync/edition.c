#include "mapsync/edition.h"

#include "cluster/cluster.h"
#include "dht/bencode.h"
#include "dht/item.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <zlib.h>

#define MAGIC "gyre"
#define SAVED_MAGIC "gyre-map-1\n"

enum {
    FORMAT = 1,
    FORMAT_AT = sizeof MAGIC - 1,
    DIGEST_AT = FORMAT_AT + 1,
    LENGTHS_AT = DIGEST_AT + crypto_hash_sha256_BYTES,
    TARGETS_AT = LENGTHS_AT + 8,
    MAX_POINTER = TARGETS_AT + GYRE__POINTER_TARGETS * GYRE_DHT_ID_SIZE,
    SAVED_VERSION_AT = sizeof SAVED_MAGIC - 1,
    SAVED_SIGNATURE_AT = SAVED_VERSION_AT + 8,
    SAVED_LENGTH_AT = SAVED_SIGNATURE_AT + GYRE_DHT_SIGNATURE_SIZE,
    SAVED_POINTER_AT = SAVED_LENGTH_AT + 2,
};

static uint64_t read_number(const uint8_t *bytes, size_t len)
{
    uint64_t number = 0;
    for (size_t i = 0; i < len; i++) {
        number = number << 8 | bytes[i];
    }
    return number;
}

static void write_number(uint8_t *bytes, size_t len, uint64_t number)
{
    for (size_t i = len; i-- > 0; number >>= 8) {
        bytes[i] = (uint8_t)number;
    }
}

gyre__channel gyre__channel_of(const uint8_t public_key[GYRE_DHT_KEY_SIZE], const char *pool)
{
    gyre__channel channel = {.pool = pool};
    memcpy(channel.public_key, public_key, sizeof channel.public_key);
    gyre__writer salt = {channel.salt, 0, sizeof channel.salt, false};
    gyre__write_text(&salt, MAGIC ":");
    gyre__write_text(&salt, pool);
    if (salt.full) {
        uint8_t digest[crypto_hash_sha256_BYTES];
        crypto_hash_sha256(digest, (const uint8_t *)pool, strlen(pool));
        salt.len = 0;
        gyre__write_text(&salt, MAGIC "#");
        gyre__write(&salt, digest, sizeof digest);
    }
    channel.salt_len = salt.len;
    return channel;
}

static gyre_dht_item blank_pointer(const gyre__channel *channel)
{
    gyre_dht_item item = {.is_signed = true, .salt = {channel->salt, channel->salt_len}};
    memcpy(item.public_key, channel->public_key, sizeof item.public_key);
    return item;
}

void gyre__channel_target(uint8_t out[GYRE_DHT_ID_SIZE], const gyre__channel *channel)
{
    const gyre_dht_item item = blank_pointer(channel);
    gyre_dht_target(out, &item);
}

static uint32_t chunks_for(uint32_t len)
{
    return (len + GYRE__CHUNK - 1) / GYRE__CHUNK;
}

static gyre__edition *allocate(uint32_t text_len, uint32_t packed_len)
{
    gyre__edition *edition = calloc(1, sizeof *edition + packed_len);
    if (edition != NULL) {
        const uint32_t count = chunks_for(packed_len);
        edition->text_len = text_len;
        edition->packed_len = packed_len;
        edition->text_chunks = count;
        edition->chunks =
            count + (count > GYRE__POINTER_TARGETS ? chunks_for(count * GYRE_DHT_ID_SIZE) : 0);
    }
    return edition;
}

void gyre__edition_free(gyre__edition *edition)
{
    if (edition != NULL) {
        free(edition->pointer);
        free(edition);
    }
}

/* The first chunk that the pointer itself names. It names all from there on. */
static uint32_t first_top(const gyre__edition *edition)
{
    return edition->chunks > edition->text_chunks ? edition->text_chunks : 0;
}

static size_t top_size(const gyre__edition *edition)
{
    return (edition->chunks - first_top(edition)) * (size_t)GYRE_DHT_ID_SIZE;
}

/* Where a chunk lies, counted from the start of the edition. */
static size_t locate(const gyre__edition *edition, uint32_t piece, size_t *len)
{
    const bool text = piece < edition->text_chunks;
    const size_t at = (text ? piece : piece - edition->text_chunks) * (size_t)GYRE__CHUNK;
    const size_t rest = (text ? edition->packed_len : edition->text_chunks * GYRE_DHT_ID_SIZE) - at;
    *len = rest < GYRE__CHUNK ? rest : GYRE__CHUNK;
    return at + (text ? offsetof(gyre__edition, packed) : offsetof(gyre__edition, targets));
}

const uint8_t *gyre__edition_target(const gyre__edition *edition, uint32_t piece)
{
    return piece >= first_top(edition)
               ? edition->top_targets + (piece - first_top(edition)) * (size_t)GYRE_DHT_ID_SIZE
               : edition->targets + piece * (size_t)GYRE_DHT_ID_SIZE;
}

gyre_dht_item gyre__edition_piece(const gyre__edition *edition, uint32_t piece,
                                  uint8_t buffer[GYRE_DHT_MAX_VALUE])
{
    if (piece == edition->chunks) {
        return *edition->pointer;
    }
    size_t len = 0;
    const uint8_t *chunk = (const uint8_t *)edition + locate(edition, piece, &len);
    gyre_dht_item item = {0};
    gyre_dht_encode_string(&item.value, buffer, chunk, len, NULL);
    return item;
}

bool gyre__edition_fill(gyre__edition *edition, uint32_t piece, gyre_bytes value)
{
    size_t len = 0;
    uint8_t *chunk = (uint8_t *)edition + locate(edition, piece, &len);
    const uint8_t *found = gyre__bencode_fixed(value, len);
    if (found != NULL) {
        memcpy(chunk, found, len);
        edition->present[piece] = true;
    }
    return found != NULL;
}

/* From the packed text, derives every other chunk and the targets for the pointer. */
static void derive_targets(gyre__edition *edition, uint8_t *top)
{
    for (uint32_t piece = 0; piece < edition->chunks; piece++) {
        uint8_t buffer[GYRE_DHT_MAX_VALUE];
        const gyre_dht_item item = gyre__edition_piece(edition, piece, buffer);
        gyre_dht_target(piece >= first_top(edition)
                            ? top + (piece - first_top(edition)) * (size_t)GYRE_DHT_ID_SIZE
                            : edition->targets + piece * (size_t)GYRE_DHT_ID_SIZE,
                        &item);
        edition->present[piece] = true;
    }
}

static int attach(gyre__edition *edition, const gyre_dht_item *pointer, gyre_error *err)
{
    gyre_bytes string;
    edition->pointer = gyre__item_copy(pointer);
    if (edition->pointer == NULL || !gyre_dht_decode_string(&string, edition->pointer->value)) {
        return gyre__no_memory(err);
    }
    edition->digest = (const uint8_t *)string.data + DIGEST_AT;
    edition->top_targets = (const uint8_t *)string.data + TARGETS_AT;
    return GYRE_OK;
}

static int hand_over(gyre__edition **out, gyre__edition *edition, int rc)
{
    *out = rc == GYRE_OK ? edition : NULL;
    if (rc != GYRE_OK) {
        gyre__edition_free(edition);
    }
    return rc;
}

static int pack(gyre__edition **out, const gyre__text *text, gyre_error *err)
{
    uLongf len = GYRE__MAX_PACKED;
    uint8_t *packed = text->failed ? NULL : malloc(len);
    if (packed == NULL) {
        return gyre__no_memory(err);
    }
    const int status =
        text->len > GYRE__MAX_UNPACKED
            ? Z_BUF_ERROR
            : compress2(packed, &len, (const uint8_t *)text->data, text->len, Z_BEST_COMPRESSION);
    *out = status == Z_OK ? allocate((uint32_t)text->len, (uint32_t)len) : NULL;
    if (*out != NULL) {
        memcpy((*out)->packed, packed, len);
    }
    free(packed);
    if (status == Z_BUF_ERROR) {
        return gyre__fail(err, GYRE_ELIMIT,
                          "the map is too large to publish: the limit is %d KiB compressed and %d "
                          "MiB as text; use shorter names, or split the pool",
                          GYRE__MAX_PACKED >> 10, GYRE__MAX_UNPACKED >> 20);
    }
    return *out != NULL ? GYRE_OK : gyre__no_memory(err);
}

static int sign(gyre__edition *edition, const gyre_map *map, const gyre__text *text,
                const uint8_t *secret, gyre_error *err)
{
    uint8_t string[MAX_POINTER] = MAGIC;
    string[FORMAT_AT] = FORMAT;
    crypto_hash_sha256(string + DIGEST_AT, (const uint8_t *)text->data, text->len);
    write_number(string + LENGTHS_AT, 4, edition->text_len);
    write_number(string + LENGTHS_AT + 4, 4, edition->packed_len);
    derive_targets(edition, string + TARGETS_AT);

    uint8_t public_key[GYRE_DHT_KEY_SIZE];
    gyre_dht_public_key(public_key, secret);
    const gyre__channel channel = gyre__channel_of(public_key, gyre_map_name(map));
    gyre_dht_item pointer = blank_pointer(&channel);
    pointer.seq = (int64_t)gyre_map_version(map);
    uint8_t buffer[GYRE_DHT_MAX_VALUE];
    gyre_dht_encode_string(&pointer.value, buffer, string, TARGETS_AT + top_size(edition), NULL);
    const int rc = gyre_dht_sign(&pointer, secret, err);
    return rc != GYRE_OK ? rc : attach(edition, &pointer, err);
}

int gyre__edition_make(gyre__edition **out, const gyre_map *map,
                       const uint8_t secret[GYRE_DHT_KEY_SIZE], gyre_error *err)
{
    *out = NULL;
    if (gyre_map_version(map) == 0 || gyre_map_version(map) > INT64_MAX) {
        return gyre__fail(err, GYRE_EINVAL,
                          "a published map needs a version from 1 to 2^63 - 1; add the line "
                          "\"version: 1\", and raise it with each change");
    }
    gyre__text text = {0};
    gyre__spec_format(&text, gyre_map_spec(map));
    gyre__edition *edition = NULL;
    int rc = pack(&edition, &text, err);
    rc = rc != GYRE_OK ? rc : sign(edition, map, &text, secret, err);
    gyre__text_free(&text);
    return hand_over(out, edition, rc);
}

int gyre__edition_open(gyre__edition **out, const gyre_dht_item *pointer, gyre_error *err)
{
    *out = NULL;
    gyre_bytes string = {0};
    const uint8_t *bytes = gyre_dht_decode_string(&string, pointer->value) ? string.data : NULL;
    if (bytes == NULL || string.len < DIGEST_AT || memcmp(bytes, MAGIC, FORMAT_AT) != 0) {
        return gyre__fail(err, GYRE_EINVAL, "the signed item is not a map's pointer");
    }
    if (bytes[FORMAT_AT] != FORMAT) {
        return gyre__fail(err, GYRE_ENOTSUP,
                          "it has format %d, which this release cannot read; upgrade gyre",
                          bytes[FORMAT_AT]);
    }
    if (string.len <= TARGETS_AT) {
        return gyre__fail(err, GYRE_EINVAL, "its pointer is cut short");
    }
    const uint64_t text_len = read_number(bytes + LENGTHS_AT, 4);
    const uint64_t packed_len = read_number(bytes + LENGTHS_AT + 4, 4);
    if (text_len > GYRE__MAX_UNPACKED || packed_len > GYRE__MAX_PACKED) {
        return gyre__fail(err, GYRE_ELIMIT, "it is past the size limit");
    }
    gyre__edition *edition = allocate((uint32_t)text_len, (uint32_t)packed_len);
    if (edition == NULL) {
        return gyre__no_memory(err);
    }
    return hand_over(out, edition,
                     string.len == TARGETS_AT + top_size(edition)
                         ? attach(edition, pointer, err)
                         : gyre__fail(err, GYRE_EINVAL, "its pointer lists the wrong chunk count"));
}

static int unpack(char *text, const gyre__edition *edition, gyre_error *err)
{
    uLongf len = edition->text_len;
    const int status = uncompress((uint8_t *)text, &len, edition->packed, edition->packed_len);
    if (status == Z_MEM_ERROR) {
        return gyre__no_memory(err);
    }
    if (status != Z_OK || len != edition->text_len) {
        return gyre__fail(err, GYRE_EINVAL, "it does not unpack to the stated size");
    }
    uint8_t digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(digest, (const uint8_t *)text, len);
    return memcmp(digest, edition->digest, sizeof digest) == 0
               ? GYRE_OK
               : gyre__fail(err, GYRE_EINVAL, "its digest is wrong");
}

int gyre__edition_map(gyre_map **out, gyre__text *text, const gyre__edition *edition,
                      const char *pool, gyre_error *err)
{
    *out = NULL;
    char *unpacked = calloc(1, edition->text_len + 1);
    int rc = unpacked != NULL ? unpack(unpacked, edition, err) : gyre__no_memory(err);
    rc = rc != GYRE_OK ? rc : gyre_map_parse(out, unpacked, edition->text_len, err);
    if (rc == GYRE_OK && (strcmp(gyre_map_name(*out), pool) != 0 ||
                          gyre_map_version(*out) != (uint64_t)edition->pointer->seq)) {
        rc = gyre__fail(err, GYRE_EINVAL, "it holds version %" PRIu64 " of pool \"%s\" instead",
                        gyre_map_version(*out), gyre_map_name(*out));
        gyre_map_free(*out);
        *out = NULL;
    }
    if (rc == GYRE_OK && text != NULL) {
        gyre__text_add(text, unpacked, edition->text_len);
    }
    free(unpacked);
    return rc;
}

void gyre__edition_save(gyre__text *out, const gyre__edition *edition)
{
    const gyre_dht_item *pointer = edition->pointer;
    uint8_t head[SAVED_POINTER_AT] = SAVED_MAGIC;
    write_number(head + SAVED_VERSION_AT, 8, (uint64_t)pointer->seq);
    memcpy(head + SAVED_SIGNATURE_AT, pointer->signature, sizeof pointer->signature);
    write_number(head + SAVED_LENGTH_AT, 2, pointer->value.len);
    gyre__text_add(out, head, sizeof head);
    gyre__text_add(out, pointer->value.data, pointer->value.len);
    gyre__text_add(out, edition->packed, edition->packed_len);
}

int gyre__edition_load(gyre__edition **out, const gyre__channel *channel, gyre_bytes saved,
                       gyre_error *err)
{
    *out = NULL;
    const uint8_t *bytes = saved.data;
    if (saved.len < SAVED_POINTER_AT || memcmp(bytes, SAVED_MAGIC, SAVED_VERSION_AT) != 0 ||
        read_number(bytes + SAVED_LENGTH_AT, 2) > saved.len - SAVED_POINTER_AT) {
        return gyre__fail(err, GYRE_EINVAL, "it is cut short, or not a saved map of format 1");
    }
    gyre_dht_item pointer = blank_pointer(channel);
    pointer.seq = (int64_t)read_number(bytes + SAVED_VERSION_AT, 8);
    memcpy(pointer.signature, bytes + SAVED_SIGNATURE_AT, sizeof pointer.signature);
    pointer.value = (gyre_bytes){bytes + SAVED_POINTER_AT, read_number(bytes + SAVED_LENGTH_AT, 2)};
    gyre__edition *edition = NULL;
    int rc = gyre_dht_verify(&pointer, err);
    rc = rc != GYRE_OK ? rc : gyre__edition_open(&edition, &pointer, err);
    if (rc != GYRE_OK) {
        return rc;
    }
    const size_t packed_at = SAVED_POINTER_AT + pointer.value.len;
    uint8_t top[GYRE__POINTER_TARGETS * GYRE_DHT_ID_SIZE];
    bool sound = saved.len - packed_at == edition->packed_len;
    if (sound) {
        memcpy(edition->packed, bytes + packed_at, edition->packed_len);
        derive_targets(edition, top);
        sound = memcmp(top, edition->top_targets, top_size(edition)) == 0;
    }
    return hand_over(out, edition,
                     sound ? GYRE_OK : gyre__fail(err, GYRE_EINVAL, "its content is damaged"));
}
