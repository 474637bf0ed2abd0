/* What proxies store on the servers to agree on a handoff. docs/formats.md lists the versions. */
#ifndef GYRE_HANDOFF_RECORD_H
#define GYRE_HANDOFF_RECORD_H

#include "base/text.h"

#define GYRE__RESERVED_PREFIX "__gyre:"
#define GYRE__RECORD_NAME "record"

/* How far one server has come, as the old owner of its keys. */
typedef enum gyre__phase {
    GYRE__PREPARE, /* Proxies sign the roll; then leftover copies are scrubbed. */
    GYRE__CLEAN,   /* Until every server is; up to here the change can be called off. */
    GYRE__AGREED,  /* Until every server is, and the roll is complete. */
    GYRE__READY,   /* Until every proxy polls fast, so that HOLD will be short. */
    GYRE__HOLD,    /* Writes wait, until no proxy has one in flight on the old owner. */
    GYRE__PINNED,  /* HOLD after a lost record: keys may have moved, so there is no way back. */
    GYRE__MOVE,    /* Until every key that has to move has left. */
    GYRE__DRAIN,   /* Until every claim has expired. */
    GYRE__DONE,    /* Until every server is. */
    GYRE__STABLE,
} gyre__phase;

enum { GYRE__MAX_GONE = 256, GYRE__PROBLEM_SIZE = 320, GYRE__MAX_PACKED_MAP = 1000000 };

/* The part of a record that is the same on every server. Times are in milliseconds. */
typedef struct gyre__terms {
    uint64_t epoch;
    uint64_t stamp;    /* Unix microseconds; tells two changes of one epoch apart. */
    uint64_t from, to; /* Digests of the maps. */
    uint64_t lease;
    uint64_t grace; /* A request runs within this time of being sent, or never. */
    uint64_t wait;  /* Outlasts any lease and grace from before this change, too. */
} gyre__terms;

typedef struct gyre__gone {
    uint32_t count;
    uint32_t servers[GYRE__MAX_GONE];
} gyre__gone;

typedef struct gyre__record {
    gyre__terms terms;
    gyre__phase phase;
    uint64_t step;   /* Rises with each change of phase. */
    uint64_t home;   /* A hash of the address that it was written to. */
    uint64_t warden; /* The proxy that leads this server through its phases. */
    uint64_t beat;   /* Rises while the warden lives. */
    uint64_t roll;   /* The roll that proxies must sign before they use the server; 0 if none. */
    uint64_t mature; /* 1 once every proxy that did not sign has lost its lease. */
    uint64_t members;
    uint64_t total, moved, dropped;
    gyre__gone gone; /* Servers that were given up, by their number in the plan. */
    char problem[GYRE__PROBLEM_SIZE];
} gyre__record;

typedef enum { GYRE__LEGIBLE, GYRE__ILLEGIBLE, GYRE__LATER_FORMAT } gyre__legibility;

void gyre__record_format(gyre__text *out, const gyre__record *record);
gyre__legibility gyre__record_parse(gyre__record *out, gyre_bytes text);

/* Positive if `a` is of a later change than `b`, 0 if of the same. The end of a handoff counts as
 * a change of its own. */
int gyre__record_compare(const gyre__record *a, const gyre__record *b);

/* Of two records of one change and one server: whether `a` is from before `b`. */
bool gyre__record_behind(const gyre__record *a, const gyre__record *b);

/* False if it was there already, or there is no room. */
bool gyre__gone_add(gyre__gone *gone, uint32_t server);

/* The roll is a heading, to which each proxy appends a line when it joins and when it has caught up
 * with a step. Appends never conflict, so a step costs one write for each proxy. */
void gyre__roll_heading(gyre__text *out, uint64_t roll);
void gyre__roll_line(gyre__text *out, uint64_t member, uint64_t step);

typedef struct gyre__tally {
    bool intact; /* It is the roll that was asked for. */
    uint32_t members, confirmed;
} gyre__tally;

gyre__tally gyre__roll_count(gyre_bytes text, uint64_t roll, uint64_t step);

/* A map's text is stored compressed, under a key that holds its digest. */
uint64_t gyre__digest(gyre_bytes text);
void gyre__pack_map(gyre__text *out, gyre_bytes text);
bool gyre__unpack_map(gyre__text *out, gyre_bytes packed, uint64_t digest);

/* What the keys of one pool start with. */
enum { GYRE__PREFIX_SIZE = 80, GYRE__CONTROL_KEY_SIZE = GYRE__PREFIX_SIZE + 32 };
void gyre__key_prefix(char out[GYRE__PREFIX_SIZE], const char *pool);

#endif
