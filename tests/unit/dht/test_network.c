/* Whole nodes on the virtual network, over hours of virtual time. */
#include "../check.h"

#include "dhtsim/network.h"

#include <stdlib.h>
#include <string.h>

enum { SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE };

static const uint8_t secret[GYRE_DHT_KEY_SIZE] = {7};
static const uint8_t hash[GYRE_DHT_ID_SIZE] = {9};

typedef struct seen {
    int calls;
    gyre_dht_result result; /* Its pointers are stale. */
    int64_t seq;
} seen;

static void record(void *context, const gyre_dht_result *result)
{
    seen *s = context;
    *s = (seen){s->calls + 1, *result, result->item != NULL ? result->item->seq : -1};
}

static gyre__network swarm(uint32_t nodes)
{
    gyre__network network = {.random = 1, .min_rtt_ms = 10, .max_rtt_ms = 60};
    for (uint32_t i = 0; i < nodes; i++) {
        gyre__network_add(&network, i == 0 ? GYRE__NO_HOST : 0);
    }
    gyre__network_run(&network, MINUTE);
    return network;
}

static gyre_dht_item signed_item(const char *value, int64_t seq)
{
    gyre_dht_item item = {.value = {value, strlen(value)}, .seq = seq, .salt = {"salt", 4}};
    assert_int_equal(gyre_dht_sign(&item, secret, NULL), GYRE_OK);
    return item;
}

static seen put(gyre__network *network, uint32_t host, const char *value, int64_t seq)
{
    seen s = {0};
    const gyre_dht_item item = signed_item(value, seq);
    gyre_dht_put(gyre__network_use(network, host), &item, record, &s, NULL);
    gyre__network_run(network, 10 * SECOND);
    assert_int_equal(s.calls, 1);
    return s;
}

static seen get(gyre__network *network, uint32_t host, int64_t have)
{
    seen s = {0};
    const gyre_dht_item item = signed_item("0:", 0);
    gyre_dht_get_signed(gyre__network_use(network, host), item.public_key, item.salt, have, record,
                        &s, NULL);
    gyre__network_run(network, 10 * SECOND);
    assert_int_equal(s.calls, 1);
    return s;
}

static size_t peers(gyre__network *network, uint32_t host)
{
    seen s = {0};
    gyre_dht_peers(gyre__network_use(network, host), hash, record, &s, NULL);
    gyre__network_run(network, 10 * SECOND);
    return s.result.peer_count;
}

TEST(a_local_copy_does_not_hide_a_newer_item)
{
    gyre__network network = swarm(5);
    assert_int_equal(put(&network, 1, "3:old", 1).result.copies, 4);
    network.hosts[4].side = 1;
    assert_int_equal(put(&network, 1, "3:new", 2).result.copies, 3);
    assert_int_equal(get(&network, 4, 0).seq, 1);
    network.hosts[4].side = 0;
    assert_int_equal(get(&network, 4, 0).seq, 2);
    gyre__network_free(&network);
}

TEST(a_put_stops_at_a_higher_number_or_another_value)
{
    gyre__network network = swarm(20);
    assert_int_equal(put(&network, 1, "1:a", 5).result.outcome, GYRE_DHT_DONE);
    assert_int_equal(put(&network, 2, "1:a", 5).result.outcome, GYRE_DHT_DONE);
    assert_int_equal(put(&network, 3, "1:b", 5).result.outcome, GYRE_DHT_CONFLICT);
    const seen lower = put(&network, 4, "1:b", 4);
    assert_int_equal(lower.result.outcome, GYRE_DHT_CONFLICT);
    assert_int_equal(lower.seq, 5);
    const seen poll = get(&network, 5, 5);
    assert_int_equal(poll.result.outcome, GYRE_DHT_NOT_FOUND);
    assert_true(poll.result.copies >= 7);
    gyre__network_free(&network);
}

TEST(an_item_numbered_0_is_found)
{
    gyre__network network = swarm(20);
    put(&network, 1, "1:a", 0);
    for (uint32_t host = 0; host < 20; host++) {
        assert_int_equal(get(&network, host, 0).seq, 0);
    }
    gyre__network_free(&network);
}

TEST(records_expire_unless_they_are_repeated)
{
    gyre__network network = swarm(20);
    gyre_dht *dht = gyre__network_use(&network, 1);
    const gyre_dht_item item = signed_item("1:a", 1);
    const gyre_dht_search putting = gyre_dht_put(dht, &item, NULL, NULL, NULL);
    const gyre_dht_search announcing = gyre_dht_announce(dht, hash, 80, NULL, NULL, NULL);
    gyre_dht_repeat(dht, putting, HOUR);
    gyre_dht_repeat(dht, announcing, 15 * MINUTE);
    gyre__network_run(&network, 5 * HOUR + MINUTE);
    gyre_dht_cancel(dht, putting);
    gyre_dht_cancel(dht, announcing);
    gyre__network_run(&network, 40 * MINUTE);
    assert_int_equal(peers(&network, 2), 1);
    gyre__network_run(&network, 10 * MINUTE);
    assert_int_equal(peers(&network, 2), 0);
    assert_int_equal(get(&network, 2, 0).seq, 1);
    gyre__network_run(&network, 80 * MINUTE);
    assert_int_equal(get(&network, 2, 0).result.outcome, GYRE_DHT_NOT_FOUND);
    for (uint32_t host = 0; host < 20; host++) {
        assert_int_equal(gyre_dht_count(network.hosts[host].dht, GYRE_DHT_ITEMS), 0);
        assert_int_equal(gyre_dht_count(network.hosts[host].dht, GYRE_DHT_SWARMS), 0);
    }
    gyre__network_free(&network);
}

TEST(a_long_partition_heals_without_the_bootstrap_node)
{
    gyre__network network = swarm(12);
    gyre__network_kill(&network, 0);
    for (uint32_t host = 1; host < 12; host++) {
        network.hosts[host].side = host % 2;
    }
    gyre__network_run(&network, HOUR);
    put(&network, 1, "1:a", 1);
    assert_int_equal(get(&network, 2, 0).result.outcome, GYRE_DHT_NOT_FOUND);
    for (uint32_t host = 1; host < 12; host++) {
        network.hosts[host].side = 0;
    }
    gyre__network_run(&network, 70 * SECOND);
    assert_int_equal(get(&network, 2, 0).seq, 1);
    gyre__network_free(&network);
}

TEST(an_island_that_grew_round_one_node_joins_when_its_bootstrap_node_answers)
{
    gyre__network network = swarm(60);
    put(&network, 1, "1:a", 1);
    for (uint32_t host = 60; host < 90; host++) {
        gyre__network_add(&network, host == 60 ? 0 : 60);
        network.hosts[host].side = 1;
    }
    gyre__network_run(&network, 20 * SECOND);
    for (uint32_t host = 60; host < 90; host++) {
        network.hosts[host].side = 0;
    }
    gyre__network_run(&network, 2 * MINUTE);
    for (uint32_t host = 60; host < 90; host++) {
        assert_int_equal(get(&network, host, 0).seq, 1);
    }
    gyre__network_free(&network);
}

TEST(tables_shed_the_dead_and_an_idle_node_is_quiet)
{
    gyre__network network = swarm(100);
    for (uint32_t host = 50; host < 100; host++) {
        gyre__network_kill(&network, host);
    }
    gyre__network_run(&network, 20 * MINUTE);
    const gyre_dht *dht = network.hosts[7].dht;
    const uint64_t sent = gyre_dht_count(dht, GYRE_DHT_QUERIES_SENT);
    gyre__network_run(&network, 20 * MINUTE);
    assert_in_range(gyre_dht_count(dht, GYRE_DHT_QUERIES_SENT) - sent, 10, 600);
    const seen s = get(&network, 7, 0);
    assert_int_equal(s.result.node_count, 8);
    assert_true(s.result.elapsed_ms < 500);
    gyre__network_free(&network);
}

TEST(a_node_rejoins_from_its_saved_contacts)
{
    gyre__network network = swarm(20);
    put(&network, 1, "1:a", 1);
    void *saved = NULL;
    size_t len = 0;
    assert_int_equal(gyre_dht_save(network.hosts[5].dht, &saved, &len, NULL), GYRE_OK);
    uint8_t id[GYRE_DHT_ID_SIZE];
    memcpy(id, gyre_dht_id(network.hosts[5].dht, 4), sizeof id);
    gyre__network_kill(&network, 5);
    gyre__network_add(&network, GYRE__NO_HOST);
    gyre_dht *dht = gyre__network_use(&network, 20);
    for (size_t i = 0; i < len; i++) {
        assert_int_equal(gyre_dht_restore(dht, saved, i, NULL), GYRE_EINVAL);
        ((uint8_t *)saved)[i] ^= 0x10;
        assert_int_equal(gyre_dht_restore(dht, saved, len, NULL), GYRE_EINVAL);
        ((uint8_t *)saved)[i] ^= 0x10;
    }
    assert_int_equal(gyre_dht_restore(dht, saved, len, NULL), GYRE_OK);
    assert_memory_equal(gyre_dht_id(dht, 4), id, sizeof id);
    assert_int_equal(get(&network, 20, 0).seq, 1);
    free(saved);
    gyre__network_free(&network);
}

TEST(searches_past_the_limit_are_refused_and_the_rest_all_end)
{
    gyre__network network = swarm(10);
    gyre_dht *dht = gyre__network_use(&network, 1);
    seen s = {0};
    gyre_error err;
    gyre_dht_search last = 0;
    for (int i = 0; i < 1024; i++) {
        last = gyre_dht_find(dht, hash, record, &s, &err);
        assert_true(last != 0);
    }
    assert_int_equal(gyre_dht_find(dht, hash, record, &s, &err), 0);
    assert_int_equal(err.code, GYRE_ELIMIT);
    gyre_dht_cancel(dht, last);
    const uint64_t sent = gyre_dht_count(dht, GYRE_DHT_QUERIES_SENT);
    gyre__network_run(&network, 0);
    assert_int_equal(gyre_dht_count(dht, GYRE_DHT_QUERIES_SENT) - sent, 16 * 4);
    gyre__network_run(&network, MINUTE);
    assert_int_equal(s.calls, 1023);
    gyre__network_free(&network);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_local_copy_does_not_hide_a_newer_item),
        cmocka_unit_test(a_put_stops_at_a_higher_number_or_another_value),
        cmocka_unit_test(an_item_numbered_0_is_found),
        cmocka_unit_test(records_expire_unless_they_are_repeated),
        cmocka_unit_test(a_long_partition_heals_without_the_bootstrap_node),
        cmocka_unit_test(an_island_that_grew_round_one_node_joins_when_its_bootstrap_node_answers),
        cmocka_unit_test(tables_shed_the_dead_and_an_idle_node_is_quiet),
        cmocka_unit_test(a_node_rejoins_from_its_saved_contacts),
        cmocka_unit_test(searches_past_the_limit_are_refused_and_the_rest_all_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
