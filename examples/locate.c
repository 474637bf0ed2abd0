/* Prints the node that holds each key.
 *     cc locate.c $(pkg-config --cflags --libs gyre) -o locate
 *     ./locate cluster.yml user:17 user:18 */
#include <gyre/gyre.h>

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc < 3) {
        fprintf(stderr, "usage: %s CLUSTER_FILE KEY...\n", argv[0]);
        return 2;
    }
    gyre_map *map = NULL;
    gyre_error err;
    if (gyre_map_load(&map, argv[1], &err) != GYRE_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    for (int i = 2; i < argc; i++) {
        const uint32_t node = gyre_map_locate(map, argv[i], strlen(argv[i]));
        printf("%s\t%s\n", argv[i], gyre_map_node_name(map, node));
    }
    gyre_map_free(map);
    return 0;
}
