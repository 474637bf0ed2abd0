#include "dht/calls.h"

#include "dht/address.h"

#include <stdlib.h>

enum { MAX_CALLS = 1024 };

static void write_number(gyre__writer *out, const char *key, const int64_t *number)
{
    if (number != NULL) {
        gyre__write_text(out, key);
        gyre__write_integer(out, (uint64_t)*number);
    }
}

static void write_field(gyre__writer *out, const char *key, const void *data, size_t len)
{
    gyre__write_text(out, key);
    gyre__write_string(out, data, len);
}

/* In the order of their keys. */
static void write_arguments(gyre__writer *out, const uint8_t *id, gyre__method method,
                            const gyre__arguments *a)
{
    const bool about_peers = method == GYRE__GET_PEERS || method == GYRE__ANNOUNCE_PEER;
    const gyre_dht_item *signed_item = a->item != NULL && a->item->is_signed ? a->item : NULL;
    write_number(out, "3:cas", a->cas);
    write_field(out, "2:id", id, GYRE_DHT_ID_SIZE);
    if (a->port != NULL && *a->port == 0) {
        gyre__write_text(out, "12:implied_porti1e");
    }
    if (about_peers) {
        write_field(out, "9:info_hash", a->target, GYRE_DHT_ID_SIZE);
    }
    if (a->port != NULL) {
        /* Nodes insist on a port even where it is implied. */
        write_number(out, "4:port", &(int64_t){*a->port != 0 ? *a->port : 1});
    }
    if (signed_item != NULL) {
        write_field(out, "1:k", signed_item->public_key, GYRE_DHT_KEY_SIZE);
        if (signed_item->salt.len > 0) {
            write_field(out, "4:salt", signed_item->salt.data, signed_item->salt.len);
        }
        write_number(out, "3:seq", &signed_item->seq);
        write_field(out, "3:sig", signed_item->signature, GYRE_DHT_SIGNATURE_SIZE);
    }
    write_number(out, "3:seq", a->seq);
    if (!about_peers && a->target != NULL) {
        write_field(out, "6:target", a->target, GYRE_DHT_ID_SIZE);
    }
    if (a->token != NULL) {
        write_field(out, "5:token", a->token->data, a->token->len);
    }
    if (a->item != NULL) {
        gyre__write_text(out, "1:v");
        gyre__write(out, a->item->value.data, a->item->value.len);
    }
}

static void remove_calls(gyre_dht *dht, uint32_t first, uint32_t count)
{
    dht->call_count -= count;
    memmove(dht->calls + first, dht->calls + first + count,
            (dht->call_count - first) * sizeof *dht->calls);
    if (dht->call_count == 0) {
        free(dht->calls);
        dht->calls = NULL;
        dht->call_capacity = 0;
    }
}

static bool make_room(gyre_dht *dht)
{
    if (dht->call_count == MAX_CALLS) {
        remove_calls(dht, 0, 1);
    }
    if (dht->call_count == dht->call_capacity) {
        const uint32_t capacity = dht->call_capacity > 0 ? 2 * dht->call_capacity : 8;
        gyre__call *calls = reallocarray(dht->calls, capacity, sizeof *calls);
        if (calls == NULL) {
            return false;
        }
        dht->calls = calls;
        dht->call_capacity = capacity;
    }
    return true;
}

void gyre__call_send(gyre_dht *dht, gyre__call call, const gyre__arguments *arguments)
{
    if (!make_room(dht)) {
        return;
    }
    call.sent_ms = dht->now_ms;
    gyre__dht_random(dht, call.transaction, sizeof call.transaction);
    dht->calls[dht->call_count++] = call;
    dht->sent++;

    const char *method = gyre__method_names[call.method];
    gyre__writer out = gyre__outbox_begin(&dht->outbox);
    gyre__write_text(&out, "d1:ad");
    write_arguments(&out, gyre__realm_of(dht, &call.to)->id, call.method, arguments);
    write_field(&out, "e1:q", method, strlen(method));
    if (dht->options[GYRE_DHT_READ_ONLY]) {
        gyre__write_text(&out, "2:roi1e");
    }
    write_field(&out, "1:t", call.transaction, sizeof call.transaction);
    gyre__write_text(&out, "1:v4:" GYRE__CLIENT "1:y1:qe");
    gyre__outbox_commit(&dht->outbox, &out, &call.to);
}

bool gyre__call_match(gyre_dht *dht, const gyre_addr *from, const gyre__message *reply,
                      gyre__call *out)
{
    if (reply->transaction.len != sizeof out->transaction) {
        return false;
    }
    for (uint32_t i = 0; i < dht->call_count; i++) {
        const gyre__call *call = &dht->calls[i];
        if (memcmp(call->transaction, reply->transaction.data, sizeof call->transaction) == 0 &&
            gyre__same_addr(&call->to, from)) {
            *out = *call;
            gyre__rtt_add(&dht->rtt, dht->now_ms - call->sent_ms);
            remove_calls(dht, i, 1);
            return true;
        }
    }
    return false;
}

bool gyre__call_is_open(const gyre_dht *dht, const gyre_addr *to)
{
    for (uint32_t i = 0; i < dht->call_count; i++) {
        if (gyre__same_addr(&dht->calls[i].to, to)) {
            return true;
        }
    }
    return false;
}

/* Much longer than a lookup waits, so that slow replies still teach us the round trip, and a slow
 * node is not taken for a dead one. */
static uint64_t lifetime_ms(const gyre_dht *dht)
{
    return 1000 + 2 * (uint64_t)gyre__rtt_waits(&dht->rtt).give_up_ms;
}

void gyre__calls_expire(gyre_dht *dht)
{
    const uint64_t life_ms = lifetime_ms(dht);
    uint32_t count = 0;
    for (; count < dht->call_count && dht->calls[count].sent_ms + life_ms <= dht->now_ms; count++) {
        const gyre__call *call = &dht->calls[count];
        if (!call->nameless) {
            gyre__table_missed(&gyre__realm_of(dht, &call->to)->table, &call->id, &call->to,
                               dht->now_ms);
        }
    }
    if (count > 0) {
        remove_calls(dht, 0, count);
    }
}

uint64_t gyre__calls_deadline(const gyre_dht *dht)
{
    return dht->call_count > 0 ? dht->calls[0].sent_ms + lifetime_ms(dht) : UINT64_MAX;
}
