/* Kademlia ids of up to 256 bits, and their XOR distance (Maymounkov and Mazieres, 2002).
 *
 * An id is held left-aligned and padded with zeros. Padding adds nothing to a distance, so
 * comparisons need not know the width. */
#ifndef GYRE_DHT_KAD_ID_H
#define GYRE_DHT_KAD_ID_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { GYRE__ID_WORDS = 4, GYRE__ID_BITS = 64 * GYRE__ID_WORDS, GYRE__K = 8 };

typedef struct gyre__id {
    uint64_t word[GYRE__ID_WORDS]; /* The most significant first. */
} gyre__id;

static inline gyre__id gyre__id_read(const void *bytes, size_t size)
{
    gyre__id id = {{0}};
    memcpy(id.word, bytes, size);
    for (int i = 0; i < GYRE__ID_WORDS; i++) {
        id.word[i] = be64toh(id.word[i]);
    }
    return id;
}

static inline void gyre__id_write(void *bytes, size_t size, const gyre__id *id)
{
    uint64_t words[GYRE__ID_WORDS];
    for (int i = 0; i < GYRE__ID_WORDS; i++) {
        words[i] = htobe64(id->word[i]);
    }
    memcpy(bytes, words, size);
}

static inline bool gyre__id_equal(const gyre__id *a, const gyre__id *b)
{
    return a->word[0] == b->word[0] && memcmp(a, b, sizeof *a) == 0;
}

/* Whether `a` is strictly closer to `target` than `b` is. */
static inline bool gyre__id_closer(const gyre__id *target, const gyre__id *a, const gyre__id *b)
{
    for (int i = 0; i < GYRE__ID_WORDS; i++) {
        if (a->word[i] != b->word[i]) {
            return (a->word[i] ^ target->word[i]) < (b->word[i] ^ target->word[i]);
        }
    }
    return false;
}

/* How many leading bits they share. */
static inline uint32_t gyre__id_shared(const gyre__id *a, const gyre__id *b)
{
    for (uint32_t i = 0; i < GYRE__ID_WORDS; i++) {
        if (a->word[i] != b->word[i]) {
            return 64 * i + (uint32_t)__builtin_clzll(a->word[i] ^ b->word[i]);
        }
    }
    return GYRE__ID_BITS;
}

/* Changes the leading bits of `id` so that it shares exactly `shared` of them with `other`. */
static inline void gyre__id_share(gyre__id *id, const gyre__id *other, uint32_t shared)
{
    const uint32_t last = shared / 64;
    const uint64_t bit = (uint64_t)1 << (63 - shared % 64);
    memcpy(id->word, other->word, last * sizeof *id->word);
    id->word[last] = ((other->word[last] ^ bit) & ~(bit - 1)) | (id->word[last] & (bit - 1));
}

#endif
