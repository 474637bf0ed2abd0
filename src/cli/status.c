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

static int fetch(json_t **out, const char *admin, gyre_error *err)
{
    gyre__text body = {0};
    int rc = gyre__fetch(&body, admin, "/status", err);
    *out = rc == GYRE_OK ? json_loadb(body.data, body.len, 0, NULL) : NULL;
    gyre__text_free(&body);
    if (rc == GYRE_EINVAL || (rc == GYRE_OK && !json_is_array(json_object_get(*out, "pools")))) {
        rc = gyre__fail(
            err, GYRE_EINVAL,
            "%s is not a proxy's admin endpoint; give the address in its `admin` setting", admin);
    }
    return rc;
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

/* The first pool that is not stable, or NULL. */
static const json_t *find_busy(const json_t *status)
{
    const json_t *pool;
    size_t i = 0;
    while ((pool = json_array_get(json_object_get(status, "pools"), i++)) != NULL &&
           is_stable(pool)) {
    }
    return pool;
}

/* A terminal gets one line that is redrawn, and a log a line for each phase and every 5 s. */
static void show_progress(const json_t *pool, bool terminal, bool due)
{
    gyre__text line = {0};
    put_progress(&line, pool, terminal);
    if (!line.failed && terminal) {
        fprintf(stderr, "\r\033[K\033[?7l%s\033[?7h", line.data); /* Cut, not wrapped. */
    } else if (!line.failed && due) {
        fprintf(stderr, "%s\n", line.data);
    }
    gyre__text_free(&line);
}

static int wait_until_stable(json_t **status, const char *admin, gyre_error *err)
{
    const bool terminal = isatty(STDERR_FILENO);
    char phase[32] = "";
    int rc = GYRE_OK;
    const json_t *pool;
    for (unsigned polls = 0; rc == GYRE_OK && (pool = find_busy(*status)) != NULL; polls++) {
        const json_t *const handoff = json_object_get(pool, "handoff");
        if (flag_of(handoff, "stuck")) {
            rc = gyre__fail(err, GYRE_EIO, "the handoff of pool \"%s\" cannot go on: %s",
                            text_of(pool, "name"), text_of(handoff, "message"));
            break;
        }
        show_progress(pool, terminal,
                      polls % LINE_EVERY_POLLS == 0 || strcmp(phase, text_of(pool, "phase")) != 0);
        snprintf(phase, sizeof phase, "%s", text_of(pool, "phase"));
        nanosleep(&(struct timespec){0, POLL_NS}, NULL);
        json_decref(*status);
        rc = fetch(status, admin, err);
    }
    fputs(terminal ? "\r\033[K" : "", stderr);
    return rc;
}

int gyre__cli_status(int argc, char **argv)
{
    bool wait = false, as_json = false;
    const gyre__usage usage = {
        .command = "status",
        .synopsis = "ADMIN",
        .about = "Shows a running proxy's pools and servers. ADMIN is the address in its `admin` "
                 "setting.",
        .example = "gyre status 127.0.0.1:22280 --wait",
        .options =
            (const gyre__option[]){
                {"wait", NULL, "follow a handoff to its end; fail if it gets stuck", .flag = &wait},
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
    char admin[320];
    snprintf(admin, sizeof admin, "%s%.*s",
             given[strspn(given, "0123456789")] == '\0' ? "127.0.0.1:" : "",
             (int)strcspn(given, url ? "/" : ""), given);
    gyre__address address;
    gyre_error err;
    if (gyre__address_parse(&address, admin, &err) != GYRE_OK) {
        return gyre__cli_misuse("status", "%s", err.message);
    }
    json_t *status;
    int rc = fetch(&status, admin, &err);
    rc = rc == GYRE_OK && wait ? wait_until_stable(&status, admin, &err) : rc;
    const int result = rc == GYRE_OK ? print(status, as_json) : gyre__cli_result(rc, &err);
    json_decref(status);
    return result;
}
