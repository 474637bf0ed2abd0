/* `gyre dht put` and `gyre dht get`. */
#include "cli/dht.h"

#include "dht/bencode.h"
#include "mapsync/key.h"

#include <inttypes.h>

typedef struct putter {
    gyre__client client;
    gyre_dht_item item;
} putter;

static gyre_bytes salt_of(const char *salt)
{
    return (gyre_bytes){salt, salt != NULL ? strlen(salt) : 0};
}

static int check_salt(const gyre__client *client, const char *salt, bool keyed, const char *option)
{
    if (salt != NULL && !keyed) {
        return gyre__cli_misuse(client->command, "--salt needs %s", option);
    }
    if (salt_of(salt).len > GYRE_DHT_MAX_SALT) {
        return gyre__cli_fail("the salt has %zu bytes; the limit is %d", salt_of(salt).len,
                              GYRE_DHT_MAX_SALT);
    }
    return GYRE__EXIT_OK;
}

static int read_item(gyre__client *client, const gyre_dht_item *item, const uint8_t *target,
                     gyre_dht_callback *done, void *context)
{
    gyre_dht *dht = gyre__driver_use(client->driver);
    gyre_error err;
    return gyre__dht_await(client,
                           item->is_signed ? gyre_dht_get_signed(dht, item->public_key, item->salt,
                                                                 0, done, context, &err)
                                           : gyre_dht_get(dht, target, done, context, &err),
                           &err);
}

static void numbered(void *context, const gyre_dht_result *result)
{
    putter *p = context;
    if (result->outcome != GYRE_DHT_NOT_FOUND && gyre__dht_failed(&p->client, result, "value")) {
        return;
    }
    const int64_t held = result->item != NULL ? result->item->seq : 0;
    p->item.seq = held < INT64_MAX ? held + 1 : held;
    gyre__client_finish(&p->client, GYRE__EXIT_OK);
}

static void stored(void *context, const gyre_dht_result *result)
{
    if (!gyre__dht_failed(context, result, "node")) {
        gyre__client_finish(context, GYRE__EXIT_OK);
    }
}

static void read_back(void *context, const gyre_dht_result *result)
{
    putter *p = context;
    if (result->item == NULL || !gyre__bytes_equal(result->item->value, p->item.value)) {
        gyre__client_finish(&p->client, gyre__cli_fail("the write was acknowledged, but the value "
                                                       "cannot be read back; try again"));
        return;
    }
    gyre__text out = {0};
    gyre__cli_hex(&out, result->target, GYRE_DHT_ID_SIZE);
    gyre__text_put(&out, "\n");
    gyre__client_finish(&p->client, gyre__cli_print(&out));
}

static int put(putter *p, const uint8_t *secret)
{
    gyre_error err;
    int status = gyre__client_visit(&p->client);
    if (status == GYRE__EXIT_OK && p->item.is_signed) {
        gyre_dht_public_key(p->item.public_key, secret);
        status = p->item.seq > 0 ? status : read_item(&p->client, &p->item, NULL, numbered, p);
        status = status ? status : gyre__cli_result(gyre_dht_sign(&p->item, secret, &err), &err);
    }
    if (status == GYRE__EXIT_OK) {
        gyre_dht *dht = gyre__driver_use(p->client.driver);
        status = gyre__dht_await(&p->client, gyre_dht_put(dht, &p->item, stored, &p->client, &err),
                                 &err);
    }
    uint8_t target[GYRE_DHT_ID_SIZE];
    gyre_dht_target(target, &p->item);
    return status ? status : read_item(&p->client, &p->item, target, read_back, p);
}

int gyre__cli_dht_put(int argc, char **argv)
{
    putter p = {.client = {.command = "dht put"}};
    const char *key = NULL;
    const char *salt = NULL;
    uint64_t seq = 0;
    const gyre__usage usage = {
        .command = p.client.command,
        .synopsis = "VALUE [--key KEYFILE [--salt S]] --bootstrap ADDR",
        .about =
            "Stores a string of up to 996 bytes, reads it back, and prints its target. With a\n"
            "key the value is signed, and replaces the one before. Nodes keep it for 2 hours.",
        .example = "gyre dht put 'Hello World!' --bootstrap 10.0.0.9:6881",
        .options =
            (const gyre__option[]){
                {"key", "KEYFILE", "sign with this key, from 'gyre keygen'", .text = &key},
                {"salt", "S", "tells apart the values of one key", .text = &salt},
                {"seq", "N", "the sequence number; by default one above the stored one",
                 .number = &seq, .min = 1, .max = INT64_MAX},
                GYRE__CLIENT_OPTIONS(p.client),
                {0},
            },
        .min_operands = 1,
        .max_operands = 1,
    };
    gyre__list operands;
    gyre__cli_parse(&usage, argc, argv, &operands);
    p.item = (gyre_dht_item){.is_signed = key != NULL, .seq = (int64_t)seq, .salt = salt_of(salt)};
    int status = seq > 0 && key == NULL ? gyre__cli_misuse(usage.command, "--seq needs --key")
                                        : check_salt(&p.client, salt, key != NULL, "--key");
    uint8_t buffer[GYRE_DHT_MAX_VALUE];
    if (status == GYRE__EXIT_OK) {
        const char *value = operands.items[0];
        gyre_error err;
        status = gyre__cli_result(
            gyre_dht_encode_string(&p.item.value, buffer, value, strlen(value), &err), &err);
    }
    uint8_t secret[GYRE_DHT_KEY_SIZE] = {0};
    if (status == GYRE__EXIT_OK && key != NULL) {
        status = gyre__cli_read_key(secret, key);
    }
    return gyre__client_close(&p.client, status ? status : put(&p, secret));
}

static void got(void *context, const gyre_dht_result *result)
{
    if (!gyre__dht_failed(context, result, "value")) {
        gyre_bytes shown;
        if (!gyre_dht_decode_string(&shown, result->item->value)) {
            shown = result->item->value;
        }
        gyre__text out = {0};
        gyre__text_add(&out, shown.data, shown.len);
        gyre__text_put(&out, "\n");
        gyre__client_finish(context, gyre__cli_print(&out));
    }
}

int gyre__cli_dht_get(int argc, char **argv)
{
    gyre__client client = {.command = "dht get"};
    const char *key = NULL;
    const char *salt = NULL;
    const gyre__usage usage = {
        .command = client.command,
        .synopsis = "TARGET | --public-key HEX [--salt S] --bootstrap ADDR",
        .about = "Prints an immutable value, or the newest that a key has signed. A value that is\n"
                 "not a string is printed in bencode. Exits with 1 if there is none.",
        .example =
            "gyre dht get e5f96f6f38320f0f33959cb4d3d656452117aadb --bootstrap 10.0.0.9:6881",
        .options =
            (const gyre__option[]){
                {"public-key", "HEX", "the key that signed the value", .text = &key},
                {"salt", "S", "the salt that it was stored with", .text = &salt},
                GYRE__CLIENT_OPTIONS(client),
                {0},
            },
        .max_operands = 1,
    };
    gyre__list operands;
    gyre__cli_parse(&usage, argc, argv, &operands);
    gyre_dht_item item = {.is_signed = key != NULL, .salt = salt_of(salt)};
    uint8_t target[GYRE_DHT_ID_SIZE] = {0};
    gyre_error err;
    int status;
    if (item.is_signed == (operands.count == 1)) {
        status = gyre__cli_misuse(usage.command, "give either a TARGET or --public-key");
    } else if (key ? gyre__hex_read(item.public_key, GYRE_DHT_KEY_SIZE, key, "--public-key", &err)
                   : gyre__hex_read(target, sizeof target, operands.items[0], "the target", &err)) {
        status = gyre__cli_misuse(usage.command, "%s", err.message);
    } else {
        status = check_salt(&client, salt, item.is_signed, "--public-key");
    }
    status = status ? status : gyre__client_visit(&client);
    return gyre__client_close(&client,
                              status ? status : read_item(&client, &item, target, got, &client));
}
