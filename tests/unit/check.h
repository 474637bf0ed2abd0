/* cmocka, after the headers that it needs first. */
#ifndef GYRE_TESTS_CHECK_H
#define GYRE_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Tells static analysis that a failed assertion does not return. */
#ifdef __clang_analyzer__
#include <stdlib.h>
#undef assert_true
#undef assert_non_null
#undef assert_int_equal
#define assert_true(x) ((x) ? (void)0 : abort())
#define assert_non_null(x) assert_true((x) != NULL)
#define assert_int_equal(a, b) assert_true((uintmax_t)(a) == (uintmax_t)(b))
#endif

#define TEST(name) static void name(void **state __attribute__((unused)))

#endif
