/* What a member tells its operator. */
#include "handoff/state.h"

static void report_silence(gyre__member *member, const gyre__peer *peer)
{
    if (gyre__in_handoff(member) && gyre__is_missed(peer)) {
        gyre__member_stuck(member, "cannot reach %s (%s); %s", peer->address, peer->trouble,
                           member->committed || peer->number < member->plan->from_count
                               ? "start it, or stop it for good and name it in handoff_give_up"
                               : "the old map keeps serving. Start it, or take it out of the file");
    }
}

static void report_refusal(gyre__member *member, const gyre__peer *peer)
{
    const char *const problem = peer->known ? peer->record.problem : "";
    if (peer->refuses && peer->failing_since == 0) {
        gyre__member_stuck(member,
                           "%s does not take gyre's control record: %s. Mend that, or use "
                           "`handoff: cold`",
                           peer->address, peer->trouble);
    } else if (problem[0] != '\0') {
        gyre__member_stuck(member, "%s: %s; trying again%s", peer->address, problem,
                           strstr(problem, "handoff_max_key_size") != NULL
                               ? ". Raise that, shrink the key, or set handoff_drop"
                               : "");
    }
}

static bool wants_change(const gyre__member *member)
{
    return member->wish.chart != NULL && member->plan != NULL &&
           member->wish.chart->digest != member->plan->to->digest;
}

void gyre__report_problems(gyre__member *member)
{
    const bool changing = gyre__in_handoff(member) || wants_change(member);
    for (uint32_t i = 0; changing && i < member->plan->count; i++) {
        report_silence(member, member->servers[i]);
    }
    for (uint32_t i = 0; changing && i < member->plan->count; i++) {
        if (!gyre__is_gone(member->servers[i])) {
            report_refusal(member, member->servers[i]);
        }
    }
    if (member->problem[0] == '\0' || member->trouble_free_at == 0) {
        member->trouble_free_at = member->now;
    }
    /* A problem may name another key each time, and must not fill the log. */
    if (member->problem[0] != '\0' && strcmp(member->problem, member->logged_problem) != 0 &&
        member->now >= member->log_at) {
        gyre__member_log(member, true, "the handoff is waiting: %s", member->problem);
        memcpy(member->logged_problem, member->problem, sizeof member->problem);
        member->log_at = member->now + 5 * gyre__lease(member);
    } else if (member->problem[0] == '\0' && member->now >= member->log_at) {
        member->logged_problem[0] = '\0';
    }
}

static double seconds_left(gyre__member *member, uint64_t drain_from)
{
    const gyre__handoff_report *const report = &member->last;
    const gyre__terms *const terms = &member->head.terms;
    const uint64_t settled = report->moved + report->dropped;
    const uint64_t drained_at =
        drain_from + (terms->lease + terms->grace) * 1000 + member->routes.claim_life;
    const double draining = drained_at > member->now ? (double)(drained_at - member->now) / 1e6 : 0;
    if (member->slowest >= GYRE__DRAIN) {
        return draining;
    }
    if (settled == 0 || member->moving_since == 0) {
        member->moving_since = settled > 0 ? member->now : 0;
        member->moved_before = settled;
    }
    const double rate = settled > member->moved_before && member->now > member->moving_since
                            ? (double)(settled - member->moved_before) * 1e6 /
                                  (double)(member->now - member->moving_since)
                            : (double)member->options.rate;
    return member->committed && rate > 0 ? (double)(report->total - settled) / rate + draining : -1;
}

static void add_up(gyre__member *member)
{
    gyre__handoff_report *const report = &member->last;
    gyre__phase fastest = GYRE__PREPARE;
    uint64_t drain_from = 0;
    report->total = report->moved = report->dropped = 0;
    for (uint32_t i = 0; i < member->plan->count; i++) {
        const gyre__peer *const peer = member->servers[i];
        const gyre__record *const record = &peer->record;
        if (peer->known && !gyre__is_gone(peer) && gyre__true_server(&member->routes, i) == i) {
            const uint64_t settled = record->moved + record->dropped;
            const uint64_t from = record->phase < GYRE__DRAIN    ? member->now
                                  : record->phase == GYRE__DRAIN ? peer->step_seen_at
                                                                 : 0;
            report->total += record->total > settled ? record->total : settled;
            report->moved += record->moved;
            report->dropped += record->dropped;
            fastest = record->phase > fastest ? record->phase : fastest;
            drain_from = from > drain_from ? from : drain_from;
        }
    }
    report->phase = member->slowest >= GYRE__DRAIN ? "drain"
                    : fastest >= GYRE__MOVE        ? "move"
                    : fastest >= GYRE__HOLD        ? "hold"
                                                   : "prepare";
    report->seconds_left = seconds_left(member, drain_from);
}

gyre__handoff_report gyre__member_report(gyre__member *member)
{
    const bool changing = gyre__in_handoff(member), wishing = wants_change(member);
    if (changing) {
        add_up(member);
    }
    gyre__handoff_report report = member->last;
    if (!changing && (wishing || member->has_news)) {
        report = (gyre__handoff_report){.phase = "prepare", .finished = report.finished};
        report.seconds_left = -1;
    } else if (!changing) {
        report.phase = "stable";
        report.seconds_left = 0;
    }
    if (member->plan == NULL) {
        report.phase = "starting";
    }
    report.newest = member->wish.chart != NULL ? member->wish.chart->map
                    : member->plan != NULL     ? member->plan->to->map
                                               : NULL;
    report.queued = changing && wishing;
    report.problem = member->problem[0] != '\0' ? member->problem : NULL;
    report.stuck = member->now - member->trouble_free_at > 2 * gyre__lease(member);
    report.stuck &= report.problem != NULL;
    return report;
}
