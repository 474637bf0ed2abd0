#include "../check.h"
#include "build.h"

#include "base/random.h"
#include "place/map.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static double *shares_of(const gyre_map *map)
{
    double *shares = calloc(gyre_map_node_count(map), sizeof *shares);
    uint64_t samples = 1;
    assert_int_equal(gyre_map_shares(map, shares, &samples, NULL), GYRE_OK);
    assert_int_equal(samples, 0);
    return shares;
}

/* Slots move only from nodes that shrink to nodes that grow, and no more than that takes. */
static void check_change(const gyre_map *before, const gyre_map *after)
{
    double *old = shares_of(before);
    double *new = shares_of(after);
    double lost = 0;
    for (uint32_t i = 0; i < before->count; i++) {
        const uint32_t same = gyre_map_find_node(after, gyre_map_node_name(before, i));
        lost += fmax(0, old[i] - (same != GYRE_NO_NODE ? new[same] : 0));
    }
    for (uint32_t i = 0; i < after->count; i++) {
        const double fair = gyre_map_node_fair_share(after, i);
        assert_true(new[i] <= 1.01 * fair);
        assert_true(new[i] > fair - 1.0 / (1 << after->table.bits));
    }
    gyre_diff *diff = diff_of(before, after);
    assert_true(gyre_diff_moved(diff) == lost);
    gyre_diff_free(diff);
    free(old);
    free(new);
}

static void random_run(uint32_t nodes, int changes, uint64_t seed)
{
    gyre_spec *spec = spec_of("table", nodes);
    for (uint32_t i = 0; i < nodes; i++) {
        set_number(spec, i, "weight", 1 + gyre__random_below(&seed, 20));
    }
    gyre_map *before = map_of(spec);
    for (int change = 0; change < changes; change++) {
        for (uint32_t edits = 1 + gyre__random_below(&seed, 3); edits > 0; edits--) {
            const uint32_t node = gyre__random_below(&seed, spec->count);
            const uint32_t kind = gyre__random_below(&seed, 3);
            if (kind == 0) {
                add_numbered(spec, nodes++);
            } else if (kind == 1 && spec->count > 1) {
                gyre_spec_remove_node(spec, node, NULL);
            } else {
                set_number(spec, node, "weight", 1 + gyre__random_below(&seed, 100));
            }
        }
        gyre_map *after = map_of(spec);
        check_change(before, after);
        gyre_map_free(before);
        before = after;
    }
    gyre_map_free(before);
    gyre_spec_free(spec);
}

TEST(random_changes_stay_balanced_and_move_only_surplus)
{
    random_run(3, 60, 1);
    random_run(40, 40, 2);
    random_run(655, 30, 3);
    random_run(10000, 5, 4);
}

static void check_doubling(gyre_spec *spec, const gyre_map *before, double most)
{
    /* Through the file, which does not say what size its slots were written for. */
    spec->slots_of = 0;
    gyre_map *after = map_of(spec);
    gyre_diff *diff = diff_of(before, after);
    assert_int_equal(after->table.bits, 17);
    assert_true(gyre_diff_moved(diff) <= most);
    check_change(before, after);
    gyre_diff_free(diff);
    gyre_map_free(after);
}

TEST(doubling_by_hand_moves_no_key)
{
    gyre_spec *spec = spec_of("table", 8);
    gyre_map *before = map_of(spec);
    set_number(spec, GYRE_NO_NODE, "table_size", 1 << 17);
    check_doubling(spec, before, 0);
    gyre_map_free(before);
    gyre_spec_free(spec);
}

TEST(the_table_doubles_when_nodes_outgrow_it)
{
    gyre_spec *spec = spec_of("table", 655);
    gyre_map *before = map_of(spec);
    assert_int_equal(before->table.bits, 16);
    add_numbered(spec, 655);
    check_doubling(spec, before, 1.05 / 656);
    gyre_map_free(before);
    gyre_spec_free(spec);
}

TEST(a_node_too_light_for_a_slot_is_named)
{
    gyre_spec *spec = spec_of("table", 2);
    set_number(spec, 0, "weight", INT32_MAX);
    gyre_map *map = map_of(spec);
    assert_non_null(strstr(gyre_map_warning(map, 0), "\"n1\" has no slot"));
    gyre_map_free(map);
    gyre_spec_free(spec);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_changes_stay_balanced_and_move_only_surplus),
        cmocka_unit_test(doubling_by_hand_moves_no_key),
        cmocka_unit_test(the_table_doubles_when_nodes_outgrow_it),
        cmocka_unit_test(a_node_too_light_for_a_slot_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
