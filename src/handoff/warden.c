/* Leading one server through its phases. Any proxy can; the record names the one that does, so
 * that the others need only poll. */
#include "handoff/state.h"

#include "base/random.h"

enum { FIRST_HOLD = 250000, ROLL_TTL = 3600 };

static bool write_record(gyre__peer *peer, uint32_t commands, gyre__record *record)
{
    record->beat++;
    gyre__peer_write(peer, commands, record);
    return true;
}

static bool enter(gyre__peer *peer, gyre__record *record, gyre__phase phase)
{
    record->phase = phase;
    /* A roll line holds the low 16 bits of a step, and 0 there confirms nothing. */
    record->step += (record->step & 0xFFFF) == 0xFFFF ? 2 : 1;
    record->problem[0] = '\0';
    if (phase >= GYRE__MOVE) {
        record->roll = record->mature = 0;
    }
    return write_record(peer, 0, record);
}

/* Somebody on the roll is silent. A new roll drops them, once their lease has run out. */
static bool abandon_roll(gyre__peer *peer, gyre__record *record)
{
    record->roll = record->mature = 0;
    return record->phase == GYRE__READY || record->phase == GYRE__HOLD
               ? enter(peer, record, GYRE__AGREED)
               : write_record(peer, 0, record);
}

static bool open_roll(gyre__peer *peer, gyre__record *record)
{
    gyre__member *const member = peer->member;
    record->roll = gyre__random(&member->random) | 1;
    gyre__roll_heading(&member->scratch, record->roll);
    member->routes.dialect->put(&member->out, gyre__key_numbered(member, "roll", record->roll).text,
                                gyre__text_bytes(&member->scratch), ROLL_TTL);
    return write_record(peer, 1, record);
}

static void on_roll(gyre__peer *peer, gyre_bytes reply)
{
    gyre__stored stored;
    peer->tally = (gyre__tally){0};
    if (peer->member->routes.dialect->loaded(reply, &stored) == NULL) {
        peer->tally = gyre__roll_count(stored.value, peer->record.roll, peer->record.step);
    }
    peer->tally_roll = peer->record.roll;
    peer->tally_step = peer->record.step;
    peer->tally_at = peer->member->now;
}

static bool is_counted(const gyre__peer *peer)
{
    return peer->tally_roll == peer->record.roll && peer->tally_step == peer->record.step;
}

static bool count_roll(gyre__peer *peer)
{
    gyre__member *const member = peer->member;
    member->routes.dialect->load(&member->out,
                                 gyre__key_numbered(member, "roll", peer->record.roll).text);
    gyre__peer_exchange(peer, 1, on_roll);
    return true;
}

/* Enters `next` once everyone has confirmed this step. The roll is read after the step was written,
 * so a proxy that is not on it yet will see the step before it gets a lease. */
static bool when_confirmed(gyre__peer *peer, gyre__record *record, gyre__phase next)
{
    const gyre__member *const member = peer->member;
    const gyre__tally *const tally = &peer->tally;
    const uint64_t since =
        peer->step_seen_at > peer->mature_seen_at ? peer->step_seen_at : peer->mature_seen_at;
    if (!is_counted(peer)) {
        return count_roll(peer);
    }
    if (tally->intact && tally->confirmed == tally->members) {
        return enter(peer, record, next);
    }
    if (!tally->intact || peer->tally_at > since + gyre__lease(member)) {
        return abandon_roll(peer, record);
    }
    return member->now - peer->tally_at >= gyre__peer_period(peer) / 2 && count_roll(peer);
}

static bool when_swept(gyre__peer *peer, gyre__record *record, gyre__phase next)
{
    const gyre__sweep_result *const result = gyre__sweep_follow(peer);
    if (result == NULL) {
        return false;
    }
    record->total = result->total;
    record->moved = result->moved;
    record->dropped = result->dropped;
    memcpy(record->problem, result->problem, sizeof record->problem);
    return result->finished && enter(peer, record, next);
}

static bool is_anchor(const gyre__peer *peer)
{
    uint32_t first = 0;
    while (gyre__is_gone(peer->member->servers[first])) {
        first++;
    }
    return peer->number == first;
}

static bool all_answer(const gyre__member *member)
{
    for (uint32_t i = 0; i < member->plan->count; i++) {
        if (!gyre__is_gone(member->servers[i]) && !member->servers[i]->current) {
            return false;
        }
    }
    return true;
}

static bool advance(gyre__peer *peer, gyre__record *record)
{
    gyre__member *const member = peer->member;
    const gyre__terms *const terms = &record->terms;
    switch (record->phase) {
    case GYRE__PREPARE:
        if (member->committed) {
            return enter(peer, record, GYRE__PINNED);
        }
        /* An earlier warden's scrubbing has ended, since its successor waited for a new roll. */
        return member->all_known && member->now >= peer->unsure_until &&
               when_swept(peer, record, GYRE__CLEAN);
    case GYRE__CLEAN:
        return (member->committed ||
                (member->slowest == GYRE__CLEAN && is_anchor(peer) && all_answer(member))) &&
               enter(peer, record, GYRE__AGREED);
    case GYRE__AGREED:
        if (member->slowest < GYRE__AGREED || member->misses_some ||
            member->sweeping >= GYRE__MOST_SWEEPS) {
            return false;
        }
        if (!is_counted(peer)) {
            return count_roll(peer);
        }
        record->members = peer->tally.members; /* It sets how fast they will poll. */
        member->sweeping++;
        return enter(peer, record, GYRE__READY);
    case GYRE__READY:
        return when_confirmed(peer, record, GYRE__HOLD);
    case GYRE__HOLD:
    case GYRE__PINNED:
        return when_confirmed(peer, record, GYRE__MOVE);
    case GYRE__MOVE:
        return member->all_known && when_swept(peer, record, GYRE__DRAIN);
    default:
        /* By now no proxy has a lease for MOVE, its last claim has landed, and that has expired. */
        return member->now - peer->step_seen_at >=
                   (terms->lease + terms->grace) * 1000 + member->routes.claim_life &&
               enter(peer, record, GYRE__DONE);
    }
}

/* Each try takes three steps, and may last longer than the one before, so that a slow fleet gets
 * through in the end. */
static uint64_t hold_limit(const gyre__peer *peer)
{
    const uint64_t tries = peer->record.step / 3;
    return (FIRST_HOLD + 4 * gyre__peer_period(peer)) << (tries > 4 ? 3 : tries - (tries > 0));
}

bool gyre__warden_run(gyre__peer *peer)
{
    gyre__member *const member = peer->member;
    const uint64_t now = member->now, lease = gyre__lease(member);
    if (peer->record.phase >= GYRE__DONE ||
        gyre__true_server(&member->routes, peer->number) != peer->number) {
        return false;
    }
    gyre__record record = peer->record;
    /* Writes are waiting, so anyone may end a HOLD that drags on. */
    if (record.phase == GYRE__HOLD && now - peer->step_seen_at > hold_limit(peer)) {
        return abandon_roll(peer, &record);
    }
    /* A proxy that is cut off from some server beats slowly and waits long, so it ends up as warden
     * only if no other can do better. */
    const uint64_t beat = member->misses_some ? 2 * lease : lease / 4;
    const uint64_t patience = (member->misses_some ? 3 * lease : lease) + member->id % lease / 4;
    if (record.warden != member->id) {
        if (record.warden != 0 && peer->heard_at < peer->changed_at + patience) {
            return false;
        }
        record.warden = member->id;
        return abandon_roll(peer, &record);
    }
    if (record.phase < GYRE__MOVE && record.roll == 0) {
        return open_roll(peer, &record);
    }
    if (record.phase < GYRE__MOVE && !record.mature) {
        record.mature = now - peer->roll_seen_at >= record.terms.wait * 1000;
    } else if (advance(peer, &record)) {
        return true;
    }
    return (record.mature != peer->record.mature || now - peer->changed_at >= beat) &&
           write_record(peer, 0, &record);
}
