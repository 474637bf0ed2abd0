/* One client request for a moving key, or the sweep's move of one key.
 *
 * The invariant: once its old owner is in MOVE, a moving key there is never changed, only removed,
 * and no client's write reaches the new owner before that removal. So a copy on the old owner is
 * always current, and when there is none the new owner is the truth.
 *
 *   phase          read                        write
 *   up to READY    old                         old
 *   HOLD           old, then new if absent     waits
 *   MOVE           old, then new if absent     settle, then guarded on new
 *   DRAIN          new, hiding claims          guarded on new
 *   DONE           new                         new
 *
 * A value on the new owner is current too. So once most reads in MOVE end there, they ask it first,
 * and take the usual way only if it has nothing.
 *
 * To settle a key: CHECK that old has it, CLAIM it on new (or adopt the claim that is there), only
 * then FETCH it from old, INSTALL it if the claim still stands, and REMOVE it from old. Every write
 * destroys a claim, so a slow copier cannot bring back a value that was since changed or deleted.
 * A crash at any point leaves the value on one server, or the same on both. */
#ifndef GYRE_HANDOFF_OP_H
#define GYRE_HANDOFF_OP_H

#include "handoff/plan.h"

typedef enum gyre__stage {
    GYRE__CHECK,
    GYRE__CLAIM,
    GYRE__FETCH,
    GYRE__INSTALL,
    GYRE__REMOVE,
    GYRE__READ,
    GYRE__WRITE,
    GYRE__PLAIN, /* The request goes to one server as it is. */
    GYRE__WAITING,
    GYRE__ANSWERED,
    GYRE__FAILED,
} gyre__stage;

typedef struct gyre__op {
    /* The caller's part; it zeroes the rest. `request` is empty for the sweep. */
    gyre_bytes request;
    const gyre_bytes *keys;
    size_t key_count;
    bool writes;
    uint64_t random; /* Unlike any other op's. */
    int32_t *hunch;  /* For reads, and shared by them: above 0, they ask the new owner first. */

    /* Results. */
    uint32_t server;   /* The one to send to, or that answered. */
    gyre__text out;    /* What to send. */
    uint32_t replies;  /* How many replies that gets; 0 to send the request as it is. */
    gyre_bytes answer; /* May point into the last reply. */
    bool dropped;
    char why[120];

    const gyre__routes *routes;
    uint64_t now, sent_at, deadline, generation;
    gyre__phase phase;
    gyre__stage stage;
    uint32_t old_server, new_server;
    size_t key;      /* The one being settled. */
    bool read_new;   /* A read has turned to the new owner... */
    bool hits_only;  /* ...without knowing that the old one lacks the key... */
    bool guessing;   /* ...and can still ask the old one. */
    bool adopts;     /* A claim was refused, so the next try also reads the one that is there. */
    uint64_t claim;  /* Its CAS value or token. */
    gyre__text held; /* A value on its way, or a reply that is yet to be believed. */
    uint64_t flags, ttl, cas;
    unsigned guard; /* The dialect's progress through a guarded write; starts at 0. */
} gyre__op;

typedef enum gyre__action {
    GYRE__SEND,   /* Then call gyre__op_hear(), and next() again. */
    GYRE__WAIT,   /* Call next() again when the routes have changed. */
    GYRE__ANSWER, /* With `answer`. For the sweep: the key has left its old owner. */
    GYRE__FAIL,   /* With `why`. */
} gyre__action;

gyre__action gyre__op_next(gyre__op *op, const gyre__routes *routes, uint64_t now);

/* `error` is NULL if the server replied. */
void gyre__op_hear(gyre__op *op, const gyre__routes *routes, uint64_t now, gyre_bytes reply,
                   const char *error);

/* Whether what it has just asked to send must finish before this proxy can confirm HOLD. */
static inline bool gyre__op_delays_hold(const gyre__op *op)
{
    return op->stage == GYRE__PLAIN && op->phase < GYRE__HOLD;
}

void gyre__op_free(gyre__op *op);

#endif
