/* Lookups and builds through the shared library, beside libmemcached and a binary-search ring.
 * Prints "nodes<TAB>what<TAB>value" lines for place.py. Each time is the best of several rounds,
 * in which the contenders take turns. */
#include "base/error.h"
#include "base/random.h"
#include "hash/xxh3.h"

#include <gyre/gyre.h>

#include <libmemcached/memcached.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { KEYS = 1000000, ROUNDS = 7, POINTS = 256, BATCH = 1024, LIBMEMCACHED_MOST = 100 };

typedef struct point {
    uint32_t position, node;
} point;

typedef struct field {
    uint32_t count;
    gyre_spec *ring_spec, *ketama_spec;
    gyre_map *ring, *table, *ketama, *ketama_avx2;
    memcached_server_st *servers;
    memcached_st *peer;
    point *points, *sorted;
} field;

static gyre_bytes keys[KEYS];
static uint32_t owners[KEYS];

static void require(bool ok, const char *what)
{
    if (!ok) {
        fprintf(stderr, "bench_place: failed: %s\n", what);
        exit(1);
    }
}

static double nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void make_keys(void)
{
    static char text[KEYS * 24];
    char *at = text;
    uint64_t seed = 1;
    for (size_t i = 0; i < KEYS; i++) {
        keys[i] = (gyre_bytes){at, 16 + gyre__random_below(&seed, 9)};
        while (at < (const char *)keys[i].data + keys[i].len) {
            *at++ = (char)('a' + gyre__random_below(&seed, 26));
        }
    }
}

static void one_by_one(const gyre_map *map)
{
    for (size_t i = 0; i < KEYS; i++) {
        owners[i] = gyre_map_locate(map, keys[i].data, keys[i].len);
    }
}

static void in_batches(const gyre_map *map)
{
    for (size_t i = 0; i < KEYS; i += BATCH) {
        gyre_map_locate_many(map, keys + i, KEYS - i < BATCH ? KEYS - i : BATCH, owners + i);
    }
}

static void bare_xxh3(field *f)
{
    (void)f;
    for (size_t i = 0; i < KEYS; i++) {
        owners[i] = (uint32_t)gyre__xxh3(keys[i].data, keys[i].len);
    }
}

static void binary_search(field *f)
{
    const uint32_t count = f->count * POINTS;
    for (size_t i = 0; i < KEYS; i++) {
        const uint32_t hash = (uint32_t)(gyre__xxh3(keys[i].data, keys[i].len) >> 32);
        uint32_t low = 0;
        for (uint32_t high = count; low < high;) {
            const uint32_t middle = (low + high) / 2;
            if (f->sorted[middle].position <= hash) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        owners[i] = f->sorted[low < count ? low : 0].node;
    }
}

static void libmemcached(field *f)
{
    for (size_t i = 0; i < KEYS; i++) {
        owners[i] = memcached_generate_hash(f->peer, keys[i].data, keys[i].len);
    }
}

static int by_position(const void *a, const void *b)
{
    const uint32_t left = ((const point *)a)->position;
    const uint32_t right = ((const point *)b)->position;
    return (left > right) - (left < right);
}

static void sort_points(field *f)
{
    memcpy(f->sorted, f->points, (size_t)f->count * POINTS * sizeof(point));
    qsort(f->sorted, (size_t)f->count * POINTS, sizeof(point), by_position);
}

static void rebuild(gyre_map **map, const gyre_spec *spec)
{
    gyre_map_free(*map);
    require(gyre_map_new(map, spec, NULL) == GYRE_OK, "building a map");
}

/* All servers in one call, which builds the ring once. */
static void build_libmemcached(field *f)
{
    memcached_free(f->peer);
    f->peer = memcached_create(NULL);
    memcached_behavior_set(f->peer, MEMCACHED_BEHAVIOR_KETAMA_WEIGHTED, 1);
    require(memcached_server_push(f->peer, f->servers) == MEMCACHED_SUCCESS, "adding servers");
}

/* clang-format off */
static void ring(field *f) { one_by_one(f->ring); }
static void ring_batch(field *f) { in_batches(f->ring); }
static void table(field *f) { one_by_one(f->table); }
static void ketama(field *f) { one_by_one(f->ketama); }
static void ketama_batch(field *f) { in_batches(f->ketama); }
static void ketama_avx2(field *f) { in_batches(f->ketama_avx2); }
static void build_ring(field *f) { rebuild(&f->ring, f->ring_spec); }
static void build_ketama(field *f) { rebuild(&f->ketama, f->ketama_spec); }
/* clang-format on */

static const struct {
    const char *name;
    void (*run)(field *f);
    uint32_t operations;
    bool needs_peer;
} contenders[] = {
    {"qsort", sort_points, 1, false},
    {"build ring", build_ring, 1, false},
    {"build libmemcached", build_libmemcached, 1, true},
    {"build ketama", build_ketama, 1, true},
    {"bare XXH3", bare_xxh3, KEYS, false},
    {"binary search", binary_search, KEYS, false},
    {"ring", ring, KEYS, false},
    {"ring, batch", ring_batch, KEYS, false},
    {"table", table, KEYS, false},
    {"libmemcached", libmemcached, KEYS, true},
    {"ketama", ketama, KEYS, false},
    {"ketama, batch", ketama_batch, KEYS, false},
    {"ketama, batch, AVX2", ketama_avx2, KEYS, false},
};

static void set_up(field *f)
{
    f->points = calloc((size_t)f->count * POINTS, sizeof(point));
    f->sorted = calloc((size_t)f->count * POINTS, sizeof(point));
    require(f->points != NULL && f->sorted != NULL && gyre_spec_new(&f->ring_spec, NULL) == GYRE_OK,
            "allocating");
    for (uint32_t node = 0; node < f->count; node++) {
        char text[64];
        snprintf(text, sizeof text, "10.0.%u.%u", node / 250, node % 250 + 1);
        memcached_return_t ignored;
        if (f->count <= LIBMEMCACHED_MOST) {
            f->servers = memcached_server_list_append(f->servers, text, 11211, &ignored);
        }
        char *end = stpcpy(strchr(text, '\0'), ":11211");
        gyre_spec_add_node(f->ring_spec, NULL, text, NULL);
        for (uint32_t i = 0; i < POINTS; i++) {
            sprintf(end, "-%u", i);
            f->points[node * POINTS + i] =
                (point){(uint32_t)(gyre__xxh3(text, strlen(text)) >> 32), node};
        }
    }
    gyre_spec_copy(&f->ketama_spec, f->ring_spec, NULL);
    gyre_spec_set(f->ketama_spec, "algorithm", "table", NULL);
    gyre_spec_rebalance(f->ketama_spec, NULL);
    rebuild(&f->table, f->ketama_spec);
    gyre_spec_free(f->ketama_spec);
    gyre_spec_copy(&f->ketama_spec, f->ring_spec, NULL);
    gyre_spec_set(f->ketama_spec, "algorithm", "libmemcached", NULL);
    gyre_spec_set(f->ketama_spec, "distribution", "ketama_weighted", NULL);
    setenv("GYRE_CPU", "avx2", 1);
    rebuild(&f->ketama_avx2, f->ketama_spec);
    unsetenv("GYRE_CPU");
    build_ketama(f);
}

static void require_same_answers(field *f, void (*peer)(field *), void (*own)(field *))
{
    static uint32_t expected[KEYS];
    peer(f);
    memcpy(expected, owners, sizeof owners);
    own(f);
    size_t different = 0;
    for (size_t i = 0; i < KEYS; i++) {
        different += expected[i] != owners[i];
    }
    /* The baseline ring gives a shared point to either node. */
    require(different <= (peer == binary_search ? KEYS / 1000 : 0), "giving the peer's answers");
}

static void measure(uint32_t count)
{
    field f = {.count = count};
    double best[GYRE__COUNT(contenders)] = {0};
    set_up(&f);
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < GYRE__COUNT(contenders); i++) {
            const int repeats = contenders[i].operations == 1 && count <= 1000 ? 3 : 1;
            for (int r = 0; r < repeats && (f.servers != NULL || !contenders[i].needs_peer); r++) {
                const double start = nanoseconds();
                contenders[i].run(&f);
                const double each = (nanoseconds() - start) / contenders[i].operations;
                best[i] = best[i] == 0 || each < best[i] ? each : best[i];
            }
        }
    }
    require_same_answers(&f, binary_search, ring_batch);
    if (f.servers != NULL) {
        require_same_answers(&f, libmemcached, ketama);
        require_same_answers(&f, libmemcached, ketama_batch);
        require_same_answers(&f, libmemcached, ketama_avx2);
    }
    for (size_t i = 0; i < GYRE__COUNT(contenders); i++) {
        printf("%u\t%s\t%f\n", count, contenders[i].name, best[i]);
    }
    printf("%u\tbytes a point\t%f\n", count, (double)gyre_map_memory(f.ring) / count / POINTS);
    gyre_map *const maps[] = {f.ring, f.table, f.ketama, f.ketama_avx2};
    for (size_t i = 0; i < GYRE__COUNT(maps); i++) {
        gyre_map_free(maps[i]);
    }
    gyre_spec_free(f.ring_spec);
    gyre_spec_free(f.ketama_spec);
    memcached_server_list_free(f.servers);
    memcached_free(f.peer);
    free(f.points);
    free(f.sorted);
}

int main(int argc, char **argv)
{
    make_keys();
    for (int i = 1; i < argc; i++) {
        measure((uint32_t)strtoul(argv[i], NULL, 10));
    }
    return 0;
}
