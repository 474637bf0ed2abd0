/* A record names its maps by digest. The maps themselves are under keys of their own, which only a
 * proxy that lacks one reads. */
#include "handoff/state.h"

#include <stdlib.h>

/* Proxies keep a stored map alive, and put it back within RESTOCK_LEASES if it is evicted. */
enum { MAP_TTL = 30 * 24 * 3600, RESTOCK_LEASES = 2, LOST_AFTER_LEASES = 5 };

gyre__chart *gyre__chart_new(gyre__member *member, const gyre_map *map, void *handle,
                             gyre_bytes text)
{
    gyre__chart *const chart = calloc(1, sizeof *chart);
    if (chart == NULL) {
        member->host.release_map(member->host.context, handle);
        return NULL;
    }
    *chart =
        (gyre__chart){.map = map, .handle = handle, .digest = gyre__digest(text), .holders = 1};
    gyre__pack_map(&chart->packed, text);
    if (chart->packed.failed) {
        gyre__chart_release(member, chart);
        return NULL;
    }
    return chart;
}

gyre__chart *gyre__chart_hold(gyre__chart *chart)
{
    chart->holders++;
    return chart;
}

void gyre__chart_release(gyre__member *member, gyre__chart *chart)
{
    if (chart != NULL && --chart->holders == 0) {
        member->host.release_map(member->host.context, chart->handle);
        gyre__text_free(&chart->packed);
        free(chart);
    }
}

static uint32_t add_commands(gyre__member *member, const gyre__move_plan *plan, bool store)
{
    const gyre__chart *const charts[] = {plan->from, plan->to};
    uint32_t count = 0;
    for (size_t i = charts[0] == charts[1]; i < GYRE__COUNT(charts); i++) {
        const gyre__control_key key = gyre__key_numbered(member, "map", charts[i]->digest);
        if (charts[i]->packed.len > GYRE__MAX_PACKED_MAP) {
            continue;
        }
        if (store) {
            member->routes.dialect->put(&member->out, key.text,
                                        gyre__text_bytes(&charts[i]->packed), MAP_TTL);
        } else {
            member->routes.dialect->touch(&member->out, key.text, MAP_TTL);
        }
        count++;
    }
    return count;
}

uint32_t gyre__charts_store(gyre__member *member, const gyre__move_plan *plan)
{
    return add_commands(member, plan, true);
}

static void on_touched(gyre__peer *peer, gyre_bytes replies)
{
    const gyre__dialect *const dialect = peer->member->routes.dialect;
    while (replies.len > 0) {
        peer->lacks_maps |=
            gyre__starts_with(gyre__take_reply(dialect->frame, &replies), dialect->untouched);
    }
}

bool gyre__charts_restock(gyre__peer *peer)
{
    gyre__member *const member = peer->member;
    const bool store = peer->lacks_maps;
    if (!peer->current || (!store && member->now < peer->stock_at)) {
        return false;
    }
    peer->stock_at = member->now + RESTOCK_LEASES * gyre__lease(member);
    peer->lacks_maps = false;
    gyre__peer_exchange(peer, add_commands(member, member->plan, store), store ? NULL : on_touched);
    return true;
}

void gyre__news_forget(gyre__member *member)
{
    for (size_t i = 0; i < 2; i++) {
        gyre__chart_release(member, member->news_charts[i]);
        member->news_charts[i] = NULL;
    }
    member->has_news = member->news_unusable = false;
}

void gyre__news_heard(gyre__member *member, const gyre__record *record)
{
    if ((member->plan == NULL || gyre__record_compare(record, &member->head) > 0) &&
        (!member->has_news || gyre__record_compare(record, &member->news) > 0)) {
        gyre__news_forget(member);
        member->has_news = true;
        member->news = *record;
        member->news_at = member->now;
    }
}

static uint64_t news_digest(const gyre__member *member, size_t side)
{
    return side == 0 && member->news.phase != GYRE__STABLE ? member->news.terms.from
                                                           : member->news.terms.to;
}

static void use_chart(gyre__member *member, gyre__chart *chart)
{
    for (size_t side = 0; chart != NULL && side < 2; side++) {
        if (member->news_charts[side] == NULL && chart->digest == news_digest(member, side)) {
            member->news_charts[side] = gyre__chart_hold(chart);
        }
    }
}

static void on_fetched(gyre__peer *peer, gyre_bytes reply)
{
    gyre__member *const member = peer->member;
    const size_t side = member->news_charts[0] != NULL;
    gyre__stored stored;
    gyre__text text = {0};
    if (member->has_news && member->routes.dialect->loaded(reply, &stored) == NULL &&
        gyre__unpack_map(&text, stored.value, news_digest(member, side))) {
        gyre__chart loaded = {0};
        gyre_error err;
        const gyre_bytes bytes = gyre__text_bytes(&text);
        if (member->host.load_map(member->host.context, bytes, &loaded, &err) == GYRE_OK) {
            gyre__chart *const chart = gyre__chart_new(member, loaded.map, loaded.handle, bytes);
            use_chart(member, chart);
            gyre__chart_release(member, chart);
            peer->fetch_at = 0;
        } else if (!member->news_unusable) {
            member->news_unusable = true;
            gyre__member_log(member, true, "cannot use the map on %s: %s", peer->address,
                             err.message);
        }
    }
    gyre__text_free(&text);
}

bool gyre__charts_fetch(gyre__peer *peer)
{
    gyre__member *const member = peer->member;
    const size_t side = member->news_charts[0] != NULL;
    if (!member->has_news || member->news_charts[side] != NULL || !peer->legible ||
        gyre__record_compare(&peer->read, &member->news) != 0 || member->now < peer->fetch_at) {
        return false;
    }
    peer->fetch_at = member->now + gyre__lease(member) / 4;
    member->routes.dialect->load(&member->out,
                                 gyre__key_numbered(member, "map", news_digest(member, side)).text);
    gyre__peer_exchange(peer, 1, on_fetched);
    return true;
}

/* No proxy that has the map is left, so the pool can only start afresh. */
static void override_lost_map(gyre__member *member)
{
    gyre__chart *const own = member->plan != NULL ? member->plan->to : member->wish.chart;
    if (own == NULL) {
        return;
    }
    const gyre__record record = {
        .terms = gyre__terms_new(member, member->news.terms.epoch + 1, own, own),
        .phase = GYRE__STABLE,
    };
    if (gyre__member_adopt(member, &record, own, own)) {
        gyre__member_log(member, true,
                         "the map that the servers' records name is lost; using this proxy's own, "
                         "without a handoff");
        gyre__news_forget(member);
    }
}

void gyre__news_run(gyre__member *member)
{
    if (!member->has_news || (member->plan == NULL && !member->surveyed)) {
        return;
    }
    use_chart(member, member->wish.chart);
    if (member->plan != NULL) {
        use_chart(member, member->plan->from);
        use_chart(member, member->plan->to);
    }
    if (member->news_charts[0] != NULL && member->news_charts[1] != NULL) {
        if (gyre__member_adopt(member, &member->news, member->news_charts[0],
                               member->news_charts[1])) {
            gyre__news_forget(member);
        }
    } else if (member->news_unusable) {
        gyre__member_stuck(member, "this proxy cannot use the pool's map; see its log");
    } else if (member->now - member->news_at >
               LOST_AFTER_LEASES * member->news.terms.lease * 1000) {
        override_lost_map(member);
    }
}
