/* From a spec to a map, and what a map can say about itself. */
#include "place/map.h"

#include <stdlib.h>
#include <string.h>

static bool hash_fits(const gyre_map *map)
{
    const gyre__hash *hash = map->hash;
    if (gyre__has(map, GYRE__FIXED_HASH)) {
        return strcmp(hash->name, map->rule->hash) == 0;
    }
    if (map->rule->engine == &gyre__jump_engine) {
        return hash->number != NULL;
    }
    if (!gyre__has(map, GYRE__NATIVE)) {
        return hash->narrow != NULL && hash->number == NULL;
    }
    return map->rule->engine == &gyre__cycle_engine ? hash->bits != 64 || hash->number != NULL
                                                    : hash->bits != 64;
}

static int read_hash(gyre_map *map, gyre_error *err)
{
    const gyre__rule *rule = map->rule;
    const gyre__setting *hash = &map->spec->at[GYRE__HASH];
    const int rc =
        gyre__hash_find(&map->hash, hash->text != NULL ? hash->text : rule->hash, hash->line, err);
    if (rc != GYRE_OK || hash_fits(map)) {
        return rc;
    }
    return gyre__fail_at(
        err, GYRE_EINVAL, hash->line, "%s%s%s does not work with hash %s; leave hash out to use %s",
        rule->algorithm, rule->distribution != NULL ? " with distribution " : "",
        rule->distribution != NULL ? rule->distribution : "", map->hash->name, rule->hash);
}

static int read_tag(gyre_map *map, gyre_error *err)
{
    const gyre__setting *tag = &map->spec->at[GYRE__HASH_TAG];
    const char *text = tag->text;
    if (text == NULL) {
        text = gyre__has(map, GYRE__REDIS_SLOTS) ? "{}" : "";
    }
    if (strlen(text) == 2) {
        memcpy(map->tag, text, 2);
    } else if (text[0] != '\0') {
        return gyre__fail_at(
            err, GYRE_EINVAL, tag->line,
            "hash_tag is \"%s\"; use two bytes, an opener and a closer, such as \"{}\"", text);
    }
    return GYRE_OK;
}

typedef int step(gyre_map *map, gyre_error *err);

/* Frees the map if a step fails. */
static int run_steps(gyre_map **map, step *const *steps, size_t count, gyre_error *err)
{
    for (size_t i = 0; i < count; i++) {
        const int rc = steps[i](*map, err);
        if (rc != GYRE_OK) {
            gyre_map_free(*map);
            *map = NULL;
            return rc;
        }
    }
    return GYRE_OK;
}

int gyre__map_prepare(gyre_map **out, const gyre_spec *spec, gyre_error *err)
{
    static step *const steps[] = {read_hash, read_tag, gyre__nodes_read, gyre__nodes_order,
                                  gyre__zones_read};
    gyre_map map = {.locate = gyre__locate_any, .cpu = gyre__cpu_level()};
    *out = NULL;
    int rc = gyre__rule_find(&map.rule, spec, err);
    if (rc == GYRE_OK) {
        rc = gyre_spec_copy(&map.spec, spec, err);
    }
    if (rc != GYRE_OK) {
        return rc;
    }
    *out = malloc(sizeof map);
    if (*out == NULL) {
        gyre_spec_free(map.spec);
        return gyre__no_memory(err);
    }
    **out = map;
    return run_steps(out, steps, GYRE__COUNT(steps), err);
}

int gyre_map_new(gyre_map **out, const gyre_spec *spec, gyre_error *err)
{
    const int rc = gyre__map_prepare(out, spec, err);
    if (rc != GYRE_OK) {
        return rc;
    }
    step *const steps[] = {(*out)->rule->engine->build, gyre__zones_count, gyre__warnings_collect};
    return run_steps(out, steps, GYRE__COUNT(steps), err);
}

void gyre_map_free(gyre_map *map)
{
    if (map == NULL) {
        return;
    }
    for (size_t i = 0; i < GYRE__MAX_WARNINGS; i++) {
        free(map->warnings[i]);
    }
    gyre__ring_free(&map->ring);
    free(map->table.owners);
    free(map->cycle.ends);
    free(map->rendezvous);
    free(map->nodes);
    free(map->by_name);
    free(map->order);
    free(map->dcs);
    free(map->bucket_names);
    gyre_spec_free(map->spec);
    free(map);
}

const gyre_spec *gyre_map_spec(const gyre_map *map)
{
    return map->spec;
}

const char *gyre_map_name(const gyre_map *map)
{
    const char *name = map->spec->at[GYRE__POOL_NAME].text;
    return name != NULL ? name : "default";
}

uint64_t gyre_map_version(const gyre_map *map)
{
    return gyre__setting_number(&map->spec->at[GYRE__VERSION], 0);
}

const char *gyre_map_algorithm(const gyre_map *map)
{
    return map->rule->algorithm;
}

const char *gyre_map_distribution(const gyre_map *map)
{
    return map->rule->distribution;
}

uint32_t gyre_map_replicas(const gyre_map *map)
{
    return map->replicas;
}

size_t gyre_map_memory(const gyre_map *map)
{
    return map->memory + map->order_count * sizeof *map->order;
}

const char *gyre_map_warning(const gyre_map *map, size_t index)
{
    return index < GYRE__MAX_WARNINGS ? map->warnings[index] : NULL;
}

uint32_t gyre_map_node_count(const gyre_map *map)
{
    return map->count;
}

uint32_t gyre_map_find_node(const gyre_map *map, const char *name)
{
    uint32_t low = 0;
    uint32_t high = map->nodes != NULL ? map->count : 0;
    while (low < high) {
        const uint32_t middle = (low + high) / 2;
        const int order = strcmp(name, map->nodes[map->by_name[middle]].name);
        if (order == 0) {
            return map->by_name[middle];
        }
        if (order < 0) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return GYRE_NO_NODE;
}

static const gyre__node *node_at(const gyre_map *map, uint32_t node)
{
    static const gyre__node missing = {0};
    return map->nodes != NULL && node < map->count ? &map->nodes[node] : &missing;
}

const char *gyre_map_node_name(const gyre_map *map, uint32_t node)
{
    return node_at(map, node)->name;
}

const char *gyre_map_node_address(const gyre_map *map, uint32_t node)
{
    return gyre__node_text(map, node, GYRE__ADDRESS);
}

const char *gyre_map_node_zone(const gyre_map *map, uint32_t node)
{
    return gyre__node_text(map, node, GYRE__ZONE);
}

uint32_t gyre_map_node_weight(const gyre_map *map, uint32_t node)
{
    return node_at(map, node)->weight;
}

bool gyre_map_node_down(const gyre_map *map, uint32_t node)
{
    return node_at(map, node)->down;
}

double gyre_map_node_fair_share(const gyre_map *map, uint32_t node)
{
    const gyre__node *found = node_at(map, node);
    return found->down ? 0 : found->weight / (double)map->up_weight;
}
