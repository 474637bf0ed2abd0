/* The `follow:` section of a cluster file. */
#ifndef GYRE_MAPSYNC_SETTINGS_H
#define GYRE_MAPSYNC_SETTINGS_H

#include "cluster/cluster.h"

#include <gyre/dht.h>

enum { GYRE__MAX_BOOTSTRAP = 32 };

/* Its strings point into the cluster, except `state`. */
typedef struct gyre__follow_settings {
    const char *pool;
    uint64_t file_version; /* Of the file's own nodes; 0 if it has none. */
    uint8_t public_key[GYRE_DHT_KEY_SIZE];
    const char *bootstrap[GYRE__MAX_BOOTSTRAP], *listen[2];
    size_t bootstrap_count, listen_count;
    bool public_routers;
    uint64_t interval_ms;
    char state[4096];
} gyre__follow_settings;

/* The cluster has a `follow:`. Messages name the file and line. */
int gyre__follow_settings_read(gyre__follow_settings *out, const gyre__cluster *cluster,
                               gyre_error *err);

/* Appends a text that is the same for two settings if a follower would act the same on both. */
void gyre__follow_settings_describe(gyre__text *out, const gyre__follow_settings *settings);

#endif
