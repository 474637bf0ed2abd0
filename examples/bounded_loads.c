/* Builds a map in code, and sends it requests whose popularity follows Zipf's law, as a CDN's do.
 * Plain hashing overloads whoever holds the hottest keys. Bounded loads spill the excess to each
 * key's next node, and leave most requests where they were. */
#include <gyre/gyre.h>

#include <math.h>
#include <stdio.h>

enum { NODES = 20, KEYS = 100000, REQUESTS = 200000 };

static int build(gyre_map **map, gyre_error *err)
{
    gyre_spec *spec = NULL;
    int rc = gyre_spec_new(&spec, err);
    for (int i = 0; rc == GYRE_OK && i < NODES; i++) {
        char name[32];
        snprintf(name, sizeof name, "edge-%d", i);
        rc = gyre_spec_add_node(spec, name, NULL, err);
    }
    if (rc == GYRE_OK) {
        rc = gyre_map_new(map, spec, err);
    }
    gyre_spec_free(spec);
    return rc;
}

/* `percent` is 0 for no bound. */
static void serve(const gyre_map *map, uint32_t percent)
{
    uint64_t loads[NODES] = {0};
    uint64_t busiest = 0;
    uint64_t at_home = 0;
    for (uint64_t total = 0; total < REQUESTS; total++) {
        /* Steps of the golden ratio spread evenly over [0, 1); rank k then comes up as 1 / k. */
        const double rank = pow(KEYS, fmod((double)total * 0.6180339887498949, 1));
        char key[32];
        const size_t len = (size_t)snprintf(key, sizeof key, "/video/%d", (int)rank);
        const uint32_t home = gyre_map_locate(map, key, len);
        const uint32_t node =
            percent > 0 ? gyre_map_locate_bounded(map, key, len, loads, total, percent) : home;
        busiest = ++loads[node] > busiest ? loads[node] : busiest;
        at_home += node == home;
    }
    printf(percent > 0 ? "c = %.2f" : "no bound", percent / 100.0);
    printf("  busiest node %.2fx its fair share, %5.1f%% of requests at their own node\n",
           (double)busiest * NODES / REQUESTS, 100.0 * (double)at_home / REQUESTS);
}

int main(void)
{
    gyre_map *map = NULL;
    gyre_error err;
    if (build(&map, &err) != GYRE_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    serve(map, 0);
    serve(map, 150);
    serve(map, 125);
    serve(map, 105);
    gyre_map_free(map);
    return 0;
}
