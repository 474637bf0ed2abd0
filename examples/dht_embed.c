/* Runs a DHT node inside a plain poll() loop: stores a value, then reads it back.
 *
 *     cc dht_embed.c $(pkg-config --cflags --libs gyre-dht) -o dht_embed
 *     ./dht_embed 127.0.0.1:6881 'Hello World!'
 */
#include <gyre/dht.h>

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <time.h>

typedef struct app {
    gyre_dht *dht;
    int socket;
    int status; /* Below 0 until the work is over. */
} app;

static uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static void was_read(void *context, const gyre_dht_result *result)
{
    app *a = context;
    gyre_bytes text;
    a->status = 1;
    if (result->item != NULL && gyre_dht_decode_string(&text, result->item->value)) {
        printf("read back: %.*s\n", (int)text.len, (const char *)text.data);
        a->status = 0;
    }
}

static void was_stored(void *context, const gyre_dht_result *result)
{
    app *a = context;
    printf("copies stored: %u\n", result->copies);
    if (result->outcome != GYRE_DHT_DONE ||
        gyre_dht_get(a->dht, result->target, was_read, a, NULL) == 0) {
        a->status = 1;
    }
}

static void turn(app *a)
{
    struct sockaddr_storage peer;
    for (gyre_packet packet; gyre_dht_next_packet(a->dht, &packet);) {
        const socklen_t len = gyre_addr_to_sockaddr(&peer, &packet.to);
        sendto(a->socket, packet.bytes.data, packet.bytes.len, 0, (struct sockaddr *)&peer, len);
    }

    const uint64_t deadline = gyre_dht_deadline_ms(a->dht);
    const uint64_t now = now_ms();
    struct pollfd readable = {.fd = a->socket, .events = POLLIN};
    poll(&readable, 1, deadline > now ? (int)(deadline - now) : 0);

    char datagram[2048];
    socklen_t len = sizeof peer;
    const ssize_t got = recvfrom(a->socket, datagram, sizeof datagram, MSG_DONTWAIT,
                                 (struct sockaddr *)&peer, &len);
    gyre_addr from;
    if (got >= 0 && gyre_addr_from_sockaddr(&from, (struct sockaddr *)&peer)) {
        gyre_dht_receive(a->dht, &from, datagram, (size_t)got, now_ms());
    }
    if (gyre_dht_deadline_ms(a->dht) <= now_ms()) {
        gyre_dht_expire(a->dht, now_ms());
    }
}

int main(int argc, char **argv)
{
    gyre_addr bootstrap;
    if (argc != 3 || !gyre_addr_parse(&bootstrap, argv[1])) {
        fprintf(stderr, "usage: %s IP:PORT VALUE\n", argv[0]);
        return 2;
    }
    app a = {NULL, socket(bootstrap.family == 4 ? AF_INET : AF_INET6, SOCK_DGRAM, 0), -1};
    uint8_t seed[GYRE_DHT_SEED_SIZE];
    if (a.socket < 0 || getrandom(seed, sizeof seed, 0) != sizeof seed) {
        perror(argv[0]);
        return 1;
    }

    gyre_error err;
    gyre_dht_item item = {0};
    uint8_t encoded[GYRE_DHT_MAX_VALUE];
    /* Read-only, because a program that soon exits should stay out of routing tables. */
    if (gyre_dht_new(&a.dht, seed, &err) != GYRE_OK ||
        gyre_dht_set(a.dht, GYRE_DHT_READ_ONLY, 1, &err) != GYRE_OK ||
        gyre_dht_add_bootstrap(a.dht, &bootstrap, &err) != GYRE_OK ||
        gyre_dht_encode_string(&item.value, encoded, argv[2], strlen(argv[2]), &err) != GYRE_OK ||
        gyre_dht_put(a.dht, &item, was_stored, &a, &err) == 0) {
        fprintf(stderr, "%s\n", err.message);
        a.status = 1;
    }
    while (a.status < 0) {
        turn(&a);
    }
    gyre_dht_free(a.dht);
    return a.status;
}
