#include "mapsync/pace.h"

enum { MEMORY_MS = 10 * 60 * 1000 };

typedef struct budget {
    double burst, per_ms;
} budget;

static budget budget_at(const gyre__pace *pace, uint64_t now_ms)
{
    return now_ms < pace->slow_until_ms ? (budget){20, 0.002} : (budget){500, 0.125};
}

static double spent_at(const gyre__pace *pace, uint64_t now_ms)
{
    const double left =
        pace->spent - (double)(now_ms - pace->spent_ms) * budget_at(pace, now_ms).per_ms;
    return left > 0 ? left : 0;
}

void gyre__pace_spend(gyre__pace *pace, uint32_t queries, uint64_t now_ms)
{
    pace->spent = spent_at(pace, now_ms) + queries;
    pace->spent_ms = now_ms;
}

void gyre__pace_observe(gyre__pace *pace, const gyre_dht_result *result, uint64_t now_ms)
{
    if (result->foreign > 0) {
        pace->slow_until_ms = now_ms + MEMORY_MS;
        /* What went to gyre nodes before is no debt to this one. */
        const double burst = budget_at(pace, now_ms).burst;
        pace->spent = pace->spent < 2 * burst ? pace->spent : burst;
    }
}

uint64_t gyre__pace_wait_ms(const gyre__pace *pace, uint32_t queries, bool urgent, uint64_t now_ms)
{
    const budget b = budget_at(pace, now_ms);
    const double excess = spent_at(pace, now_ms) + queries - (urgent ? b.burst : b.burst / 5);
    return excess > 0 ? (uint64_t)(excess / b.per_ms) + 1 : 0;
}
