#include "proxy/handoff/forget.h"

#include "handoff/dialect.h"
#include "proxy/pool.h"

#include <stdio.h>
#include <stdlib.h>

static void on_erased(gyre__call *call, const gyre__reply *reply)
{
    (void)reply;
    free(call);
}

void gyre__forget_records(gyre__pool *pool)
{
    char prefix[GYRE__PREFIX_SIZE], key[GYRE__CONTROL_KEY_SIZE];
    gyre__text request = {0};
    gyre__key_prefix(prefix, pool->name);
    snprintf(key, sizeof key, "%s" GYRE__RECORD_NAME, prefix);
    gyre__dialect_of(pool->settings.redis)->erase(&request, gyre__bytes_of(key));
    for (gyre__server *server = pool->control->servers; server != NULL; server = server->hh.next) {
        gyre__call *const call = request.failed ? NULL : malloc(sizeof *call);
        if (call != NULL) {
            *call = (gyre__call){.done = on_erased, .replies = 1};
            gyre__link_send(gyre__server_link(server), call, gyre__text_bytes(&request));
        }
    }
    gyre__text_free(&request);
}
