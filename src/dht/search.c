#include "dht/search.h"

#include "base/error.h"
#include "dht/address.h"
#include "dht/item.h"
#include "dht/run.h"

#include <stdlib.h>

enum { MAX_SEARCHES = 1024, MAX_RUNNING = 16, NO_MEMORY_RETRY_MS = 1000 };

gyre__search *gyre__search_new(gyre_dht *dht, gyre__method method, const uint8_t *target,
                               gyre_error *err)
{
    if (dht->search_count == MAX_SEARCHES) {
        gyre__set_error(err, GYRE_ELIMIT, 0, "%d searches are unfinished; wait for some to end",
                        MAX_SEARCHES);
        return NULL;
    }
    gyre__search *search = calloc(1, sizeof *search);
    if (search == NULL) {
        (void)gyre__no_memory(err);
        return NULL;
    }
    search->name = ++dht->last_search;
    search->question.method = method;
    memcpy(search->question.target, target, GYRE_DHT_ID_SIZE);
    search->fills = GYRE__NO_BUCKET;
    gyre__search **end = &dht->searches;
    while (*end != NULL) {
        end = &(*end)->next;
    }
    *end = search;
    dht->search_count++;
    dht->search_ms = 0;
    return search;
}

static void unlink_search(gyre_dht *dht, gyre__search **link)
{
    gyre__search *search = *link;
    *link = search->next;
    dht->search_count--;
    gyre__run_free(search);
    free(search->question.item);
    free(search);
}

void gyre__searches_free(gyre_dht *dht)
{
    while (dht->searches != NULL) {
        unlink_search(dht, &dht->searches);
    }
}

static gyre__search *named(const gyre_dht *dht, gyre_dht_search name)
{
    gyre__search *search = dht->searches;
    while (search != NULL && search->name != name) {
        search = search->next;
    }
    return search;
}

void gyre__search_replied(gyre_dht *dht, const gyre__call *call, const gyre__message *reply)
{
    gyre__search *search = named(dht, call->search);
    if (search != NULL && search->run != NULL) {
        gyre__run_replied(dht, search, call, reply);
        search->wake_ms = 0;
    }
}

/* Returns true if a run ended. */
static bool advance(gyre_dht *dht, gyre__search *search)
{
    search->wake_ms = gyre__run_advance(dht, search);
    if (search->wake_ms != 0) {
        return false;
    }
    gyre__run_report(dht, search);
    gyre__run_free(search);
    search->cancelled |= search->repeat_ms == 0;
    search->wake_ms = dht->now_ms + gyre__earlier(search->repeat_ms, UINT64_MAX - dht->now_ms);
    return true;
}

/* Callbacks only append to the list or mark searches cancelled, so walking it stays safe. */
void gyre__searches_run(gyre_dht *dht)
{
    uint32_t running = 0;
    for (const gyre__search *search = dht->searches; search != NULL; search = search->next) {
        running += search->run != NULL && !search->cancelled;
    }
    /* What callbacks add waits for the next call, or a search that ends at once and starts another
     * would never give the host its turn. */
    const gyre_dht_search last = dht->last_search;
    bool queued = false;
    dht->search_ms = UINT64_MAX;
    for (gyre__search **link = &dht->searches; *link != NULL && (*link)->name <= last;) {
        gyre__search *search = *link;
        const bool due = !search->cancelled && search->wake_ms <= dht->now_ms;
        if (due && search->run == NULL && running < MAX_RUNNING) {
            gyre__run_start(dht, search);
            running += search->run != NULL;
            search->wake_ms = dht->now_ms + NO_MEMORY_RETRY_MS;
        }
        if (due && search->run != NULL) {
            running -= advance(dht, search);
        }
        if (search->cancelled) {
            unlink_search(dht, link);
            continue;
        }
        if (search->wake_ms > dht->now_ms) {
            dht->search_ms = gyre__earlier(dht->search_ms, search->wake_ms);
        } else {
            queued = true;
        }
        link = &search->next;
    }
    if (queued && running < MAX_RUNNING) {
        dht->search_ms = 0;
    }
}

void gyre_dht_repeat(gyre_dht *dht, gyre_dht_search search, uint64_t interval_ms)
{
    gyre__search *found = named(dht, search);
    if (found != NULL) {
        found->repeat_ms = interval_ms;
    }
}

void gyre_dht_cancel(gyre_dht *dht, gyre_dht_search search)
{
    gyre__search *found = named(dht, search);
    if (found != NULL) {
        found->cancelled = true;
        dht->search_ms = 0;
    }
}

static gyre_dht_search hand_over(gyre__search *search, gyre_dht_callback *done, void *context)
{
    if (search == NULL) {
        return 0;
    }
    search->done = done;
    search->context = context;
    return search->name;
}

static gyre__search *ask_one(gyre_dht *dht, gyre__method method, const gyre_addr *addr,
                             gyre_error *err)
{
    if (!gyre__addr_is_unicast(addr)) {
        gyre__set_error(err, GYRE_EINVAL, 0, "that is not the address and port of one node");
        return NULL;
    }
    gyre__search *search = gyre__search_new(dht, method, gyre__realm_of(dht, addr)->id, err);
    if (search != NULL) {
        search->direct = *addr;
        search->only = gyre__realm_of(dht, addr);
    }
    return search;
}

static gyre__search *ask_about(gyre_dht *dht, const gyre_dht_item *item, gyre_error *err)
{
    uint8_t target[GYRE_DHT_ID_SIZE];
    gyre_dht_target(target, item);
    gyre_dht_item *copy = gyre__item_copy(item);
    if (copy == NULL) {
        (void)gyre__no_memory(err);
        return NULL;
    }
    gyre__search *search = gyre__search_new(dht, GYRE__GET, target, err);
    if (search == NULL) {
        free(copy);
        return NULL;
    }
    copy->seq = copy->is_signed ? copy->seq : 0;
    search->question.item = copy;
    return search;
}

gyre_dht_search gyre_dht_ping(gyre_dht *dht, const gyre_addr *addr, gyre_dht_callback *done,
                              void *context, gyre_error *err)
{
    return hand_over(ask_one(dht, GYRE__PING, addr, err), done, context);
}

gyre_dht_search gyre_dht_sample(gyre_dht *dht, const gyre_addr *addr, gyre_dht_callback *done,
                                void *context, gyre_error *err)
{
    return hand_over(ask_one(dht, GYRE__SAMPLE_INFOHASHES, addr, err), done, context);
}

gyre_dht_search gyre_dht_find(gyre_dht *dht, const uint8_t id[GYRE_DHT_ID_SIZE],
                              gyre_dht_callback *done, void *context, gyre_error *err)
{
    return hand_over(gyre__search_new(dht, GYRE__FIND_NODE, id, err), done, context);
}

gyre_dht_search gyre_dht_peers(gyre_dht *dht, const uint8_t info_hash[GYRE_DHT_ID_SIZE],
                               gyre_dht_callback *done, void *context, gyre_error *err)
{
    return hand_over(gyre__search_new(dht, GYRE__GET_PEERS, info_hash, err), done, context);
}

gyre_dht_search gyre_dht_announce(gyre_dht *dht, const uint8_t info_hash[GYRE_DHT_ID_SIZE],
                                  uint16_t port, gyre_dht_callback *done, void *context,
                                  gyre_error *err)
{
    gyre__search *search = gyre__search_new(dht, GYRE__GET_PEERS, info_hash, err);
    if (search != NULL) {
        search->writes = true;
        search->port = port;
    }
    return hand_over(search, done, context);
}

gyre_dht_search gyre_dht_get(gyre_dht *dht, const uint8_t target[GYRE_DHT_ID_SIZE],
                             gyre_dht_callback *done, void *context, gyre_error *err)
{
    return hand_over(gyre__search_new(dht, GYRE__GET, target, err), done, context);
}

gyre_dht_search gyre_dht_get_signed(gyre_dht *dht, const uint8_t public_key[GYRE_DHT_KEY_SIZE],
                                    gyre_bytes salt, int64_t have, gyre_dht_callback *done,
                                    void *context, gyre_error *err)
{
    if (salt.len > GYRE_DHT_MAX_SALT) {
        gyre__set_error(err, GYRE_ELIMIT, 0, "the salt has %zu bytes; the limit is %d", salt.len,
                        GYRE_DHT_MAX_SALT);
        return 0;
    }
    gyre_dht_item wanted = {.is_signed = true, .salt = salt};
    memcpy(wanted.public_key, public_key, sizeof wanted.public_key);
    gyre__search *search = ask_about(dht, &wanted, err);
    if (search != NULL) {
        search->question.have = have > 0 ? have : 0;
    }
    return hand_over(search, done, context);
}

gyre_dht_search gyre_dht_put(gyre_dht *dht, const gyre_dht_item *item, gyre_dht_callback *done,
                             void *context, gyre_error *err)
{
    gyre__search *search = gyre_dht_verify(item, err) == GYRE_OK ? ask_about(dht, item, err) : NULL;
    if (search != NULL) {
        search->writes = true;
    }
    return hand_over(search, done, context);
}
