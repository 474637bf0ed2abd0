/* What the files of a member share.
 *
 *   member.c   its life, and each run        peer.c     one server's record, lease and roll
 *   charts.c   maps, here and on servers     change.c   which map comes next
 *   warden.c   one server's phases           sweep.c    listing a server and moving its keys
 *   report.c   progress
 *
 * Two rules carry the safety argument. A proxy uses a server only under a lease, which it gets by
 * reading the server's record after signing the roll that the record names. And a record leaves a
 * phase that others must have caught up with only when every proxy on a mature roll has said so.
 * Nothing depends on there being only one warden, since a record changes only by compare-and-swap.
 */
#ifndef GYRE_HANDOFF_STATE_H
#define GYRE_HANDOFF_STATE_H

#include "handoff/dialect.h"
#include "handoff/member.h"

#include <uthash.h>

/* How many servers are listed, or have keys on the move, at one time. */
enum { GYRE__MOST_SWEEPS = 16 };

typedef struct gyre__peer gyre__peer;
typedef struct gyre__sweep gyre__sweep;

/* Every exchange with a peer is some commands and then a read of its record. A sequel is given the
 * replies to those commands. */
typedef void gyre__sequel(gyre__peer *peer, gyre_bytes replies);

/* A server, for as long as any map in hand names it. */
struct gyre__peer {
    gyre__ask ask; /* First, so that a reply finds its peer. */
    gyre__member *member;
    char *address;
    uint64_t home;
    uint32_t number; /* In the plan, or GYRE_NO_NODE. */
    bool wanted;
    void *line;
    void *key_line; /* For sweeps, so that large values never hold up the record. */
    UT_hash_handle hh;

    bool busy;
    gyre__sequel *sequel;
    uint32_t commands;
    uint64_t sent_at, poll_at, calm_until;
    uint64_t heard_at;      /* When the last exchange to end was sent. */
    uint64_t failing_since; /* 0 if it is answering. */
    char trouble[120];      /* Why it is failing, or the last write that it refused. */
    bool refuses;

    /* The last reading. It is fresh until something has been done about it. */
    bool fresh, legible;
    gyre__stored stored;
    gyre__text stored_value;
    gyre__record read;
    uint64_t changed_at;

    /* Its latest record of the present plan. It is current if the last reading showed it. */
    bool known, current, asked_around;
    gyre__record record;
    uint64_t lease_until, step_seen_at, roll_seen_at, mature_seen_at;
    uint64_t signing_roll, signing_step, signed_roll, signed_step;

    gyre__tally tally;
    uint64_t tally_roll, tally_step, tally_at;
    gyre__sweep *sweep;
    uint64_t unsure_until; /* A scrubbing command that got no reply may still run. */

    uint64_t stock_at, pulse_at, fetch_at, pulse;
    bool lacks_maps, has_pulse;
};

/* The map that this proxy was given, until the pool has taken it up or turned it down. */
typedef struct gyre__wish {
    gyre__chart *chart;
    gyre__move_plan *draft; /* From the map that the change would start at. */
    bool at_start;
    bool contested;        /* Another proxy is live. */
    uint64_t watched_from; /* Since when it has been looking for one... */
    uint64_t watched_to;   /* ...and when it last looked. */
} gyre__wish;

struct gyre__member {
    gyre__host host;
    gyre__handoff_options options;
    uint64_t id, random, now;
    uint64_t ran_at, awake_since; /* Time that the proxy stood still is not held against servers. */
    gyre__peer *peers;
    gyre__text out, scratch;

    gyre__move_plan *plan;
    gyre__peer **servers;
    gyre__record head; /* The plan's terms and gone servers. Its phase is PREPARE or STABLE. */
    bool recorded;     /* Some server has shown it. */
    bool committed;    /* Some server has reached AGREED. */
    uint64_t gone_at;
    gyre__routes routes;
    bool unpublished;

    /* As of this run, among the servers of the plan that are not gone. */
    gyre__phase slowest;
    bool all_known, misses_some;
    uint32_t sweeping;
    bool surveyed; /* Every peer has been heard since `survey_from`, or has had its chance. */
    uint64_t survey_from;

    /* A later change that some server has shown, and whose maps are being fetched. */
    bool has_news;
    gyre__record news;
    gyre__chart *news_charts[2];
    uint64_t news_at;
    bool news_unusable;

    gyre__wish wish;
    uint64_t proposed_stamp, log_at, trouble_free_at;
    char problem[GYRE__PROBLEM_SIZE + 100], logged_problem[GYRE__PROBLEM_SIZE + 100];

    uint32_t sweeps;
    int64_t credit; /* For sweeps: see sweep.c. */
    uint64_t credited_at;
    gyre__handoff_report last;
    uint64_t moving_since, moved_before;
};

static inline uint64_t gyre__lease(const gyre__member *member)
{
    return 1000 * (member->plan != NULL ? member->head.terms.lease : member->options.lease_ms);
}

static inline bool gyre__in_handoff(const gyre__member *member)
{
    return member->plan != NULL && member->head.phase != GYRE__STABLE;
}

static inline bool gyre__is_gone(const gyre__peer *peer)
{
    return peer->number != GYRE_NO_NODE && peer->member->routes.stances[peer->number].gone;
}

/* For a whole lease, which a restart or a busy moment is not. */
static inline bool gyre__is_unreachable(const gyre__peer *peer)
{
    return peer->failing_since != 0 &&
           peer->member->now - peer->failing_since >= gyre__lease(peer->member);
}

/* The handoff still needs it, and cannot have it. */
static inline bool gyre__is_missed(const gyre__peer *peer)
{
    return gyre__is_unreachable(peer) && !gyre__is_gone(peer) &&
           !(peer->known && peer->record.phase == GYRE__DONE);
}

/* member.c */
void gyre__member_log(gyre__member *member, bool warning, const char *format, ...)
    GYRE__PRINTF(3, 4);
/* The first problem of a run is the one reported. */
void gyre__member_stuck(gyre__member *member, const char *format, ...) GYRE__PRINTF(2, 3);
void gyre__member_survey(gyre__member *member);
/* False without memory, and then nothing has changed. */
bool gyre__member_adopt(gyre__member *member, const gyre__record *record, gyre__chart *from,
                        gyre__chart *to);
void gyre__member_give_up(gyre__member *member, uint32_t server);
/* Makes peers for the plan's servers. */
bool gyre__member_meet(gyre__member *member, const gyre__move_plan *plan);
void gyre__member_prune(gyre__member *member);
gyre__peer *gyre__member_peer(const gyre__member *member, const char *address);
typedef struct {
    char text[GYRE__CONTROL_KEY_SIZE];
} gyre__control_key;
/* `name` has fewer than 32 bytes. */
gyre__control_key gyre__key_named(const gyre__member *member, const char *name);
/* Each roll and map has a key of its own, so that a late write cannot land in the next. */
gyre__control_key gyre__key_numbered(const gyre__member *member, const char *name, uint64_t number);

/* peer.c */
gyre__peer *gyre__peer_new(gyre__member *member, const char *address);
void gyre__peer_free(gyre__peer *peer);
/* Sends `commands` commands from member->out, which it empties, and a read of the record. */
void gyre__peer_exchange(gyre__peer *peer, uint32_t commands, gyre__sequel *sequel);
/* The same, after adding a compare-and-swap against the last reading. */
void gyre__peer_write(gyre__peer *peer, uint32_t commands, const gyre__record *record);
bool gyre__peer_ready(const gyre__peer *peer);
uint64_t gyre__peer_period(const gyre__peer *peer);
void gyre__peer_run(gyre__peer *peer);

/* charts.c */
gyre__chart *gyre__chart_new(gyre__member *member, const gyre_map *map, void *handle,
                             gyre_bytes text);
gyre__chart *gyre__chart_hold(gyre__chart *chart);
void gyre__chart_release(gyre__member *member, gyre__chart *chart);
/* Adds commands to member->out that store the plan's maps, and returns how many. */
uint32_t gyre__charts_store(gyre__member *member, const gyre__move_plan *plan);
/* These two return whether they began an exchange. */
bool gyre__charts_restock(gyre__peer *peer);
bool gyre__charts_fetch(gyre__peer *peer);
void gyre__news_heard(gyre__member *member, const gyre__record *record);
void gyre__news_run(gyre__member *member);
void gyre__news_forget(gyre__member *member);

/* change.c */
void gyre__wish_forget(gyre__member *member);
gyre__terms gyre__terms_new(gyre__member *member, uint64_t epoch, const gyre__chart *from,
                            const gyre__chart *to);
void gyre__change_run(gyre__member *member);
/* Begins an exchange that shows this proxy to be live, or looks for another, if one is due. */
bool gyre__change_pulse(gyre__peer *peer);

/* warden.c: returns whether it began an exchange. */
bool gyre__warden_run(gyre__peer *peer);

/* sweep.c */
typedef struct gyre__sweep_result {
    bool finished;
    uint64_t total, moved, dropped; /* To go into the record. */
    char problem[GYRE__PROBLEM_SIZE];
} gyre__sweep_result;

/* Starts the scrub or the move that the peer's phase calls for, unless it is under way. NULL if it
 * cannot start yet. */
const gyre__sweep_result *gyre__sweep_follow(gyre__peer *peer);
/* Sends what the rate allows, and ends a sweep that is no longer called for. */
void gyre__sweep_run(gyre__peer *peer);
void gyre__sweeps_end(gyre__member *member);
void gyre__sweep_earn(gyre__member *member);

/* report.c: adds to member->problem, and logs it if it is new. */
void gyre__report_problems(gyre__member *member);

#endif
