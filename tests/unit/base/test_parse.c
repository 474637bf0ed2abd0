#include "../check.h"

#include "base/error.h"
#include "base/parse.h"
#include "base/random.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

TEST(numbers_agree_with_printf)
{
    uint64_t seed = 1;
    for (int i = 0; i < 10000; i++) {
        const uint64_t number = gyre__random(&seed) >> i % 64;
        char expected[24];
        char got[24] = {0};
        snprintf(expected, sizeof expected, "%" PRIu64, number);
        const size_t len = gyre__format_u64(got, number);
        assert_string_equal(got, expected);
        uint64_t parsed = 0;
        assert_true(gyre__parse_u64(got, len, number, &parsed));
        assert_int_equal(parsed, number);
        assert_true(number == 0 || !gyre__parse_u64(got, len, number - 1, &parsed));
    }
}

TEST(only_plain_numbers_are_read)
{
    static const char *const bad[] = {"",
                                      "-",
                                      "+1",
                                      " 1",
                                      "1 ",
                                      "1.5",
                                      "0x1",
                                      "9223372036854775808",
                                      "-9223372036854775809",
                                      "18446744073709551617"};
    int64_t number = 0;
    for (size_t i = 0; i < GYRE__COUNT(bad); i++) {
        assert_false(gyre__parse_i64(bad[i], strlen(bad[i]), &number));
    }
    assert_true(gyre__parse_i64("-9223372036854775808", 20, &number));
    assert_true(number == INT64_MIN);
}

TEST(markup_stays_text)
{
    gyre__text text = {0};
    gyre__text_html(&text, "<a b=\"c\">&'");
    assert_string_equal(text.data, "&#60;a b=&#34;c&#34;&#62;&#38;&#39;");
    gyre__text_free(&text);
}

TEST(a_message_is_one_line_with_its_place)
{
    gyre_error err;
    gyre__in_file(&err, gyre__fail_at(&err, GYRE_EINVAL, 7, "bad \"%s\"", "a\nb"), "c.yml");
    assert_string_equal(err.message, "c.yml:7: bad \"a?b\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_agree_with_printf),
        cmocka_unit_test(only_plain_numbers_are_read),
        cmocka_unit_test(markup_stays_text),
        cmocka_unit_test(a_message_is_one_line_with_its_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
