#include "dht/kad/table.h"

#include "dht/address.h"

#include <stdlib.h>

enum {
    /* BEP 5 calls a node good for 15 minutes. Checking before then keeps every live one good. */
    QUIET_MS = 12 * 60 * 1000,
    CHECK_LOST_MS = 30 * 1000,
    BAD_MISSES = 2,
    DROP_MISSES = 5,
    /* A table this small keeps its dead and goes on asking them: the fault may be a partition or
     * our own link, and they are the way back. */
    SMALL_TABLE = 32,
    MAX_RETRY_S = 60,
    MAX_IN_SUBNET = 2,
};

void gyre__table_free(gyre__table *table)
{
    free(table->buckets);
    *table = (gyre__table){.self = table->self};
}

static bool is_good(const gyre__contact *contact)
{
    return contact->proven && contact->misses == 0;
}

static uint32_t index_of(const gyre__table *table, const gyre__id *id)
{
    const uint32_t shared = gyre__id_shared(&table->self, id);
    return shared < table->depth ? shared : table->depth - 1;
}

static gyre__contact *find(gyre__contact *list, size_t count, const gyre__id *id)
{
    for (size_t i = 0; i < count; i++) {
        if (gyre__id_equal(&list[i].id, id)) {
            return &list[i];
        }
    }
    return NULL;
}

static gyre__contact take(gyre__contact *list, uint8_t *count, gyre__contact *member)
{
    const gyre__contact taken = *member;
    --*count;
    memmove(member, member + 1, (size_t)(list + *count - member) * sizeof *member);
    return taken;
}

static void schedule(gyre__table *table, gyre__contact *contact, uint64_t check_ms)
{
    contact->check_ms = check_ms;
    table->next_ms = check_ms < table->next_ms ? check_ms : table->next_ms;
}

static void append(gyre__table *table, gyre__bucket *bucket, const gyre__contact *contact)
{
    gyre__contact *place = &bucket->contacts[bucket->count++];
    *place = *contact;
    schedule(table, place, place->check_ms);
    table->size++;
}

/* Ids cost nothing, addresses do. Private networks are exempt: a fleet shares one subnet. */
static bool crowds(const gyre__bucket *bucket, const gyre_addr *addr)
{
    const bool limited = gyre__addr_is_public(addr);
    size_t neighbours = 0;
    for (size_t i = 0; i < bucket->count; i++) {
        const gyre_addr *other = &bucket->contacts[i].addr;
        if (gyre__same_addr(addr, other) ||
            (limited && gyre__same_subnet(addr, other) &&
             (gyre__same_host(addr, other) || ++neighbours == MAX_IN_SUBNET))) {
            return true;
        }
    }
    return false;
}

static void drop(gyre__table *table, gyre__bucket *bucket, gyre__contact *contact)
{
    take(bucket->contacts, &bucket->count, contact);
    table->size--;
}

static void promote_spares(gyre__table *table, gyre__bucket *bucket)
{
    while (bucket->count < GYRE__K && bucket->spare_count > 0) {
        const gyre__contact *spare = &bucket->spares[--bucket->spare_count];
        if (!crowds(bucket, &spare->addr)) {
            append(table, bucket, spare);
        }
    }
}

static void add_spare(gyre__bucket *bucket, const gyre__contact *contact)
{
    gyre__contact *oldest = NULL;
    for (size_t i = bucket->spare_count; i-- > 0;) {
        gyre__contact *spare = &bucket->spares[i];
        const bool yields = contact->proven || !spare->proven;
        if (gyre__id_equal(&spare->id, &contact->id)) {
            *spare = yields ? *contact : *spare;
            return;
        }
        oldest = yields ? spare : oldest;
    }
    if (bucket->spare_count == GYRE__SPARES && oldest != NULL) {
        take(bucket->spares, &bucket->spare_count, oldest);
    }
    if (bucket->spare_count < GYRE__SPARES) {
        bucket->spares[bucket->spare_count++] = *contact;
    }
}

/* The last bucket never has spares, because it splits instead. */
static bool split(gyre__table *table, uint64_t now_ms)
{
    gyre__bucket *buckets = reallocarray(table->buckets, table->depth + 1, sizeof *buckets);
    if (buckets == NULL) {
        return false;
    }
    table->buckets = buckets;
    gyre__bucket *near = &buckets[table->depth++];
    *near = (gyre__bucket){.refresh_ms = now_ms + GYRE__REFRESH_MS};
    gyre__bucket *far = table->depth > 1 ? near - 1 : near;
    for (size_t i = far->count; i-- > 0;) {
        if (index_of(table, &far->contacts[i].id) == table->depth - 1) {
            near->contacts[near->count++] = take(far->contacts, &far->count, &far->contacts[i]);
        }
    }
    return true;
}

static gyre__contact *weakest(gyre__bucket *bucket)
{
    for (size_t i = 0; i < bucket->count; i++) {
        if (!bucket->contacts[i].proven || bucket->contacts[i].misses >= BAD_MISSES) {
            return &bucket->contacts[i];
        }
    }
    return NULL;
}

/* A node that comes back with a new id must not stay listed under its old one. */
static void forget_address(gyre__table *table, const gyre_addr *addr)
{
    for (gyre__bucket *bucket = table->buckets; bucket < table->buckets + table->depth; bucket++) {
        for (size_t i = bucket->count; i-- > 0;) {
            if (gyre__same_addr(&bucket->contacts[i].addr, addr)) {
                drop(table, bucket, &bucket->contacts[i]);
            }
        }
    }
}

static void insert(gyre__table *table, const gyre__contact *contact, uint64_t now_ms)
{
    if (gyre__id_equal(&contact->id, &table->self) ||
        (table->depth == 0 && !split(table, now_ms))) {
        return;
    }
    for (;;) {
        const uint32_t index = index_of(table, &contact->id);
        gyre__bucket *bucket = &table->buckets[index];
        if (find(bucket->contacts, bucket->count, &contact->id) || crowds(bucket, &contact->addr)) {
            return;
        }
        gyre__contact *weak = bucket->count == GYRE__K ? weakest(bucket) : NULL;
        if (bucket->count == GYRE__K && index == table->depth - 1) {
            if (!split(table, now_ms)) {
                return;
            }
        } else if (bucket->count == GYRE__K &&
                   (weak == NULL || !(contact->proven || weak->proven))) {
            add_spare(bucket, contact);
            return;
        } else {
            if (weak != NULL) {
                drop(table, bucket, weak);
            }
            gyre__contact *spare = find(bucket->spares, bucket->spare_count, &contact->id);
            if (spare != NULL) {
                take(bucket->spares, &bucket->spare_count, spare);
            }
            append(table, bucket, contact);
            return;
        }
    }
}

void gyre__table_answered(gyre__table *table, const gyre__id *id, const gyre_addr *addr,
                          uint64_t now_ms)
{
    /* The id spreads the checks, which would otherwise all fall due together after a join. */
    const gyre__contact fresh = {*id, now_ms + QUIET_MS + (id->word[1] >> 47), *addr, 0, true};
    if (table->depth > 0) {
        gyre__bucket *bucket = &table->buckets[index_of(table, id)];
        gyre__contact *known = find(bucket->contacts, bucket->count, id);
        if (known != NULL && known->proven && gyre__same_addr(&known->addr, addr)) {
            *known = fresh;
            schedule(table, known, fresh.check_ms);
            /* A bucket with room is refreshed regardless: its range may have gained nodes. */
            if (bucket->count == GYRE__K) {
                bucket->refresh_ms = now_ms + GYRE__REFRESH_MS;
            }
            return;
        }
        if (known != NULL && !is_good(known)) {
            drop(table, bucket, known);
        }
        forget_address(table, addr);
    }
    insert(table, &fresh, now_ms);
}

void gyre__table_heard(gyre__table *table, const gyre__id *id, const gyre_addr *addr,
                       uint64_t now_ms)
{
    if (table->depth > 0) {
        gyre__bucket *bucket = &table->buckets[index_of(table, id)];
        for (gyre__contact *known = bucket->contacts; known < bucket->contacts + bucket->count;
             known++) {
            const bool same_id = gyre__id_equal(&known->id, id);
            const bool same_addr = gyre__same_addr(&known->addr, addr);
            if (same_id && !same_addr && known->misses >= BAD_MISSES) {
                drop(table, bucket, known);
                break;
            }
            if (same_id || same_addr) {
                /* It is back, or has another id now: a ping will tell. */
                if (same_addr && known->proven && (known->misses > 0 || !same_id)) {
                    schedule(table, known, now_ms);
                }
                return;
            }
        }
    }
    insert(table, &(gyre__contact){*id, now_ms, *addr, 0, false}, now_ms);
}

void gyre__table_recall(gyre__table *table, const gyre__id *id, const gyre_addr *addr)
{
    insert(table, &(gyre__contact){*id, 0, *addr, 1, true}, 0);
}

/* Grows slowly, so that a short fault is soon over. */
static uint64_t retry_ms(uint8_t misses)
{
    return 1000 * (uint64_t)(misses < MAX_RETRY_S ? misses : MAX_RETRY_S);
}

void gyre__table_missed(gyre__table *table, const gyre__id *id, const gyre_addr *addr,
                        uint64_t now_ms)
{
    if (table->depth == 0) {
        return;
    }
    gyre__bucket *bucket = &table->buckets[index_of(table, id)];
    gyre__contact *known = find(bucket->contacts, bucket->count, id);
    if (known == NULL || !gyre__same_addr(&known->addr, addr)) {
        return;
    }
    known->misses = known->misses < UINT8_MAX ? (uint8_t)(known->misses + 1) : UINT8_MAX;
    if (!known->proven || (known->misses >= BAD_MISSES && bucket->spare_count > 0) ||
        (known->misses >= DROP_MISSES && table->size > SMALL_TABLE)) {
        drop(table, bucket, known);
        promote_spares(table, bucket);
    } else {
        schedule(table, known, now_ms + retry_ms(known->misses));
    }
}

void gyre__table_move(gyre__table *table, const gyre__id *self, uint64_t now_ms)
{
    gyre__table old = *table;
    *table = (gyre__table){.self = *self};
    for (uint32_t i = 0; i < old.depth; i++) {
        for (size_t j = 0; j < old.buckets[i].count; j++) {
            insert(table, &old.buckets[i].contacts[j], now_ms);
        }
    }
    gyre__table_free(&old);
}

typedef struct ranking {
    const gyre__id *target;
    bool good_only;
    const gyre__contact **best;
    size_t count, capacity;
} ranking;

static void rank(ranking *r, const gyre__bucket *bucket)
{
    for (const gyre__contact *c = bucket->contacts; c < bucket->contacts + bucket->count; c++) {
        if (r->good_only && !is_good(c)) {
            continue;
        }
        size_t at = r->count;
        r->count += r->count < r->capacity;
        for (; at > 0 && gyre__id_closer(r->target, &c->id, &r->best[at - 1]->id); at--) {
            if (at < r->capacity) {
                r->best[at] = r->best[at - 1];
            }
        }
        if (at < r->capacity) {
            r->best[at] = c;
        }
    }
}

size_t gyre__table_closest(const gyre__table *table, const gyre__id *target, bool good_only,
                           const gyre__contact **out, size_t count)
{
    if (table->depth == 0) {
        return 0;
    }
    /* The target's own bucket is closest; then all deeper ones together; then the shallower ones
     * in turn. So most calls look at one bucket. */
    ranking r = {target, good_only, out, 0, count};
    const uint32_t own = index_of(table, target);
    rank(&r, &table->buckets[own]);
    const uint32_t end = r.count < count ? table->depth : 0;
    for (uint32_t i = own + 1; i < end; i++) {
        rank(&r, &table->buckets[i]);
    }
    for (uint32_t i = own; i-- > 0 && r.count < count;) {
        rank(&r, &table->buckets[i]);
    }
    return r.count;
}

uint32_t gyre__bucket_good(const gyre__bucket *bucket)
{
    uint32_t good = 0;
    for (size_t i = 0; i < bucket->count; i++) {
        good += is_good(&bucket->contacts[i]);
    }
    return good;
}

uint32_t gyre__table_good(const gyre__table *table)
{
    uint32_t good = 0;
    for (uint32_t i = 0; i < table->depth; i++) {
        good += gyre__bucket_good(&table->buckets[i]);
    }
    return good;
}

size_t gyre__table_take_due(gyre__table *table, uint64_t now_ms, gyre__contact *out, size_t count)
{
    size_t taken = 0;
    table->next_ms = UINT64_MAX;
    for (uint32_t i = 0; i < table->depth; i++) {
        for (size_t j = 0; j < table->buckets[i].count; j++) {
            gyre__contact *contact = &table->buckets[i].contacts[j];
            const bool due = contact->check_ms <= now_ms && taken < count;
            schedule(table, contact, due ? now_ms + CHECK_LOST_MS : contact->check_ms);
            if (due) {
                out[taken++] = *contact;
            }
        }
    }
    return taken;
}
