/* Filling in a gyre_error. */
#ifndef GYRE_BASE_ERROR_H
#define GYRE_BASE_ERROR_H

#include <gyre/common.h>

#define GYRE__PRINTF(string, first) __attribute__((format(printf, string, first)))
#define GYRE__COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Control characters in the message become '?', so quoted input cannot forge a log line. */
void gyre__set_error(gyre_error *err, int code, uint32_t line, const char *format, ...)
    GYRE__PRINTF(4, 5);

/* These yield `code`. They are macros so that static analysis sees that it is not zero. */
#define gyre__fail(err, code, ...) (gyre__set_error(err, code, 0, __VA_ARGS__), (code))
#define gyre__fail_at(err, code, line, ...) (gyre__set_error(err, code, line, __VA_ARGS__), (code))
#define gyre__no_memory(err) gyre__fail(err, GYRE_ENOMEM, "out of memory")

/* Puts "path:line: ", or "path: " if the error has no line, before the message. Returns `code`. */
int gyre__in_file(gyre_error *err, int code, const char *path);

#endif
