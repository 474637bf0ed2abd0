/* XXH3-64 with seed 0, inlined: a call into libxxhash would cost a third of a lookup. */
#ifndef GYRE_HASH_XXH3_H
#define GYRE_HASH_XXH3_H

#include <stdint.h>

#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

/* Up to this length XXH3 needs few registers and no call, so a lookup needs no stack frame. */
enum { GYRE__XXH3_SHORT = 32 };

static inline uint64_t gyre__xxh3(const void *data, size_t len)
{
    return XXH3_64bits(data, len);
}

#endif
