/* A check of linearizability that keeps every state the key could be in, with the set of unfinished
 * deeds that have already taken effect in it (Lowe, "Testing for linearizability", 2017). */
#include "history.h"

#include "fake.h"
#include "handoff/meta.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_WORLDS = 8192 };

void deed_request(const deed *what, bool redis, const char *key, uint64_t token, gyre__text *out)
{
    static const struct {
        const char *memcached, *redis, *option;
    } names[VERBS] = {
        [GET] = {"gets", "GET", ""},
        [SET] = {"set", "SET", ""},
        [ADD] = {"add", "SET", "NX"},
        [REPLACE] = {"replace", "SET", "XX"},
        [DELETE] = {"delete", "DEL", ""},
        [INCR] = {"incr", "INCR", ""},
        [APPEND] = {"append", "APPEND", ""},
        [TOUCH] = {"touch", "EXPIRE", ""},
        [CAS] = {"cas", "", ""},
        [META_GET] = {"mg", "", ""},
    };
    const verb v = what->verb;
    char value[24];
    const int len = snprintf(value, sizeof value, "%" PRIu64, v == TOUCH ? 9999 : what->argument);
    const bool bare = v == GET || v == DELETE || v == INCR || v == META_GET;
    if (redis) {
        const char *const args[] = {names[v].redis, key, value, names[v].option};
        const size_t count = bare ? 2 : args[3][0] != '\0' ? 4 : 3;
        gyre__text_printf(out, "*%zu\r\n", count);
        for (size_t i = 0; i < count; i++) {
            gyre__text_printf(out, "$%zu\r\n%s\r\n", strlen(args[i]), args[i]);
        }
    } else if (bare || v == TOUCH) {
        gyre__text_printf(out, "%s %s%s\r\n", names[v].memcached, key,
                          v == INCR       ? " 1"
                          : v == TOUCH    ? " 9999"
                          : v == META_GET ? " v"
                                          : "");
    } else {
        gyre__text_printf(out, "%s %s 0 0 %d", names[v].memcached, key, len);
        gyre__text_printf(out, v == CAS ? " %" PRIu64 "\r\n" : "\r\n", token);
        gyre__text_printf(out, "%s\r\n", value);
    }
}

static uint64_t value_or_nonsense(gyre_bytes text)
{
    return fake_number(text) != 0 ? fake_number(text) : UINT64_MAX;
}

uint64_t deed_reply(deed *what, bool redis, gyre_bytes reply)
{
    static const struct {
        const char *reply;
        uint64_t result;
    } fixed[] = {{"STORED\r\n", 1},     {"DELETED\r\n", 1},   {"TOUCHED\r\n", 1}, {"+OK\r\n", 1},
                 {"NOT_STORED\r\n", 0}, {"NOT_FOUND\r\n", 0}, {"END\r\n", 0},     {"EN\r\n", 0},
                 {"$-1\r\n", 0},        {":0\r\n", 0},        {"EXISTS\r\n", 2}};
    for (size_t i = 0; i < GYRE__COUNT(fixed); i++) {
        if (gyre__bytes_are(reply, fixed[i].reply)) {
            what->result = fixed[i].result;
            return 0;
        }
    }
    const gyre__meta meta = gyre__meta_read(reply);
    gyre_bytes line = {reply.data, reply.len - 2};
    const char *const last = memrchr(line.data, '\n', line.len);
    line = gyre__bytes_after(line,
                             last != NULL ? (size_t)(last + 1 - (const char *)line.data) : redis);
    what->result = value_or_nonsense(meta.found ? meta.value : line);
    return meta.cas;
}

static uint64_t digits(uint64_t value)
{
    return (uint64_t)snprintf(NULL, 0, "%" PRIu64, value);
}

/* The model: changes `*value`, and returns the result. */
static uint64_t apply(const deed *what, bool redis, uint64_t *value)
{
    const bool present = *value != 0;
    bool stores = true;
    switch (what->verb) {
    case GET:
    case META_GET:
        return *value;
    case TOUCH:
        return present;
    case DELETE:
        *value = 0;
        return present;
    case INCR:
        return present || redis ? ++*value : 0;
    case APPEND:
        *value = present || redis ? *value * 10 + what->argument : 0;
        return redis ? digits(*value) : present;
    case CAS:
        /* A token also goes stale when the value is moved or touched. */
        if (!present || *value != what->expected || what->result == 2) {
            return present ? 2 : 0;
        }
        break;
    default:
        stores = what->verb == SET || present == (what->verb == REPLACE);
    }
    *value = stores ? what->argument : *value;
    return stores;
}

typedef struct worlds {
    struct world {
        uint64_t value;
        unsigned applied;
    } at[MOST_WORLDS];
    size_t count;
} worlds;

static void add_world(worlds *all, struct world world)
{
    for (size_t i = 0; i < all->count; i++) {
        if (all->at[i].value == world.value && all->at[i].applied == world.applied) {
            return;
        }
    }
    if (all->count == MOST_WORLDS) {
        abort();
    }
    all->at[all->count++] = world;
}

static void end_deed(worlds *all, const deed **open, unsigned ending, bool redis)
{
    for (size_t i = 0; i < all->count; i++) {
        for (unsigned slot = 0; slot < MOST_AT_ONCE && !(all->at[i].applied >> ending & 1);
             slot++) {
            struct world next = {all->at[i].value, all->at[i].applied | 1U << slot};
            if (open[slot] != NULL && next.applied != all->at[i].applied &&
                (apply(open[slot], redis, &next.value) == open[slot]->result ||
                 open[slot]->unknown)) {
                add_world(all, next);
            }
        }
    }
    const size_t before = all->count;
    all->count = 0;
    for (size_t i = 0; i < before; i++) {
        const struct world world = all->at[i];
        if (world.applied >> ending & 1 || open[ending]->unknown) {
            add_world(all, (struct world){world.value, world.applied & ~(1U << ending)});
        }
    }
}

const deed *history_check(const deed *deeds, size_t count, bool redis, uint64_t initial)
{
    static worlds all;
    const deed *open[MOST_AT_ONCE] = {0};
    all.at[0] = (struct world){initial, 0};
    all.count = 1;
    for (size_t next = 0;;) {
        unsigned first = MOST_AT_ONCE, spare = MOST_AT_ONCE;
        for (unsigned slot = 0; slot < MOST_AT_ONCE; slot++) {
            if (open[slot] == NULL) {
                spare = slot;
            } else if (first == MOST_AT_ONCE || open[slot]->ended < open[first]->ended) {
                first = slot;
            }
        }
        if (next < count && (first == MOST_AT_ONCE || deeds[next].began <= open[first]->ended)) {
            if (spare == MOST_AT_ONCE) {
                abort();
            }
            open[spare] = &deeds[next++];
        } else if (first == MOST_AT_ONCE) {
            return NULL;
        } else {
            end_deed(&all, open, first, redis);
            if (all.count == 0) {
                return open[first];
            }
            open[first] = NULL;
        }
    }
}
