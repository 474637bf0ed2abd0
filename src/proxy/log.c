#include "proxy/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

static atomic_uint most_detail = GYRE__NOTICE;

void gyre__log_set_level(unsigned level)
{
    most_detail = level;
}

void gyre__log(gyre__level level, const char *pool, const char *format, ...)
{
    if ((unsigned)level > most_detail) {
        return;
    }
    char message[1024], line[2304], when[32];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    struct timespec now;
    struct tm parts;
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(when, sizeof when, "%FT%T", gmtime_r(&now.tv_sec, &parts));
    const char *const kind = level == GYRE__ERROR     ? "error: "
                             : level == GYRE__WARNING ? "warning: "
                                                      : "";
    snprintf(line, sizeof line, "%s.%03ldZ %s%s%s%s", when, now.tv_nsec / 1000000, kind,
             pool != NULL ? pool : "", pool != NULL ? ": " : "", message);
    for (char *c = line; *c != '\0'; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7F) {
            *c = '?';
        }
    }
    fprintf(stderr, "%s\n", line);
}
