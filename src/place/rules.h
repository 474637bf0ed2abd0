/* Every algorithm and profile is one row of rules over five engines. */
#ifndef GYRE_PLACE_RULES_H
#define GYRE_PLACE_RULES_H

#include "place/spec.h"

/* What a node's points are derived from, and how; see labels.c and points.c. */
typedef enum gyre__label {
    GYRE__LABEL_NAME,
    GYRE__LABEL_TWEMPROXY,
    GYRE__LABEL_LIBMEMCACHED,
    GYRE__LABEL_LIBMEMCACHED_SPY,
    GYRE__LABEL_SPYMEMCACHED,
    GYRE__LABEL_NGINX,
} gyre__label;

typedef enum gyre__points {
    GYRE__POINTS_NONE,
    GYRE__POINTS_HASHED, /* `count` for each unit of weight, each the key hash of a label. */
    GYRE__POINTS_MD5_FIXED,
    GYRE__POINTS_MD5_FLOAT,
    GYRE__POINTS_MD5_EXACT,
    GYRE__POINTS_CRC_CHAIN,
    GYRE__POINTS_TOKENS,
} gyre__points;

/* The order of nodes in a cycle, and of their claims to a shared point. */
typedef enum gyre__order {
    GYRE__AS_LISTED,
    GYRE__LAST_FIRST,
    GYRE__BY_NAME,
    GYRE__SHORT_LABEL_FIRST,
} gyre__order;

enum {
    GYRE__NATIVE = 1 << 0,     /* Follows no other program. */
    GYRE__FIXED_HASH = 1 << 1, /* `hash` has one possible value. */
    GYRE__STRICT = 1 << 2,     /* A key that falls on a point belongs to the next one. */
    GYRE__UNWEIGHTED = 1 << 3,
    GYRE__DROPS_DOWN = 1 << 4, /* A down node counts as not listed. */
    GYRE__EMPTY_IS_ZERO = 1 << 5,
    GYRE__ZERO_IS_ONE = 1 << 6, /* Of weights. */
    GYRE__NO_ZONES = 1 << 7,    /* Replicas ignore zones. */
    GYRE__PER_DC = 1 << 8,      /* Replicas are counted in each data centre. */
    GYRE__LOW_31_BITS = 1 << 9, /* Of the hash. */
    GYRE__ABSOLUTE = 1 << 10,   /* The hash is signed, and its sign is dropped. */
    GYRE__GUAVA = 1 << 11,
    GYRE__CRC_RETRIES = 1 << 12, /* nginx's way round a down node. */
    GYRE__REDIS_SLOTS = 1 << 13,
    GYRE__NO_FIXED_OWNER = 1 << 14,
};

typedef struct gyre__rule {
    const char *algorithm;
    const char *distribution; /* An algorithm's first row is its default. */
    const char *hash;         /* The default. */
    const struct gyre__engine *engine;
    uint32_t flags;
    gyre__order order;
    gyre__label label;
    gyre__points points;
    uint32_t count;
} gyre__rule;

int gyre__rule_find(const gyre__rule **out, const gyre_spec *spec, gyre_error *err);

#endif
