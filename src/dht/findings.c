#include "dht/findings.h"

#include "dht/address.h"
#include "dht/item.h"

#include <stdlib.h>

enum { MAX_PEERS = 1024 };

void gyre__findings_free(gyre__findings *findings)
{
    free(findings->item);
    free(findings->peers);
    free(findings->samples);
}

static void add_peer(gyre__findings *findings, const gyre_addr *peer)
{
    for (size_t i = 0; i < findings->peer_count; i++) {
        if (gyre__same_addr(&findings->peers[i], peer)) {
            return;
        }
    }
    if (findings->peers == NULL) {
        findings->peers = calloc(MAX_PEERS, sizeof *peer);
    }
    if (findings->peers != NULL && findings->peer_count < MAX_PEERS &&
        gyre__addr_is_unicast(peer)) {
        findings->peers[findings->peer_count++] = *peer;
    }
}

static void add_peers(gyre__findings *findings, gyre_bytes values)
{
    gyre_bytes rest = gyre__bencode_list(values);
    for (gyre_bytes value, compact; gyre__bencode_next(&rest, &value);) {
        if (gyre__bencode_string(value, &compact) && (compact.len == 6 || compact.len == 18)) {
            const gyre_addr peer = gyre__addr_unpack(compact.data, compact.len);
            add_peer(findings, &peer);
        }
    }
}

static void add_samples(gyre__findings *findings, gyre_bytes value)
{
    gyre_bytes samples;
    if (findings->samples == NULL && gyre__bencode_string(value, &samples) &&
        samples.len >= GYRE_DHT_ID_SIZE && (findings->samples = malloc(samples.len)) != NULL) {
        findings->samples_len = samples.len - samples.len % GYRE_DHT_ID_SIZE;
        memcpy(findings->samples, samples.data, samples.len);
    }
}

static void keep_if_newer(gyre__findings *findings, const gyre__question *question,
                          const gyre_dht_item *item)
{
    if ((question->have > 0 && item->seq <= question->have) ||
        (findings->item != NULL && item->seq <= findings->item->seq)) {
        return;
    }
    gyre_dht_item *copy = gyre__item_copy(item);
    if (copy != NULL) {
        free(findings->item);
        findings->item = copy;
    }
}

static int64_t add_item(gyre__findings *findings, const gyre__question *question,
                        const gyre__message *reply)
{
    const bool is_signed = gyre__question_is_signed(question);
    gyre_dht_item item;
    if (!gyre__message_item(reply, &item) || item.is_signed != is_signed) {
        int64_t seq = 0;
        const bool claimed = is_signed && gyre__bencode_integer(reply->fields[GYRE__F_SEQ], &seq);
        return claimed && seq >= 0 && seq <= question->have ? seq : GYRE__NO_ITEM;
    }
    if (is_signed) {
        item.salt = question->item->salt;
    }
    uint8_t target[GYRE_DHT_ID_SIZE];
    gyre_dht_target(target, &item);
    const bool seen = findings->item != NULL && gyre__item_same(findings->item, &item);
    if (memcmp(target, question->target, sizeof target) != 0 ||
        (!seen && gyre__item_fault(&item) != 0)) {
        return GYRE__FALSE_ITEM;
    }
    keep_if_newer(findings, question, &item);
    return item.seq;
}

int64_t gyre__findings_add(gyre__findings *findings, const gyre__question *question,
                           const gyre__message *reply)
{
    if (question->method == GYRE__GET) {
        return add_item(findings, question, reply);
    }
    if (question->method == GYRE__GET_PEERS) {
        add_peers(findings, reply->fields[GYRE__F_VALUES]);
    } else if (question->method == GYRE__SAMPLE_INFOHASHES) {
        add_samples(findings, reply->fields[GYRE__F_SAMPLES]);
    }
    return GYRE__NO_ITEM;
}

void gyre__findings_add_own(gyre__findings *findings, const gyre__question *question,
                            const gyre_dht *dht)
{
    if (question->method == GYRE__GET) {
        const gyre_dht_item *item = gyre__shelf_get(&dht->items[gyre__question_is_signed(question)],
                                                    question->target, dht->now_ms);
        if (item != NULL) {
            keep_if_newer(findings, question, item);
        }
    }
    for (int i = 0; i < GYRE__REALMS && question->method == GYRE__GET_PEERS; i++) {
        const gyre__peer *peers = NULL;
        const size_t live =
            gyre__swarm_live(gyre__shelf_get(&dht->realms[i].swarms, question->target, dht->now_ms),
                             dht->now_ms, &peers);
        for (size_t j = 0; j < live; j++) {
            add_peer(findings, &peers[j].addr);
        }
    }
}
