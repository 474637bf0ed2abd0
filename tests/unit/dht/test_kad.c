/* The routing table and the lookup, with 256-bit ids and no wire format. */
#include "../check.h"

#include "base/random.h"
#include "dht/kad/lookup.h"
#include "dht/kad/table.h"

#include <stdlib.h>

static gyre__id random_id(uint64_t *seed)
{
    gyre__id id;
    for (int i = 0; i < GYRE__ID_WORDS; i++) {
        id.word[i] = gyre__random(seed);
    }
    return id;
}

static gyre_addr private_address(uint32_t n)
{
    return (gyre_addr){{10, 0, (uint8_t)(n >> 8), (uint8_t)n}, 1, 4};
}

static int by_distance(const void *a, const void *b, void *target)
{
    uint8_t bytes[3][32];
    gyre__id_write(bytes[0], 32, a);
    gyre__id_write(bytes[1], 32, b);
    gyre__id_write(bytes[2], 32, target);
    for (size_t i = 0; i < 32; i++) {
        bytes[0][i] ^= bytes[2][i];
        bytes[1][i] ^= bytes[2][i];
    }
    return memcmp(bytes[0], bytes[1], 32);
}

TEST(the_closest_contacts_are_those_of_a_full_sort)
{
    static gyre__id held[GYRE__ID_BITS * GYRE__K];
    uint64_t seed = 1;
    gyre__table table = {.self = random_id(&seed)};
    for (uint32_t i = 0; i < 1500; i++) {
        gyre__id id = random_id(&seed);
        gyre__id_share(&id, &table.self, gyre__random_below(&seed, 240));
        const gyre_addr addr = private_address(i);
        gyre__table_answered(&table, &id, &addr, 0);
    }
    assert_true(table.depth > 200);
    size_t count = 0;
    for (uint32_t i = 0; i < table.depth; i++) {
        for (size_t j = 0; j < table.buckets[i].count; j++) {
            held[count] = table.buckets[i].contacts[j].id;
            const uint32_t shared = gyre__id_shared(&held[count++], &table.self);
            assert_true(shared == i || (shared > i && i == table.depth - 1));
        }
    }
    assert_int_equal(count, table.size);
    for (uint32_t round = 0; round < GYRE__ID_BITS; round += 5) {
        gyre__id target = random_id(&seed);
        gyre__id_share(&target, &table.self, round);
        qsort_r(held, count, sizeof *held, by_distance, &target);
        const gyre__contact *closest[12];
        assert_int_equal(gyre__table_closest(&table, &target, true, closest, 12), 12);
        for (size_t i = 0; i < 12; i++) {
            assert_memory_equal(&closest[i]->id, &held[i], sizeof *held);
        }
    }
    gyre__table_free(&table);
}

static bool hands_out(const gyre__table *table, const gyre__id *id)
{
    const gyre__contact *closest = NULL;
    return gyre__table_closest(table, id, true, &closest, 1) && gyre__id_equal(&closest->id, id);
}

TEST(a_newcomer_waits_as_a_spare_until_a_contact_fails_twice)
{
    gyre__table table = {0};
    gyre__id ids[GYRE__K + 1];
    gyre_addr addrs[GYRE__K + 1];
    for (uint32_t i = 0; i <= GYRE__K; i++) {
        ids[i] = (gyre__id){{UINT64_MAX - i}};
        addrs[i] = private_address(i);
        gyre__table_answered(&table, &ids[i], &addrs[i], 0);
        assert_int_equal(hands_out(&table, &ids[i]), i < GYRE__K);
    }
    gyre__table_missed(&table, &ids[0], &addrs[0], 0);
    assert_false(hands_out(&table, &ids[0]));
    assert_false(hands_out(&table, &ids[GYRE__K]));
    gyre__table_missed(&table, &ids[0], &addrs[0], 0);
    assert_true(hands_out(&table, &ids[GYRE__K]));
    gyre__table_free(&table);
}

TEST(a_contact_is_handed_out_only_once_it_has_answered)
{
    gyre__table table = {0};
    const gyre__id id = {{1}};
    const gyre__id reborn = {{2}};
    const gyre_addr addr = private_address(1);
    const gyre_addr impostor = private_address(2);
    gyre__contact due;
    gyre__table_heard(&table, &id, &addr, 5);
    assert_false(hands_out(&table, &id));
    assert_int_equal(gyre__table_take_due(&table, 5, &due, 1), 1);
    gyre__table_answered(&table, &id, &addr, 6);
    gyre__table_answered(&table, &id, &impostor, 7);
    assert_true(hands_out(&table, &id));
    assert_int_equal(table.buckets[0].contacts[0].addr.ip[3], 1);
    assert_int_equal(gyre__table_take_due(&table, 10 * 60 * 1000, &due, 1), 0);
    assert_int_equal(gyre__table_take_due(&table, 15 * 60 * 1000 - 1, &due, 1), 1);

    gyre__table_answered(&table, &reborn, &addr, 8);
    assert_true(hands_out(&table, &reborn));
    assert_int_equal(table.size, 1);
    gyre__table_free(&table);
}

TEST(a_public_host_or_subnet_cannot_fill_a_bucket)
{
    static const struct {
        const char *address;
        size_t varied; /* The byte that differs between contacts; 15 is unused in IPv4. */
        uint32_t admitted;
    } cases[] = {
        {"192.0.2.1:1", 15, 1},     {"192.0.2.1:1", 3, 2},     {"192.0.2.1:1", 1, 8},
        {"[2001:db8::1]:1", 15, 1}, {"[2001:db8::1]:1", 7, 2}, {"10.0.0.1:1", 15, 8},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        gyre__table table = {0};
        for (uint8_t n = 1; n <= 20; n++) {
            gyre_addr addr;
            assert_true(gyre_addr_parse(&addr, cases[i].address));
            addr.ip[cases[i].varied] = n;
            addr.port = n;
            gyre__table_answered(&table, &(gyre__id){{UINT64_MAX - n}}, &addr, 0);
        }
        assert_int_equal(table.size, cases[i].admitted);
        gyre__table_free(&table);
    }
}

static const gyre__waits waits = {25, 500};

TEST(the_waits_for_silent_nodes_overlap)
{
    static gyre__lookup lookup = {.parallel = 4};
    for (uint32_t i = 0; i < 24; i++) {
        const gyre_addr addr = private_address(i);
        gyre__lookup_add(&lookup, &(gyre__id){{i}}, &addr, 1);
    }
    uint64_t now_ms = 0;
    for (uint64_t wake_ms = 1; wake_ms != 0; now_ms = wake_ms ? wake_ms : now_ms) {
        for (gyre__candidate *c; (c = gyre__lookup_next(&lookup, waits, now_ms, &wake_ms));) {
            if (c->id.word[0] % 2 == 1) {
                gyre__lookup_answered(&lookup, c, &c->id);
            }
        }
    }
    assert_in_range(now_ms, waits.give_up_ms, waits.give_up_ms + 4 * waits.slow_ms);
    gyre__lookup_keep_closest(&lookup);
    assert_int_equal(lookup.count, GYRE__K);
    assert_int_equal(lookup.candidates[GYRE__K - 1].id.word[0], 2 * GYRE__K - 1);
}

TEST(endless_closer_referrals_do_not_hold_a_lookup)
{
    static gyre__lookup lookup = {.parallel = 4};
    uint64_t wake_ms = 1;
    for (uint32_t i = 0; i < 1000 && wake_ms != 0; i++) {
        const gyre_addr addr = private_address(i);
        gyre__lookup_add(&lookup, &(gyre__id){{UINT64_MAX - i}}, &addr, 1);
        gyre__candidate *c = gyre__lookup_next(&lookup, waits, 0, &wake_ms);
        if (c != NULL) {
            gyre__lookup_answered(&lookup, c, &c->id);
        }
    }
    assert_int_equal(wake_ms, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_closest_contacts_are_those_of_a_full_sort),
        cmocka_unit_test(a_newcomer_waits_as_a_spare_until_a_contact_fails_twice),
        cmocka_unit_test(a_contact_is_handed_out_only_once_it_has_answered),
        cmocka_unit_test(a_public_host_or_subnet_cannot_fill_a_bucket),
        cmocka_unit_test(the_waits_for_silent_nodes_overlap),
        cmocka_unit_test(endless_closer_referrals_do_not_hold_a_lookup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
