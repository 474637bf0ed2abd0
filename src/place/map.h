/* The inside of a map, shared by the engines that build and search it. */
#ifndef GYRE_PLACE_MAP_H
#define GYRE_PLACE_MAP_H

#include "base/error.h"
#include "hash/cpu.h"
#include "hash/hash.h"
#include "place/ring.h"
#include "place/rules.h"

enum { GYRE__NOBODY = UINT16_MAX, GYRE__MAX_WARNINGS = 16 };

__extension__ typedef unsigned __int128 gyre__u128;

typedef struct gyre__node {
    const char *name;
    uint32_t weight;
    uint16_t zone; /* Equal for nodes of one zone, and below the node count. */
    uint16_t dc;   /* Index into the map's `dcs`, or GYRE__NOBODY. */
    bool down;
    bool holds; /* It is up and owns something, so lookups may choose it. */
} gyre__node;

/* Replicas are chosen within each of these. Most maps have one, which holds every node. */
typedef struct gyre__dc {
    uint32_t replicas;
    uint32_t holders;
    uint32_t zones;
} gyre__dc;

typedef struct gyre__table {
    uint16_t *owners;
    uint32_t bits;
} gyre__table;

/* Entry i of `order` owns the remainders below ends[i]. `ends` is NULL if each owns one. */
typedef struct gyre__cycle {
    uint64_t *ends;
    uint64_t length;
} gyre__cycle;

struct gyre_map {
    uint32_t (*locate)(const gyre_map *map, const void *key, size_t len);
    gyre__ring ring;
    gyre__table table;
    gyre__cycle cycle;
    struct gyre__rendezvous *rendezvous;
    size_t memory;

    const gyre__rule *rule;
    const gyre__hash *hash;
    gyre__cpu cpu;
    char tag[2]; /* Zeros if there is none. */

    gyre__node *nodes; /* NULL if there are more buckets than a map can have nodes. */
    uint32_t count;
    uint16_t *by_name;
    uint16_t *order; /* The nodes that the rule counts, in its order. */
    uint32_t order_count;
    bool any_down;
    uint64_t up_weight, holding_weight;
    gyre__dc *dcs;
    uint32_t dc_count, replicas;

    gyre_spec *spec;
    char *bucket_names;
    char *warnings[GYRE__MAX_WARNINGS];
};

/* A key's nodes in order of preference. A filter that has refused a node must go on refusing it. */
typedef struct gyre__walk {
    const gyre_map *map;
    gyre_bytes key; /* After the hash tag. */
    uint32_t start, step;
    bool (*accept)(const void *context, uint32_t node);
    const void *context;
} gyre__walk;

typedef struct gyre__engine {
    /* Also sets each node's `holds`, and the map's `locate` if it has a shorter way. */
    int (*build)(gyre_map *map, gyre_error *err);
    /* Takes the key after the hash tag. May give a node that is down. */
    uint32_t (*owner)(const gyre_map *map, gyre_bytes key);
    /* The next holder that the walk accepts, or GYRE_NO_NODE. */
    uint32_t (*next)(gyre__walk *walk);
    /* For gyre__probe_next(): the owner of an evenly spread number. */
    uint32_t (*probe)(const gyre_map *map, uint64_t number);
    /* If keys lie in arcs: the owner of `first`, and the last position of its arc. */
    uint32_t (*arc)(const gyre_map *map, const gyre__position *first, gyre__position *last);
} gyre__engine;

extern const gyre__engine gyre__ring_engine, gyre__table_engine, gyre__cycle_engine,
    gyre__jump_engine, gyre__rendezvous_engine;

static inline bool gyre__has(const gyre_map *map, uint32_t flag)
{
    return (map->rule->flags & flag) != 0;
}

static inline gyre_bytes gyre__tagged(const gyre_map *map, gyre_bytes key)
{
    return map->tag[0] != '\0' ? gyre__hash_tag(key, map->tag[0], map->tag[1]) : key;
}

static inline gyre__position gyre__key_position(const gyre_map *map, gyre_bytes key)
{
    return key.len == 0 && gyre__has(map, GYRE__EMPTY_IS_ZERO)
               ? (gyre__position){{0}}
               : gyre__hash_position(map->hash, key);
}

/* True if nothing stands between a key and XXH3, or between its owner and the answer. */
static inline bool gyre__is_bare_xxh3(const gyre_map *map)
{
    return gyre__has(map, GYRE__NATIVE) && map->hash->number != NULL && map->tag[0] == '\0';
}

/* The weight that the rule gives a node. */
static inline uint32_t gyre__weight(const gyre_map *map, uint32_t node)
{
    return gyre__has(map, GYRE__UNWEIGHTED) ? 1 : map->nodes[node].weight;
}

/* NULL for a bucket, which has no entry in the spec. */
static inline const char *gyre__node_text(const gyre_map *map, uint32_t node, size_t key)
{
    return node < map->spec->count ? map->spec->nodes[node].at[key].text : NULL;
}

static inline uint32_t gyre__node_line(const gyre_map *map, uint32_t node)
{
    return node < map->spec->count ? map->spec->nodes[node].line : 0;
}

/* A map with its settings and nodes read and checked, but no engine built. */
int gyre__map_prepare(gyre_map **out, const gyre_spec *spec, gyre_error *err);

/* nodes.c: the steps of preparing that concern nodes. */
int gyre__nodes_read(gyre_map *map, gyre_error *err);
int gyre__nodes_order(gyre_map *map, gyre_error *err);

/* zones.c: the first before the engine is built, the second after. */
int gyre__zones_read(gyre_map *map, gyre_error *err);
int gyre__zones_count(gyre_map *map, gyre_error *err);

/* warnings.c */
int gyre__warnings_collect(gyre_map *map, gyre_error *err);

/* lookup.c */
uint32_t gyre__locate_any(const gyre_map *map, const void *key, size_t len);
uint32_t gyre__probe_next(gyre__walk *walk);

/* cycle.c: the owner after `attempt` of nginx's retries. */
uint32_t gyre__cycle_retry(const gyre_map *map, gyre_bytes key, uint32_t attempt);
/* The greatest common divisor. */
uint64_t gyre__gcd(uint64_t a, uint64_t b);

#endif
