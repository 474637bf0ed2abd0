/* A growing string. */
#ifndef GYRE_BASE_TEXT_H
#define GYRE_BASE_TEXT_H

#include "base/error.h"

#include <stdbool.h>

/* Starts as {0}. Once an allocation fails, `failed` stays set and later calls do nothing, so a
 * writer checks once, at the end. `data` is NULL or ends in a zero byte that `len` leaves out. */
typedef struct gyre__text {
    char *data;
    size_t len;
    size_t capacity;
    bool failed;
} gyre__text;

void gyre__text_add(gyre__text *text, const void *data, size_t len);
void gyre__text_put(gyre__text *text, const char *string);
void gyre__text_printf(gyre__text *text, const char *format, ...) GYRE__PRINTF(2, 3);

/* Adds `string` so that it stays text in an HTML or SVG element or quoted attribute. */
void gyre__text_html(gyre__text *text, const char *string);

/* Leaves `text` empty and ready for use. */
void gyre__text_free(gyre__text *text);

#endif
