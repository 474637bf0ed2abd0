#include "proxy/plan.h"

#include <stdlib.h>

int gyre__plan_blame(const gyre__pool_plan *plan, const char *key, int code, gyre_error *err)
{
    const gyre__yaml *const node =
        gyre__yaml_get(gyre__yaml_get(&plan->cluster->root, "proxy"), key);
    if (err != NULL) {
        err->line = node != NULL ? node->line : 0;
    }
    gyre__in_file(err, code, plan->cluster->path);
    return code;
}

static int read_plan(gyre__pool_plan *plan, const gyre__cluster *cluster, gyre_error *err)
{
    const char *const name = gyre_spec_get(cluster->spec, "name");
    plan->cluster = cluster;
    plan->name = name != NULL ? name : "default";
    plan->follows = gyre__yaml_get(&cluster->root, "follow") != NULL;
    int rc = gyre__settings_read(&plan->settings, gyre__yaml_get(&cluster->root, "proxy"), err);
    if (rc != GYRE_OK) {
        return gyre__in_file(err, rc, cluster->path);
    }
    if (plan->follows && gyre_spec_node_count(cluster->spec) == 0) {
        return GYRE_OK;
    }
    gyre_map *map;
    rc = gyre__cluster_map(&map, cluster, err);
    if (rc != GYRE_OK) {
        return rc;
    }
    /* Keys that are placed at random have no owner to move from. */
    const char *const distribution = gyre_map_distribution(map);
    plan->settings.warm &= distribution == NULL || strcmp(distribution, "random") != 0;
    rc = gyre__held_map_new(&plan->map, map, err);
    return rc == GYRE_OK ? rc : gyre__in_file(err, rc, cluster->path);
}

static int check_pair(const gyre__pool_plan *plan, const gyre__pool_plan *other, gyre_error *err)
{
    const char *const listen = plan->settings.listen;
    if (plan > other && strcmp(plan->name, other->name) == 0) {
        return gyre__fail(err, GYRE_EINVAL,
                          "%s: the pool in %s is named \"%s\" too; give each its own `name`",
                          plan->cluster->path, other->cluster->path, plan->name);
    }
    if ((plan > other && strcmp(listen, other->settings.listen) == 0) ||
        strcmp(listen, other->settings.admin) == 0) {
        const int rc =
            gyre__fail(err, GYRE_EINVAL, "pool \"%s\" uses %s already; choose another `listen`",
                       other->name, listen);
        return gyre__plan_blame(plan, "listen", rc, err);
    }
    return GYRE_OK;
}

int gyre__plans_read(gyre__pool_plan **out, const gyre__cluster *clusters, size_t count,
                     gyre_error *err)
{
    gyre__pool_plan *const plans = *out = calloc(count + 1, sizeof *plans);
    if (plans == NULL) {
        return gyre__no_memory(err);
    }
    int rc = GYRE_OK;
    for (size_t i = 0; rc == GYRE_OK && i < count; i++) {
        rc = read_plan(&plans[i], &clusters[i], err);
    }
    for (size_t i = 0; rc == GYRE_OK && i < count * count; i++) {
        rc = check_pair(&plans[i / count], &plans[i % count], err);
    }
    return rc;
}

void gyre__plans_free(gyre__pool_plan *plans, size_t count)
{
    for (size_t i = 0; plans != NULL && i < count; i++) {
        gyre__held_map_release(plans[i].map);
    }
    free(plans);
}

int gyre__plan_fits(const gyre__pool_plan *plan, const gyre__pool *pool, gyre_error *err)
{
    const gyre__settings *const old = &pool->settings, *const new = &plan->settings;
    const char *const key = old->redis != new->redis         ? "protocol"
                            : old->redis_db != new->redis_db ? "redis_db"
                            : old->workers != new->workers   ? "workers"
                            : old->warm != new->warm         ? "handoff"
                            : pool->follows != plan->follows ? "follow"
                                                             : NULL;
    if (key == NULL) {
        return GYRE_OK;
    }
    const int rc =
        gyre__fail(err, GYRE_EINVAL, "`%s` cannot change while pool \"%s\" runs; restart the proxy",
                   key, plan->name);
    return gyre__plan_blame(plan, key, rc, err);
}

int gyre__plan_renames(const gyre__pool_plan *plan, const gyre__pool *pool, gyre_error *err)
{
    if (!plan->is_new || !pool->settings.warm ||
        strcmp(plan->settings.listen, pool->settings.listen) != 0) {
        return GYRE_OK;
    }
    return gyre__fail(err, GYRE_EINVAL,
                      "%s: pool \"%s\" cannot become \"%s\" while it runs, since its servers know "
                      "its map by that name; keep the name, or restart with the same nodes",
                      plan->cluster->path, pool->name, plan->name);
}
