#include "dht/run.h"

#include "dht/address.h"

#include <stdlib.h>

enum { PARALLEL = 4, SEEDS = 2 * GYRE__K, MAX_REFERRALS = 2 * GYRE__K };

/* What a node's reply to the lookup said. */
typedef struct note {
    int64_t holds;
    size_t token_len;
    uint8_t token[];
} note;

static void seed(gyre__lookup *lookup, const gyre__realm *realm)
{
    const gyre_dht *dht = realm->dht;
    const gyre__contact *closest[SEEDS];
    const size_t good = gyre__table_closest(&realm->table, &lookup->target, true, closest, SEEDS);
    const size_t count =
        good > 0 ? good
                 : gyre__table_closest(&realm->table, &lookup->target, false, closest, SEEDS);
    for (size_t i = 0; i < count; i++) {
        gyre__lookup_add(lookup, &closest[i]->id, &closest[i]->addr, 1);
    }
    /* Our contacts may be an island of nodes that joined through us. Looking our own id up through
     * the bootstrap nodes as well introduces us to our neighbours on the mainland. */
    const bool joining = gyre__id_equal(&lookup->target, &realm->table.self);
    for (uint32_t i = 0; i < dht->bootstrap_count && (good == 0 || joining); i++) {
        if (dht->bootstrap[i].family == realm->family) {
            gyre__lookup_add(lookup, NULL, &dht->bootstrap[i], 1);
        }
    }
}

void gyre__run_start(gyre_dht *dht, gyre__search *search)
{
    gyre__run *run = calloc(1, sizeof *run);
    if (run == NULL) {
        return;
    }
    search->run = run;
    run->started_ms = dht->now_ms;
    gyre__findings_add_own(&run->findings, &search->question, dht);
    for (int i = 0; i < GYRE__REALMS; i++) {
        const gyre__realm *realm = &dht->realms[i];
        if (!gyre__realm_is_on(realm) || (search->only != NULL && search->only != realm) ||
            (run->lookups[i] = calloc(1, sizeof(gyre__lookup))) == NULL) {
            continue;
        }
        gyre__lookup *lookup = run->lookups[i];
        lookup->target = gyre__wire_id(search->question.target);
        lookup->parallel = PARALLEL;
        if (search->direct.family != 0) {
            gyre__lookup_add(lookup, NULL, &search->direct, 1);
        } else {
            seed(lookup, realm);
        }
    }
}

void gyre__run_free(gyre__search *search)
{
    gyre__run *run = search->run;
    if (run == NULL) {
        return;
    }
    for (int i = 0; i < GYRE__REALMS; i++) {
        if (run->lookups[i] != NULL) {
            gyre__lookup_clear(run->lookups[i]);
            free(run->lookups[i]);
        }
    }
    gyre__findings_free(&run->findings);
    free(run);
    search->run = NULL;
}

static gyre__method method_now(const gyre__search *search)
{
    const gyre__method reading = search->question.method;
    if (!search->run->writing) {
        return reading;
    }
    return reading == GYRE__GET ? GYRE__PUT : GYRE__ANNOUNCE_PEER;
}

static void ask(gyre_dht *dht, gyre__search *search, const gyre__candidate *candidate)
{
    const gyre__question *question = &search->question;
    const gyre__method method = method_now(search);
    const note *noted = candidate->note;
    const bool is_signed = gyre__question_is_signed(question);
    gyre__arguments arguments = {0};
    gyre_bytes token;
    if (method != GYRE__PING && method != GYRE__PUT) {
        arguments.target = question->target;
    }
    if (search->run->writing) {
        token = (gyre_bytes){noted->token, noted->token_len};
        arguments.token = &token;
        arguments.item = question->item;
        arguments.port = method == GYRE__ANNOUNCE_PEER ? &search->port : NULL;
        /* Not on a second attempt: the first may have landed and only its reply been lost. */
        const bool replaces = is_signed && noted->holds != GYRE__NO_ITEM;
        arguments.cas = replaces && candidate->attempts == 1 ? &noted->holds : NULL;
    } else if (is_signed && noted == NULL) {
        /* Asked without a number, libtorrent may give an unsigned value with the same target. */
        arguments.seq = &question->have;
    }
    search->run->queries++;
    gyre__call_send(dht,
                    (gyre__call){.id = candidate->id,
                                 .to = candidate->addr,
                                 .nameless = candidate->nameless,
                                 .method = method,
                                 .search = search->name},
                    &arguments);
}

static uint64_t ask_all(gyre_dht *dht, gyre__search *search)
{
    const gyre__waits waits = gyre__rtt_waits(&dht->rtt);
    uint64_t next_ms = 0;
    for (int i = 0; i < GYRE__REALMS; i++) {
        gyre__lookup *lookup = search->run->lookups[i];
        uint64_t wake_ms = 0;
        const gyre__candidate *candidate;
        while (lookup && (candidate = gyre__lookup_next(lookup, waits, dht->now_ms, &wake_ms))) {
            ask(dht, search, candidate);
        }
        next_ms = next_ms == 0 || (wake_ms != 0 && wake_ms < next_ms) ? wake_ms : next_ms;
    }
    return next_ms;
}

static bool has_enough(const gyre__search *search)
{
    if (search->fills != GYRE__NO_BUCKET) {
        const gyre__table *table = &search->only->table;
        return search->fills >= table->depth ||
               (search->run->queries > 0 &&
                gyre__bucket_good(&table->buckets[search->fills]) == GYRE__K);
    }
    return search->question.item == NULL && search->run->findings.item != NULL;
}

static bool in_conflict(const gyre__search *search)
{
    const gyre_dht_item *ours = search->question.item;
    const gyre_dht_item *found = search->run->findings.item;
    return search->writes && !search->run->writing && ours != NULL && found != NULL &&
           (found->seq > ours->seq ||
            (found->seq == ours->seq && !gyre__bytes_equal(found->value, ours->value)));
}

static void keep_closest(gyre__run *run)
{
    for (int i = 0; i < GYRE__REALMS; i++) {
        if (run->lookups[i] != NULL) {
            gyre__lookup_keep_closest(run->lookups[i]);
        }
    }
}

static void start_writing(gyre_dht *dht, gyre__search *search)
{
    gyre__run *run = search->run;
    uint32_t others = 0;
    bool among_closest = false;
    for (int i = 0; i < GYRE__REALMS; i++) {
        gyre__lookup *lookup = run->lookups[i];
        if (lookup != NULL && lookup->count > 0) {
            others += lookup->count;
            among_closest |= lookup->count < GYRE__K ||
                             gyre__id_closer(&lookup->target, &dht->realms[i].table.self,
                                             &lookup->candidates[GYRE__K - 1].id);
            gyre__lookup_ask_again(lookup);
        }
    }
    run->writing = others > 0;
    const gyre_dht_item *item = search->question.item;
    if (item != NULL && (among_closest || others == 0) && !dht->options[GYRE_DHT_READ_ONLY]) {
        const gyre__deposit deposit = {search->question.target, &(gyre_addr){.family = 4},
                                       dht->options[GYRE_DHT_MAX_ITEMS], dht->now_ms};
        gyre__store_item(&dht->items[item->is_signed], &deposit, item, NULL);
    }
}

uint64_t gyre__run_advance(gyre_dht *dht, gyre__search *search)
{
    gyre__run *run = search->run;
    uint64_t wake_ms = has_enough(search) ? 0 : ask_all(dht, search);
    if (wake_ms == 0 && !run->writing) {
        /* Again, because others may have written to this node meanwhile. */
        gyre__findings_add_own(&run->findings, &search->question, dht);
        keep_closest(run);
        if (search->writes && !in_conflict(search)) {
            start_writing(dht, search);
            wake_ms = ask_all(dht, search);
        }
    }
    if (wake_ms == 0) {
        keep_closest(run);
    }
    return wake_ms;
}

static void follow_referrals(gyre__lookup *lookup, const gyre__realm *realm,
                             const gyre_addr *teller, const gyre__message *reply, uint32_t hops)
{
    gyre_bytes nodes;
    if (!gyre__bencode_string(reply->fields[realm->family == 4 ? GYRE__F_NODES : GYRE__F_NODES6],
                              &nodes)) {
        return;
    }
    const size_t size = gyre__node_size(realm);
    for (size_t i = 0; i < nodes.len / size && i < MAX_REFERRALS; i++) {
        const uint8_t *entry = (const uint8_t *)nodes.data + i * size;
        const gyre__id id = gyre__wire_id(entry);
        const gyre_addr addr = gyre__addr_unpack(entry + GYRE_DHT_ID_SIZE, size - GYRE_DHT_ID_SIZE);
        if (!gyre__id_equal(&id, &realm->table.self) && gyre__addr_may_refer(teller, &addr)) {
            gyre__lookup_add(lookup, &id, &addr, hops);
        }
    }
}

static void take_note(gyre__search *search, gyre__candidate *candidate, const gyre__message *reply,
                      int64_t holds)
{
    gyre_bytes token = {"", 0};
    const bool has_token = gyre__bencode_string(reply->fields[GYRE__F_TOKEN], &token);
    note *noted = has_token || !search->writes ? malloc(sizeof *noted + token.len) : NULL;
    if (noted == NULL) {
        candidate->state = GYRE__USELESS;
        return;
    }
    *noted = (note){holds, token.len};
    memcpy(noted->token, token.data, token.len);
    /* Other software numbers items from 0, and holds those back when asked for "above 0". */
    if (candidate->note == NULL && holds == 0 && search->question.have == 0 &&
        reply->fields[GYRE__F_V].len == 0) {
        candidate->state = GYRE__UNASKED;
    }
    free(candidate->note);
    candidate->note = noted;
}

void gyre__run_replied(gyre_dht *dht, gyre__search *search, const gyre__call *call,
                       const gyre__message *reply)
{
    gyre__run *run = search->run;
    const gyre__realm *realm = gyre__realm_of(dht, &call->to);
    gyre__lookup *lookup = run->lookups[realm - dht->realms];
    if (lookup == NULL || call->method != method_now(search) || call->sent_ms < run->started_ms) {
        return;
    }
    const int64_t holds = reply->type == 'r' && !run->writing
                              ? gyre__findings_add(&run->findings, &search->question, reply)
                              : GYRE__NO_ITEM;
    gyre__candidate *candidate = gyre__lookup_awaited(lookup, &call->to);
    if (candidate == NULL) {
        return;
    }
    run->foreign += !reply->from_gyre;
    if (reply->type == 'e') {
        run->refusal = reply->error;
        candidate->state = GYRE__USELESS;
        return;
    }
    if (run->writing) {
        candidate->state = GYRE__ANSWERED;
        return;
    }
    const uint32_t hops = candidate->hops;
    const gyre__id id = gyre__wire_id(reply->id);
    if (holds == GYRE__FALSE_ITEM || gyre__id_equal(&id, &realm->table.self) ||
        !gyre__dht_accepts(dht, reply->id, &call->to)) {
        candidate->state = GYRE__USELESS;
    } else if ((candidate = gyre__lookup_answered(lookup, candidate, &id)) != NULL &&
               (search->writes || search->question.method == GYRE__GET)) {
        take_note(search, candidate, reply, holds);
    }
    if (search->direct.family == 0) {
        follow_referrals(lookup, realm, &call->to, reply, hops + 1);
    }
}

static gyre_dht_outcome outcome_of(const gyre__search *search, const gyre_dht_result *result)
{
    const gyre__method method = search->question.method;
    if (in_conflict(search)) {
        return GYRE_DHT_CONFLICT;
    }
    if (!search->writes && (result->item != NULL || result->peer_count > 0)) {
        return GYRE_DHT_DONE;
    }
    if (result->node_count == 0) {
        return search->run->writing || result->refusal != 0 ? GYRE_DHT_REFUSED
                                                            : GYRE_DHT_UNREACHABLE;
    }
    return !search->writes && (method == GYRE__GET || method == GYRE__GET_PEERS)
               ? GYRE_DHT_NOT_FOUND
               : GYRE_DHT_DONE;
}

void gyre__run_report(const gyre_dht *dht, const gyre__search *search)
{
    const gyre__run *run = search->run;
    const gyre__findings *found = &run->findings;
    gyre_dht_contact nodes[GYRE__REALMS * GYRE__K];
    gyre_dht_result result = {
        .target = search->question.target,
        .nodes = nodes,
        .peers = found->peers,
        .peer_count = found->peer_count,
        .item = found->item,
        .samples = {found->samples, found->samples_len},
        .foreign = run->foreign,
        .refusal = run->refusal,
        .queries = run->queries,
        .elapsed_ms = dht->now_ms - run->started_ms,
    };
    const int64_t newest = found->item != NULL ? found->item->seq : search->question.have;
    for (int i = 0; i < GYRE__REALMS; i++) {
        for (uint32_t j = 0; run->lookups[i] != NULL && j < run->lookups[i]->count; j++) {
            const gyre__candidate *candidate = &run->lookups[i]->candidates[j];
            const note *noted = candidate->note;
            result.hops = result.node_count == 0 ? candidate->hops : result.hops;
            result.copies += run->writing || (noted != NULL && noted->holds == newest);
            gyre__id_write(nodes[result.node_count].id, GYRE_DHT_ID_SIZE, &candidate->id);
            nodes[result.node_count++].addr = candidate->addr;
        }
    }
    result.outcome = outcome_of(search, &result);
    if (search->done != NULL) {
        search->done(search->context, &result);
    }
}
