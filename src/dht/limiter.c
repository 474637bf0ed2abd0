#include "dht/limiter.h"

enum { SECOND_US = 1000000, BURST_US = 4 * SECOND_US };

bool gyre__limiter_admit(gyre__limiter *limiter, uint64_t host, uint32_t per_second,
                         uint64_t now_ms)
{
    gyre__debt *set = limiter->sets[host % GYRE__LIMITER_SETS];
    gyre__debt *debt = set;
    for (int i = 1; i < GYRE__LIMITER_WAYS && debt->host != host; i++) {
        debt = set[i].host == host || set[i].paid_us < debt->paid_us ? &set[i] : debt;
    }
    const uint64_t now_us = now_ms * 1000;
    if (debt->host != host || debt->paid_us < now_us) {
        *debt = (gyre__debt){host, now_us};
    }
    if (debt->paid_us - now_us >= BURST_US) {
        return false;
    }
    debt->paid_us += SECOND_US / per_second;
    return true;
}
