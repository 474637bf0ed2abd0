/* A whole DHT node, with one search of each kind under way.
 *
 * The input is datagrams, one a line. "TTTT" in one becomes the transaction of one of the node's
 * own queries and "KKKKKKKK" its latest token, or replies and writes would never get past those
 * checks. Everything that the node sends must be a message of bounded size. */
#include "dht/message.h"

#include <stdlib.h>

enum { REMEMBERED = 16 };

typedef struct rig {
    gyre_dht *dht;
    uint64_t now_ms;
    uint8_t token[8];
    uint8_t transactions[REMEMBERED][4];
    gyre_addr asked[REMEMBERED];
    size_t sent, answered;
} rig;

static const gyre_addr bootstrap = {{198, 18, 0, 1}, 1, 4};
static const gyre_addr bootstrap6 = {{0xFD, 1}, 1, 6};

static void drain(rig *r)
{
    for (gyre_packet packet; gyre_dht_next_packet(r->dht, &packet);) {
        gyre__message message;
        if (packet.bytes.len > GYRE_DHT_MAX_PACKET || !gyre__bencode_is_canonical(packet.bytes) ||
            !gyre__message_parse(&message, packet.bytes.data, packet.bytes.len)) {
            abort();
        }
        const uint8_t *token = gyre__bencode_fixed(message.fields[GYRE__F_TOKEN], sizeof r->token);
        if (message.type == 'q') {
            memcpy(r->transactions[r->sent % REMEMBERED], message.transaction.data, 4);
            r->asked[r->sent++ % REMEMBERED] = packet.to;
        } else if (token != NULL) {
            memcpy(r->token, token, sizeof r->token);
        }
    }
}

static void deliver(rig *r, const uint8_t *line, size_t len)
{
    uint8_t *datagram = malloc(len);
    memcpy(datagram, line, len);
    gyre_addr from = bootstrap;
    uint8_t *mark = memmem(datagram, len, "TTTT", 4);
    if (mark != NULL) {
        memcpy(mark, r->transactions[r->answered % REMEMBERED], 4);
        from = r->asked[r->answered++ % REMEMBERED];
    }
    if ((mark = memmem(datagram, len, "KKKKKKKK", sizeof r->token)) != NULL) {
        memcpy(mark, r->token, sizeof r->token);
    }
    gyre_dht_receive(r->dht, &from, datagram, len, r->now_ms);
    free(datagram);
}

static void start_searches(gyre_dht *dht)
{
    static const uint8_t zeros[GYRE_DHT_KEY_SIZE];
    static gyre_dht_item signed_item = {.value = {"1:v", 3}, .seq = 1};
    if (!signed_item.is_signed) {
        gyre_dht_sign(&signed_item, zeros, NULL);
    }
    gyre_dht_add_bootstrap(dht, &bootstrap, NULL);
    gyre_dht_add_bootstrap(dht, &bootstrap6, NULL);
    gyre_dht_sample(dht, &bootstrap, NULL, NULL, NULL);
    gyre_dht_announce(dht, zeros, 0, NULL, NULL, NULL);
    gyre_dht_get(dht, zeros, NULL, NULL, NULL);
    gyre_dht_get_signed(dht, signed_item.public_key, (gyre_bytes){0}, 0, NULL, NULL, NULL);
    gyre_dht_put(dht, &(gyre_dht_item){.value = {"1:v", 3}}, NULL, NULL, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    rig r = {0};
    if (gyre_dht_new(&r.dht, (uint8_t[GYRE_DHT_SEED_SIZE]){0}, NULL) != GYRE_OK) {
        abort();
    }
    gyre_dht_set(r.dht, GYRE_DHT_MAX_ITEMS, 2, NULL);
    gyre_dht_set(r.dht, GYRE_DHT_MAX_SWARMS, 2, NULL);
    start_searches(r.dht);
    for (size_t at = 0; at < len;) {
        if (gyre_dht_deadline_ms(r.dht) <= r.now_ms) {
            gyre_dht_expire(r.dht, r.now_ms);
        }
        drain(&r);
        const uint8_t *end = memchr(data + at, '\n', len - at);
        const size_t line_len = end != NULL ? (size_t)(end - data) - at : len - at;
        if (line_len > 0) {
            deliver(&r, data + at, line_len);
        } else if (gyre_dht_deadline_ms(r.dht) > r.now_ms) {
            r.now_ms = gyre_dht_deadline_ms(r.dht); /* An empty line waits. */
        }
        drain(&r);
        at += line_len + 1;
    }
    gyre_dht_free(r.dht);
    return 0;
}
