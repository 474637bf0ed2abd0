/* One KRPC datagram (BEP 5), taken apart in place. */
#ifndef GYRE_DHT_MESSAGE_H
#define GYRE_DHT_MESSAGE_H

#include "dht/bencode.h"

#include <gyre/dht.h>

/* The "v" of our messages: two letters for the program, then its version. */
#define GYRE__CLIENT "GY01"

typedef enum gyre__method {
    GYRE__PING,
    GYRE__FIND_NODE,
    GYRE__GET_PEERS,
    GYRE__ANNOUNCE_PEER,
    GYRE__GET,
    GYRE__PUT,
    GYRE__SAMPLE_INFOHASHES,
    GYRE__UNKNOWN_METHOD,
} gyre__method;

extern const char *const gyre__method_names[GYRE__UNKNOWN_METHOD];

/* Members of a query's arguments or of a reply. */
enum {
    GYRE__F_ID,
    GYRE__F_TARGET,
    GYRE__F_INFO_HASH,
    GYRE__F_NODES,
    GYRE__F_NODES6,
    GYRE__F_TOKEN,
    GYRE__F_VALUES,
    GYRE__F_WANT,
    GYRE__F_PORT,
    GYRE__F_IMPLIED_PORT,
    GYRE__F_V,
    GYRE__F_K,
    GYRE__F_SEQ,
    GYRE__F_SIG,
    GYRE__F_SALT,
    GYRE__F_CAS,
    GYRE__F_SAMPLES,
    GYRE__FIELDS
};

enum {
    GYRE__ERROR_GENERIC = 201,
    GYRE__ERROR_SERVER = 202,
    GYRE__ERROR_PROTOCOL = 203,
    GYRE__ERROR_METHOD = 204,
    GYRE__ERROR_VALUE_SIZE = 205,
    GYRE__ERROR_SIGNATURE = 206,
    GYRE__ERROR_SALT_SIZE = 207,
    GYRE__ERROR_CAS = 301,
    GYRE__ERROR_SEQ = 302,
};

typedef struct gyre__message {
    char type; /* 'q', 'r' or 'e' */
    gyre__method method;
    uint32_t error;
    bool read_only;
    bool from_gyre;
    gyre_bytes transaction;
    gyre_bytes our_address;          /* Compact, as the sender sees it; or empty. */
    const uint8_t *id;               /* NULL if it is missing or of the wrong length. */
    gyre_bytes fields[GYRE__FIELDS]; /* Still encoded; {0} if missing. */
} gyre__message;

/* False for what cannot even be answered with an error. */
bool gyre__message_parse(gyre__message *out, const void *data, size_t len);

/* Points `out` at the message's value, and if it has any of key, number and signature, at those.
 * False if a part is missing or of the wrong type. Leaves the salt empty and verifies nothing. */
bool gyre__message_item(const gyre__message *message, gyre_dht_item *out);

#endif
