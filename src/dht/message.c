#include "dht/message.h"

const char *const gyre__method_names[GYRE__UNKNOWN_METHOD] = {
    "ping", "find_node", "get_peers", "announce_peer", "get", "put", "sample_infohashes",
};

static const gyre__bencode_key field_keys[GYRE__FIELDS] = {
    [GYRE__F_ID] = GYRE__KEY("id"),
    [GYRE__F_TARGET] = GYRE__KEY("target"),
    [GYRE__F_INFO_HASH] = GYRE__KEY("info_hash"),
    [GYRE__F_NODES] = GYRE__KEY("nodes"),
    [GYRE__F_NODES6] = GYRE__KEY("nodes6"),
    [GYRE__F_TOKEN] = GYRE__KEY("token"),
    [GYRE__F_VALUES] = GYRE__KEY("values"),
    [GYRE__F_WANT] = GYRE__KEY("want"),
    [GYRE__F_PORT] = GYRE__KEY("port"),
    [GYRE__F_IMPLIED_PORT] = GYRE__KEY("implied_port"),
    [GYRE__F_V] = GYRE__KEY("v"),
    [GYRE__F_K] = GYRE__KEY("k"),
    [GYRE__F_SEQ] = GYRE__KEY("seq"),
    [GYRE__F_SIG] = GYRE__KEY("sig"),
    [GYRE__F_SALT] = GYRE__KEY("salt"),
    [GYRE__F_CAS] = GYRE__KEY("cas"),
    [GYRE__F_SAMPLES] = GYRE__KEY("samples"),
};

enum { ARGUMENTS, REPLY, ERROR, METHOD, TRANSACTION, TYPE, CLIENT, IP, READ_ONLY, ENVELOPE };

static const gyre__bencode_key envelope_keys[ENVELOPE] = {
    GYRE__KEY("a"), GYRE__KEY("r"), GYRE__KEY("e"),  GYRE__KEY("q"),  GYRE__KEY("t"),
    GYRE__KEY("y"), GYRE__KEY("v"), GYRE__KEY("ip"), GYRE__KEY("ro"),
};

static gyre_bytes string_or_empty(gyre_bytes value)
{
    gyre_bytes string;
    return gyre__bencode_string(value, &string) ? string : (gyre_bytes){0};
}

static gyre__method method_named(gyre_bytes name)
{
    gyre__method method = GYRE__PING;
    for (; method < GYRE__UNKNOWN_METHOD; method++) {
        const char *known = gyre__method_names[method];
        if (gyre__bytes_equal(name, (gyre_bytes){known, strlen(known)})) {
            break;
        }
    }
    return method;
}

static uint32_t error_code(gyre_bytes error)
{
    gyre_bytes rest = gyre__bencode_list(error);
    gyre_bytes first;
    int64_t code = 0;
    const bool given = gyre__bencode_next(&rest, &first) && gyre__bencode_integer(first, &code);
    return given && code > 0 && code < 1000 ? (uint32_t)code : GYRE__ERROR_GENERIC;
}

bool gyre__message_parse(gyre__message *out, const void *data, size_t len)
{
    gyre_bytes top[ENVELOPE];
    if (!gyre__bencode_pick((gyre_bytes){data, len}, envelope_keys, ENVELOPE, top) ||
        !gyre__bencode_string(top[TRANSACTION], &out->transaction)) {
        return false;
    }
    const uint8_t *type = gyre__bencode_fixed(top[TYPE], 1);
    if (type == NULL || (*type != 'q' && *type != 'r' && *type != 'e')) {
        return false;
    }
    out->type = (char)*type;
    out->method = method_named(string_or_empty(top[METHOD]));
    out->error = out->type == 'e' ? error_code(top[ERROR]) : 0;
    int64_t read_only = 0;
    out->read_only = gyre__bencode_integer(top[READ_ONLY], &read_only) && read_only != 0;
    const gyre_bytes client = string_or_empty(top[CLIENT]);
    out->from_gyre = client.len >= 2 && memcmp(client.data, GYRE__CLIENT, 2) == 0;
    out->our_address = string_or_empty(top[IP]);
    gyre__bencode_pick(top[out->type == 'q' ? ARGUMENTS : REPLY], field_keys, GYRE__FIELDS,
                       out->fields);
    out->id = gyre__bencode_fixed(out->fields[GYRE__F_ID], GYRE_DHT_ID_SIZE);
    return true;
}

bool gyre__message_item(const gyre__message *message, gyre_dht_item *out)
{
    const gyre_bytes *fields = message->fields;
    *out = (gyre_dht_item){
        .value = fields[GYRE__F_V],
        .is_signed = fields[GYRE__F_K].len + fields[GYRE__F_SEQ].len + fields[GYRE__F_SIG].len > 0,
    };
    if (out->is_signed) {
        const uint8_t *key = gyre__bencode_fixed(fields[GYRE__F_K], sizeof out->public_key);
        const uint8_t *signature = gyre__bencode_fixed(fields[GYRE__F_SIG], sizeof out->signature);
        if (!key || !signature || !gyre__bencode_integer(fields[GYRE__F_SEQ], &out->seq)) {
            return false;
        }
        memcpy(out->public_key, key, sizeof out->public_key);
        memcpy(out->signature, signature, sizeof out->signature);
    }
    return out->value.len > 0;
}
