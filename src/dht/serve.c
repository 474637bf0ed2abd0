#include "dht/serve.h"

#include "dht/address.h"
#include "dht/item.h"
#include "dht/node.h"

enum {
    TOKEN_SIZE = 8,
    TOKEN_PERIOD_MS = 5 * 60 * 1000,
    USUAL_SIZE = 1024, /* BEP 32's limit, which only a large item may pass. */
    ITEM_SIZE = 1452,  /* What Ethernet carries over IPv6. */
    FRAMING = 80,      /* The token, the envelope's end, and keys not yet written. */
    SIGNED_PARTS = 100,
    MAX_VALUES = 100,
    SAMPLE_INTERVAL_S = 0, /* Each reply is a fresh sample. */
};

typedef struct request {
    gyre_dht *dht;
    gyre__realm *realm;
    const gyre_addr *from;
    const gyre__message *query;
    const uint8_t *target;
    gyre__writer out;
    const char *complaint; /* Says more than the error code does. */
} request;

static uint32_t complain(request *r, const char *complaint)
{
    r->complaint = complaint;
    return GYRE__ERROR_PROTOCOL;
}

/* How many entries of `size` bytes fit before the reply reaches `limit`. */
static size_t room_for(const request *r, size_t limit, size_t size)
{
    const size_t used = r->out.len + r->query->transaction.len + FRAMING;
    return used < limit ? (limit - used) / size : 0;
}

/* It covers the address and the time but not the target, so one lookup may precede many writes. */
static uint64_t token_for(const request *r, uint64_t periods_ago)
{
    uint8_t input[sizeof(uint64_t) + sizeof r->from->ip];
    const uint64_t period = r->dht->now_ms / TOKEN_PERIOD_MS - periods_ago;
    memcpy(input, &period, sizeof period);
    memcpy(input + sizeof period, r->from->ip, sizeof r->from->ip);
    return gyre__dht_hash(r->dht, input, sizeof period + gyre__ip_size(r->from));
}

static void write_token(request *r)
{
    const uint64_t token = token_for(r, 0);
    gyre__write_text(&r->out, "5:token8:");
    gyre__write(&r->out, &token, TOKEN_SIZE);
}

static bool token_is_ours(const request *r)
{
    const uint8_t *bytes = gyre__bencode_fixed(r->query->fields[GYRE__F_TOKEN], TOKEN_SIZE);
    uint64_t token = 0;
    if (bytes != NULL) {
        memcpy(&token, bytes, TOKEN_SIZE);
    }
    return bytes != NULL && (token == token_for(r, 0) || token == token_for(r, 1));
}

/* Leaves `reserved` bytes of `limit` for what follows. */
static void write_nodes(request *r, size_t limit, size_t reserved)
{
    bool wanted[GYRE__REALMS] = {false, false};
    gyre_bytes wants = gyre__bencode_list(r->query->fields[GYRE__F_WANT]);
    for (gyre_bytes want; gyre__bencode_next(&wants, &want);) {
        wanted[0] |= gyre__bytes_equal(want, (gyre_bytes){"2:n4", 4});
        wanted[1] |= gyre__bytes_equal(want, (gyre_bytes){"2:n6", 4});
    }
    wanted[r->from->family == 6] |= !wanted[0] && !wanted[1];
    const gyre__id target = gyre__wire_id(r->target);
    for (int i = 0; i < GYRE__REALMS; i++) {
        if (!wanted[i]) {
            continue;
        }
        const gyre__realm *realm = &r->dht->realms[i];
        /* IPv4 comes first, but must not crowd out the nodes that an IPv6 asker can surely use. */
        const bool yields = i == 0 && wanted[1] && r->from->family == 6;
        const size_t kept = yields ? GYRE__K * gyre__node_size(r->realm) : 0;
        const size_t room = room_for(r, limit > reserved + kept ? limit - reserved - kept : 0,
                                     gyre__node_size(realm));
        const gyre__contact *closest[GYRE__K];
        const size_t count = gyre__table_closest(&realm->table, &target, true, closest,
                                                 room < GYRE__K ? room : GYRE__K);
        gyre__write_text(&r->out, i == 0 ? "5:nodes" : "6:nodes6");
        gyre__write_length(&r->out, count * gyre__node_size(realm));
        for (size_t j = 0; j < count; j++) {
            gyre__write_contact(&r->out, closest[j]);
        }
    }
}

static size_t random_below(gyre_dht *dht, size_t bound)
{
    uint32_t number = 0;
    gyre__dht_random(dht, &number, sizeof number);
    return number % bound;
}

static uint32_t serve_find_node(request *r)
{
    write_nodes(r, USUAL_SIZE, 0);
    return 0;
}

static uint32_t serve_get_peers(request *r)
{
    write_nodes(r, USUAL_SIZE, 0);
    write_token(r);
    const uint64_t now_ms = r->dht->now_ms;
    const gyre__peer *peers = NULL;
    const size_t live =
        gyre__swarm_live(gyre__shelf_get(&r->realm->swarms, r->target, now_ms), now_ms, &peers);
    if (live == 0) {
        return 0;
    }
    const size_t room = room_for(r, USUAL_SIZE, r->from->family == 4 ? 8 : 21);
    const size_t first = random_below(r->dht, live);
    gyre__write_text(&r->out, "6:valuesl");
    for (size_t i = 0; i < live && i < room && i < MAX_VALUES; i++) {
        uint8_t compact[GYRE__MAX_COMPACT];
        gyre__write_string(&r->out, compact,
                           gyre__addr_pack(compact, &peers[(first + i) % live].addr));
    }
    gyre__write_text(&r->out, "e");
    return 0;
}

static uint32_t serve_announce_peer(request *r)
{
    const gyre_bytes *fields = r->query->fields;
    int64_t implied = 0;
    int64_t port = 0;
    if (gyre__bencode_integer(fields[GYRE__F_IMPLIED_PORT], &implied) && implied != 0) {
        port = r->from->port;
    } else if (!gyre__bencode_integer(fields[GYRE__F_PORT], &port) || port < 1 ||
               port > UINT16_MAX) {
        return complain(r, "invalid port");
    }
    const gyre__deposit deposit = {r->target, r->from, r->dht->options[GYRE_DHT_MAX_SWARMS],
                                   r->dht->now_ms};
    return gyre__store_peer(&r->realm->swarms, &deposit, (uint16_t)port);
}

static uint32_t serve_get(request *r)
{
    int64_t have = -1;
    const bool asks_signed = gyre__bencode_integer(r->query->fields[GYRE__F_SEQ], &have);
    /* Signed first: anyone can store a key and salt as an immutable value with the same target. */
    const gyre_dht_item *item = gyre__shelf_get(&r->dht->items[true], r->target, r->dht->now_ms);
    if (item == NULL && !asks_signed) {
        item = gyre__shelf_get(&r->dht->items[false], r->target, r->dht->now_ms);
    }
    const bool is_signed = item != NULL && item->is_signed;
    const bool whole = item != NULL && (!is_signed || item->seq > have);
    if (is_signed && whole) {
        gyre__write_text(&r->out, "1:k");
        gyre__write_string(&r->out, item->public_key, sizeof item->public_key);
    }
    write_nodes(r, ITEM_SIZE, whole ? item->value.len + SIGNED_PARTS : 0);
    if (is_signed) {
        gyre__write_text(&r->out, "3:seq");
        gyre__write_integer(&r->out, (uint64_t)item->seq);
    }
    if (is_signed && whole) {
        gyre__write_text(&r->out, "3:sig");
        gyre__write_string(&r->out, item->signature, sizeof item->signature);
    }
    write_token(r);
    if (whole) {
        gyre__write_text(&r->out, "1:v");
        gyre__write(&r->out, item->value.data, item->value.len);
    }
    return 0;
}

static uint32_t serve_put(request *r)
{
    const gyre_bytes *fields = r->query->fields;
    const bool has_cas = fields[GYRE__F_CAS].len > 0;
    gyre_dht_item item;
    int64_t cas = 0;
    if (!gyre__message_item(r->query, &item) ||
        (fields[GYRE__F_SALT].len > 0 && !gyre__bencode_string(fields[GYRE__F_SALT], &item.salt)) ||
        (has_cas && !gyre__bencode_integer(fields[GYRE__F_CAS], &cas))) {
        return complain(r, "incomplete item");
    }
    const uint32_t fault = gyre__item_fault(&item);
    if (fault != 0) {
        return fault;
    }
    uint8_t target[GYRE_DHT_ID_SIZE];
    gyre_dht_target(target, &item);
    const gyre__deposit deposit = {target, r->from, r->dht->options[GYRE_DHT_MAX_ITEMS],
                                   r->dht->now_ms};
    return gyre__store_item(&r->dht->items[item.is_signed], &deposit, &item, has_cas ? &cas : NULL);
}

static uint32_t serve_sample_infohashes(request *r)
{
    const gyre__shelf *swarms = &r->realm->swarms;
    gyre__write_text(&r->out, "8:interval");
    gyre__write_integer(&r->out, SAMPLE_INTERVAL_S);
    write_nodes(r, USUAL_SIZE, 0);
    gyre__write_text(&r->out, "3:num");
    gyre__write_integer(&r->out, swarms->count);
    const size_t room = room_for(r, USUAL_SIZE, GYRE_DHT_ID_SIZE);
    const size_t count = swarms->count < room ? swarms->count : room;
    gyre__write_text(&r->out, "7:samples");
    gyre__write_length(&r->out, count * GYRE_DHT_ID_SIZE);
    for (size_t i = 0; i < count; i++) {
        /* One from each of `count` equal stretches of the shelf. */
        const size_t first = i * swarms->count / count;
        const size_t at = first + random_below(r->dht, (i + 1) * swarms->count / count - first);
        gyre__write(&r->out, swarms->records[at].key, GYRE_DHT_ID_SIZE);
    }
    return 0;
}

enum { NO_TARGET = -1 };

static const struct {
    uint32_t (*serve)(request *r);
    int target_field;
    bool writes;
} methods[GYRE__UNKNOWN_METHOD] = {
    [GYRE__PING] = {NULL, NO_TARGET, false},
    [GYRE__FIND_NODE] = {serve_find_node, GYRE__F_TARGET, false},
    [GYRE__GET_PEERS] = {serve_get_peers, GYRE__F_INFO_HASH, false},
    [GYRE__ANNOUNCE_PEER] = {serve_announce_peer, GYRE__F_INFO_HASH, true},
    [GYRE__GET] = {serve_get, GYRE__F_TARGET, false},
    [GYRE__PUT] = {serve_put, NO_TARGET, true},
    [GYRE__SAMPLE_INFOHASHES] = {serve_sample_infohashes, GYRE__F_TARGET, false},
};

static uint32_t write_reply(request *r)
{
    const gyre__method method = r->query->method;
    if (r->query->id == NULL) {
        return complain(r, "invalid id");
    }
    if (method == GYRE__UNKNOWN_METHOD) {
        return GYRE__ERROR_METHOD;
    }
    if (methods[method].target_field != NO_TARGET) {
        r->target =
            gyre__bencode_fixed(r->query->fields[methods[method].target_field], GYRE_DHT_ID_SIZE);
        if (r->target == NULL) {
            return complain(r, "invalid target");
        }
    }
    if (methods[method].writes && !token_is_ours(r)) {
        return complain(r, "invalid token");
    }
    gyre__write_text(&r->out, "1:rd2:id20:");
    gyre__write(&r->out, r->realm->id, GYRE_DHT_ID_SIZE);
    const uint32_t error = methods[method].serve != NULL ? methods[method].serve(r) : 0;
    gyre__write_text(&r->out, "e");
    return error;
}

static const char *error_text(uint32_t error)
{
    switch (error) {
    case GYRE__ERROR_SERVER:
        return "no room";
    case GYRE__ERROR_METHOD:
        return "unknown method";
    case GYRE__ERROR_VALUE_SIZE:
        return "value too big";
    case GYRE__ERROR_SIGNATURE:
        return "invalid signature";
    case GYRE__ERROR_SALT_SIZE:
        return "salt too big";
    case GYRE__ERROR_CAS:
        return "cas mismatch";
    case GYRE__ERROR_SEQ:
        return "sequence number too low";
    default:
        return "invalid item";
    }
}

static void write_asker(request *r)
{
    uint8_t compact[GYRE__MAX_COMPACT];
    gyre__write_text(&r->out, "2:ip");
    gyre__write_string(&r->out, compact, gyre__addr_pack(compact, r->from));
}

static bool within_rate(gyre_dht *dht, const gyre_addr *from)
{
    const uint32_t rate = dht->options[GYRE_DHT_RATE_LIMIT];
    return rate == 0 ||
           gyre__limiter_admit(&dht->limiter, gyre__dht_hash(dht, from->ip, gyre__host_size(from)),
                               rate, dht->now_ms);
}

void gyre__serve(gyre_dht *dht, const gyre_addr *from, const gyre__message *query)
{
    if (!within_rate(dht, from)) {
        dht->limited++;
        return;
    }
    dht->served++;
    const gyre__writer blank = gyre__outbox_begin(&dht->outbox);
    request r = {dht, gyre__realm_of(dht, from), from, query, NULL, blank, NULL};
    gyre__write_text(&r.out, "d");
    write_asker(&r);
    const uint32_t error = write_reply(&r);
    if (error != 0) {
        const char *text = r.complaint != NULL ? r.complaint : error_text(error);
        r.out = blank;
        gyre__write_text(&r.out, "d1:el");
        gyre__write_integer(&r.out, error);
        gyre__write_string(&r.out, text, strlen(text));
        gyre__write_text(&r.out, "e");
        write_asker(&r);
    }
    gyre__write_text(&r.out, "1:t");
    gyre__write_string(&r.out, query->transaction.data, query->transaction.len);
    gyre__write_text(&r.out, "1:v4:" GYRE__CLIENT "1:y1:");
    gyre__write(&r.out, error != 0 ? "ee" : "re", 2);
    gyre__outbox_commit(&dht->outbox, &r.out, from);

    if (error == 0 && !query->read_only && gyre__dht_accepts(dht, query->id, from)) {
        const gyre__id id = gyre__wire_id(query->id);
        gyre__table_heard(&r.realm->table, &id, from, dht->now_ms);
    }
}
