#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(gyre__text *text, size_t more)
{
    if (!text->failed && more >= text->capacity - text->len) {
        const size_t capacity = text->len + text->len / 2 + more + 64;
        char *data = realloc(text->data, capacity);
        if (data == NULL) {
            text->failed = true;
        } else {
            text->data = data;
            text->capacity = capacity;
        }
    }
    return !text->failed;
}

void gyre__text_add(gyre__text *text, const void *data, size_t len)
{
    if (!reserve(text, len)) {
        return;
    }
    if (len > 0) {
        memcpy(text->data + text->len, data, len);
    }
    text->len += len;
    text->data[text->len] = '\0';
}

void gyre__text_put(gyre__text *text, const char *string)
{
    gyre__text_add(text, string, strlen(string));
}

void gyre__text_printf(gyre__text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const size_t len = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (reserve(text, len)) {
        va_start(args, format);
        vsnprintf(text->data + text->len, len + 1, format, args);
        va_end(args);
        text->len += len;
    }
}

void gyre__text_html(gyre__text *text, const char *string)
{
    for (;;) {
        const size_t plain = strcspn(string, "<>&\"'");
        gyre__text_add(text, string, plain);
        if (string[plain] == '\0') {
            return;
        }
        gyre__text_printf(text, "&#%d;", string[plain]);
        string += plain + 1;
    }
}

void gyre__text_free(gyre__text *text)
{
    free(text->data);
    *text = (gyre__text){0};
}
