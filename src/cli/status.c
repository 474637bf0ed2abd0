#include "cli/cli.h"
#include "cli/commands.h"
#include "net/address.h"
#include "net/fetch.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 24, POLL_NS = 200000000, LINE_EVERY_POLLS = 25 };

typedef struct request {
    char admin[320];
    const char *pool; /* NULL for all. */
    uint64_t version; /* To wait for. */
} request;

static const char *text_of(const json_t *object, const char *key)
{
    const char *const text = json_string_value(json_object_get(object, key));
    return text != NULL ? text : "";
}

static int64_t number_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static bool flag_of(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static bool is_stable(const json_t *pool)
{
    return strcmp(text_of(pool, "phase"), "stable") == 0;
}

/* Adds text that came over the network, with nothing in it that a terminal would act on. */
static void put_plain(gyre__text *out, const char *text, int width)
{
    for (; *text != '\0'; text++) {
        gyre__text_add(out, (unsigned char)*text < ' ' || *text == 0x7F ? "?" : text, 1);
        width -= (*text & 0xC0) != 0x80;
    }
    gyre__text_printf(out, "%*s", width > 0 ? width : 0, "");
}

static int keep_only(json_t *pools, const char *name, gyre_error *err)
{
    for (size_t i = json_array_size(pools); i-- > 0;) {
        if (strcmp(text_of(json_array_get(pools, i), "name"), name) != 0) {
            json_array_remove(pools, i);
        }
    }
    return json_array_size(pools) > 0
               ? GYRE_OK
               : gyre__fail(err, GYRE_EINVAL,
                            "there is no pool \"%s\"; leave --pool out to see all", name);
}

static int fetch(json_t **out, const request *r, gyre_error *err)
{
    const char *const admin = r->admin;
    gyre__text body = {0};
    int rc = gyre__fetch(&body, admin, "/status", err);
    *out = rc == GYRE_OK ? json_loadb(body.data, body.len, 0, NULL) : NULL;
    gyre__text_free(&body);
    if (rc == GYRE_EINVAL || (rc == GYRE_OK && !json_is_array(json_object_get(*out, "pools")))) {
        rc = gyre__fail(
            err, GYRE_EINVAL,
            "%s is not a proxy's admin endpoint; give the address in its `admin` setting", admin);
    }
    return rc == GYRE_OK && r->pool != NULL
               ? keep_only(json_object_get(*out, "pools"), r->pool, err)
               : rc;
}

static void put_progress(gyre__text *out, const json_t *pool, bool bar)
{
    const json_t *const handoff = json_object_get(pool, "handoff");
    const int64_t moved = number_of(handoff, "keys_moved"),
                  all = number_of(handoff, "keys_to_move");
    const double done = all <= 0 ? 0 : moved >= all ? 1 : (double)moved / (double)all;
    put_plain(out, text_of(pool, "name"), 0);
    gyre__text_put(out, ": ");
    put_plain(out, text_of(pool, "phase"), bar ? 8 : 0);
    for (int i = 0; bar && i < BAR_WIDTH; i++) {
        gyre__text_put(out, i < (int)(done * BAR_WIDTH) ? "█" : "░");
    }
    gyre__text_printf(out, "%s %" PRId64, bar ? "" : ",", moved);
    if (all > 0) {
        gyre__text_printf(out, " of %" PRId64, all);
    }
    gyre__text_put(out, " keys moved");
    const json_t *const left = json_object_get(handoff, "seconds_left");
    if (json_is_number(left) && !is_stable(pool)) {
        gyre__text_printf(out, ", %.0f s left", json_number_value(left));
    }
    gyre__text_put(out, flag_of(handoff, "queued") ? "; another change is waiting" : "");
    gyre__text_put(out, text_of(handoff, "message")[0] != '\0' ? "; " : "");
    put_plain(out, text_of(handoff, "message"), 0);
}

static void put_refusal(gyre__text *out, const json_t *refused)
{
    if (number_of(refused, "version") != 0) {
        gyre__text_printf(out, "refused published version %" PRId64 ": ",
                          number_of(refused, "version"));
    } else {
        gyre__text_put(out, "refused the last reload: ");
    }
    put_plain(out, text_of(refused, "message"), 0);
}

static void put_hit_rate(gyre__text *out, const json_t *object, int width)
{
    const double hits = (double)number_of(object, "hits"),
                 reads = hits + (double)number_of(object, "misses");
    if (reads > 0) {
        gyre__text_printf(out, "%*.1f%%", width > 0 ? width - 1 : 0, 100 * hits / reads);
    } else {
        gyre__text_printf(out, "%*s", width, "-");
    }
}

static void put_nodes(gyre__text *out, const json_t *nodes)
{
    size_t i, width = strlen("node");
    const json_t *node;
    for (i = 0; (node = json_array_get(nodes, i)) != NULL; i++) {
        const size_t len = strlen(text_of(node, "name"));
        width = len > width ? len : width;
    }
    gyre__text_printf(out, "  %-*s %12s %9s %8s  state\n", (int)width, "node", "requests",
                      "hit rate", "errors");
    for (i = 0; (node = json_array_get(nodes, i)) != NULL; i++) {
        gyre__text_put(out, "  ");
        put_plain(out, text_of(node, "name"), (int)width);
        gyre__text_printf(out, " %12" PRId64, number_of(node, "requests"));
        put_hit_rate(out, node, 10);
        gyre__text_printf(out, " %8" PRId64 "  %s%s%s", number_of(node, "errors"),
                          flag_of(node, "ejected") ? "ejected, " : "",
                          flag_of(node, "marked_down") ? "marked down, " : "",
                          flag_of(node, "up") ? "up" : "down: ");
        put_plain(out, text_of(node, "error"), 0);
        gyre__text_put(out, "\n");
    }
}

static void put_pool(gyre__text *out, const json_t *pool)
{
    const json_t *const handoff = json_object_get(pool, "handoff");
    if (is_stable(pool) && number_of(handoff, "finished") == 0 &&
        text_of(handoff, "message")[0] == '\0') {
        put_plain(out, text_of(pool, "name"), 0);
        gyre__text_put(out, ": stable");
    } else {
        put_progress(out, pool, false);
    }
    if (json_is_object(json_object_get(pool, "refused"))) {
        gyre__text_put(out, "\n  ");
        put_refusal(out, json_object_get(pool, "refused"));
    }
    gyre__text_put(out, "\n  ");
    put_plain(out, text_of(pool, "protocol"), 0);
    gyre__text_put(out, " on ");
    put_plain(out, text_of(pool, "listen"), 0);
    gyre__text_printf(out, ", map version %" PRId64, number_of(pool, "version"));
    if (number_of(pool, "confirmed_at") != 0) {
        gyre__text_printf(out, " (confirmed %" PRId64 " s ago)",
                          time(NULL) - number_of(pool, "confirmed_at"));
    } else if (flag_of(pool, "follows")) {
        gyre__text_put(out, " (not confirmed in the DHT)");
    }
    gyre__text_printf(
        out, "\n  clients %" PRId64 ", requests %" PRId64 ", errors %" PRId64 ", hit rate ",
        number_of(pool, "clients"), number_of(pool, "requests"), number_of(pool, "errors"));
    put_hit_rate(out, pool, 0);
    gyre__text_put(out, "\n\n");
    put_nodes(out, json_object_get(pool, "nodes"));
}

static int print(const json_t *status, bool as_json)
{
    if (as_json) {
        json_dumpf(status, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
        putchar('\n');
        return GYRE__EXIT_OK;
    }
    gyre__text out = {0};
    const json_t *pool;
    for (size_t i = 0; (pool = json_array_get(json_object_get(status, "pools"), i)) != NULL; i++) {
        gyre__text_put(&out, i > 0 ? "\n" : "");
        put_pool(&out, pool);
    }
    return gyre__cli_print(&out);
}

static bool is_behind(const json_t *pool, const request *r)
{
    return (uint64_t)number_of(pool, "version") < r->version;
}

/* A follower may yet be sent the version that is wanted, whatever it refused before. */
static bool has_refused(const json_t *pool, const request *r)
{
    const json_t *const refused = json_object_get(pool, "refused");
    return json_is_object(refused) &&
           !(flag_of(pool, "follows") && (uint64_t)number_of(refused, "version") < r->version);
}

/* The first pool that has not arrived, or NULL. */
static const json_t *find_busy(const json_t *status, const request *r)
{
    const json_t *pool;
    size_t i = 0;
    while ((pool = json_array_get(json_object_get(status, "pools"), i++)) != NULL &&
           is_stable(pool) && !is_behind(pool, r) && !has_refused(pool, r)) {
    }
    return pool;
}

static int check_hope(const json_t *pool, const request *r, gyre_error *err)
{
    const json_t *const handoff = json_object_get(pool, "handoff");
    gyre__text why = {0};
    if (has_refused(pool, r)) {
        put_refusal(&why, json_object_get(pool, "refused"));
    } else if (flag_of(handoff, "stuck")) {
        gyre__text_put(&why, "cannot go on with its handoff: ");
        put_plain(&why, text_of(handoff, "message"), 0);
    } else {
        return GYRE_OK;
    }
    const int rc =
        why.failed ? gyre__no_memory(err)
                   : gyre__fail(err, GYRE_EIO, "pool \"%s\" %s", text_of(pool, "name"), why.data);
    gyre__text_free(&why);
    return rc;
}

/* A terminal gets one line that is redrawn, and a log a line for each phase and every 5 s. */
static void show_progress(const json_t *pool, const request *r, bool terminal, bool due)
{
    gyre__text line = {0};
    if (is_stable(pool)) {
        put_plain(&line, text_of(pool, "name"), 0);
        gyre__text_printf(&line, ": at version %" PRId64 ", waiting for %" PRIu64,
                          number_of(pool, "version"), r->version);
    } else {
        put_progress(&line, pool, terminal);
    }
    if (!line.failed && terminal) {
        fprintf(stderr, "\r\033[K\033[?7l%s\033[?7h", line.data); /* Cut, not wrapped. */
    } else if (!line.failed && due) {
        fprintf(stderr, "%s\n", line.data);
    }
    gyre__text_free(&line);
}

static int wait_until_stable(json_t **status, const request *r, gyre_error *err)
{
    const bool terminal = isatty(STDERR_FILENO);
    char phase[32] = "";
    int rc = GYRE_OK;
    const json_t *pool;
    for (unsigned polls = 0; rc == GYRE_OK && (pool = find_busy(*status, r)) != NULL; polls++) {
        rc = check_hope(pool, r, err);
        if (rc != GYRE_OK) {
            break;
        }
        show_progress(pool, r, terminal,
                      polls % LINE_EVERY_POLLS == 0 || strcmp(phase, text_of(pool, "phase")) != 0);
        snprintf(phase, sizeof phase, "%s", text_of(pool, "phase"));
        nanosleep(&(struct timespec){0, POLL_NS}, NULL);
        json_decref(*status);
        rc = fetch(status, r, err);
    }
    fputs(terminal ? "\r\033[K" : "", stderr);
    return rc;
}

int gyre__cli_status(int argc, char **argv)
{
    request r = {0};
    bool wait = false, as_json = false;
    const gyre__usage usage = {
        .command = "status",
        .synopsis = "ADMIN",
        .about = "Shows a running proxy's pools and servers. ADMIN is the address in its `admin` "
                 "setting.",
        .example = "gyre status 127.0.0.1:22280 --wait",
        .options =
            (const gyre__option[]){
                {"wait", NULL, "follow a handoff to its end; fail if it is stuck or was refused",
                 .flag = &wait},
                {"wait-for", "VERSION", "the same, once the map has reached this version",
                 .number = &r.version, .min = 1, .max = INT64_MAX},
                {"pool", "NAME", "only this pool", .text = &r.pool},
                {"json", NULL, "print the endpoint's /status", .flag = &as_json},
                {0},
            },
        .min_operands = 1,
        .max_operands = 1,
    };
    gyre__list operands;
    gyre__cli_parse(&usage, argc, argv, &operands);

    /* The live page's URL will do, and so will a port alone, as in the setting. */
    const char *given = operands.items[0];
    const bool url = strncmp(given, "http://", strlen("http://")) == 0;
    given += url ? strlen("http://") : given[0] == ':';
    snprintf(r.admin, sizeof r.admin, "%s%.*s",
             given[strspn(given, "0123456789")] == '\0' ? "127.0.0.1:" : "",
             (int)strcspn(given, url ? "/" : ""), given);
    gyre__address address;
    gyre_error err;
    if (gyre__address_parse(&address, r.admin, &err) != GYRE_OK) {
        return gyre__cli_misuse("status", "%s", err.message);
    }
    json_t *status;
    int rc = fetch(&status, &r, &err);
    rc = rc == GYRE_OK && (wait || r.version > 0) ? wait_until_stable(&status, &r, &err) : rc;
    const int result = rc == GYRE_OK ? print(status, as_json) : gyre__cli_result(rc, &err);
    json_decref(status);
    return result;
}
