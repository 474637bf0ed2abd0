#include "build.h"

#include "../check.h"

#include <inttypes.h>
#include <stdio.h>

static gyre_error err;

static void succeed(int rc)
{
    if (rc != GYRE_OK) {
        fail_msg("%s", err.message);
    }
}

void add_numbered(gyre_spec *spec, uint32_t number)
{
    char name[16];
    snprintf(name, sizeof name, "n%u", number);
    succeed(gyre_spec_add_node(spec, name, NULL, &err));
}

gyre_spec *spec_of(const char *algorithm, uint32_t nodes)
{
    gyre_spec *spec = NULL;
    succeed(gyre_spec_new(&spec, &err));
    succeed(gyre_spec_set(spec, "algorithm", algorithm, &err));
    for (uint32_t i = 0; i < nodes; i++) {
        add_numbered(spec, i);
    }
    return spec;
}

void set_number(gyre_spec *spec, uint32_t node, const char *key, uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    succeed(node == GYRE_NO_NODE ? gyre_spec_set(spec, key, text, &err)
                                 : gyre_spec_set_node(spec, node, key, text, &err));
}

gyre_map *map_of(gyre_spec *spec)
{
    gyre_map *map = NULL;
    succeed(gyre_spec_rebalance(spec, &err));
    succeed(gyre_map_new(&map, spec, &err));
    return map;
}

gyre_diff *diff_of(const gyre_map *before, const gyre_map *after)
{
    gyre_diff *diff = NULL;
    succeed(gyre_diff_new(&diff, before, after, &err));
    return diff;
}
