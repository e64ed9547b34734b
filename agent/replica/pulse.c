/* Sending and answering heartbeats, and keeping track of who is heard. */
#include "agent/replica/peers.h"
#include "agent/store/builtin/layout.h"
#include "common/rows/internal.h"

#define BEAT_MS 100
#define SILENCE_MS 600
/* A beat that was lost while this agent was away has timed out by then, and the next has been answered. */
#define RETURN_MS (SILENCE_MS + 2 * BEAT_MS)
#define REFUSALS_MAX 2
/* After a gap this long it was this agent that stood still, so the gap is not held against its peers. */
#define STANDSTILL_MS 250
/* A replica that makes no round for this long has a hung disk, and had better be taken for dead. */
#define HUNG_MS 10000
#define CONSULT_AFTER_MS 300

enum verdict { BEAT_HEARD, BEAT_GRANTED, BEAT_OUTDATED };

static void peer_free(void *pointer)
{
    struct peer *peer = pointer;
    g_array_unref(peer->view);
    letter_clear(&peer->letter);
    g_free(peer);
}

struct peer *pulse_peer(struct pulse *pulse, uint16_t slot)
{
    if (slot >= pulse->by_slot->len)
        g_ptr_array_set_size(pulse->by_slot, slot + 1);
    if (!pulse->by_slot->pdata[slot]) {
        struct peer peer = {slot, .view = g_array_new(FALSE, FALSE, sizeof(struct silence))};
        g_ptr_array_add(pulse->peers, pulse->by_slot->pdata[slot] = g_memdup2(&peer, sizeof peer));
    }
    return pulse->by_slot->pdata[slot];
}

struct pulse *pulse_new(struct replica_host *host, int64_t now_ms)
{
    struct pulse *pulse = g_new(struct pulse, 1);
    *pulse = (struct pulse){.host = host,
                            .peers = g_ptr_array_new_with_free_func(peer_free),
                            .by_slot = g_ptr_array_new(),
                            .started_ms = now_ms,
                            .back_ms = now_ms,
                            .now_ms = now_ms};
    g_mutex_init(&pulse->lock);
    return pulse;
}

void pulse_free(struct pulse *pulse)
{
    g_ptr_array_unref(pulse->peers);
    g_ptr_array_unref(pulse->by_slot);
    shared_unref(pulse->map);
    g_mutex_clear(&pulse->lock);
    g_free(pulse);
}

void pulse_advance(struct pulse *pulse, int64_t now_ms)
{
    int64_t gap_ms = now_ms - pulse->now_ms;
    if (gap_ms > STANDSTILL_MS) {
        pulse->round_ms += gap_ms;
        pulse->back_ms = now_ms;
        for (size_t i = 0; i < pulse->peers->len; i++)
            ((struct peer *)pulse->peers->pdata[i])->heard_ms += gap_ms;
    }
    pulse->now_ms = MAX(pulse->now_ms, now_ms);
}

static bool is_mute(const struct pulse *pulse)
{
    return !pulse->map || pulse->outdated || pulse->now_ms - pulse->round_ms > HUNG_MS;
}

static struct silence silence_of(const struct pulse *pulse, const struct peer *peer)
{
    return (struct silence){peer->slot, (uint32_t)MIN(pulse->now_ms - peer->heard_ms, INT32_MAX)};
}

static void beat_put(const struct pulse *pulse, struct buf *out)
{
    stamp_put(out, &pulse->self);
    for (size_t i = 0; i < pulse->peers->len; i++) {
        const struct peer *peer = pulse->peers->pdata[i];
        if (peer->silent) {
            wire_put_number(out, peer->slot);
            wire_put_number(out, silence_of(pulse, peer).ms);
        }
    }
}

static void beat_consider(struct pulse *pulse, struct peer *peer)
{
    const struct agent *agent = is_mute(pulse) ? NULL : map_agent(pulse->map, peer->slot);
    bool involved = peer->bond.watched || peer->granted_ms > pulse->now_ms;
    /* A new leader is waiting to be shown its term, or this agent to show its own. */
    bool urgent = (peer->told.version < peer->stamp.gained && peer->stamp.gained <= pulse->self.version) ||
                  (involved && (peer->told.gained < pulse->self.gained ||
                                peer->told_silences != pulse->silences || peer->told.run != pulse->self.run ||
                                (pulse->silent && peer->told.term < pulse->self.term)));
    bool due = peer->bond.watched && (pulse->now_ms - peer->sent_ms >= BEAT_MS || peer->refusals == 1);
    if (!agent || peer->sending || !(urgent || due))
        return;
    peer->letter.address = agent->owner.address;
    peer->letter.path = BEAT_PATH;
    peer->letter.timeout_ms = SILENCE_MS;
    peer->letter.body.len = peer->letter.reply.len = 0;
    beat_put(pulse, &peer->letter.body);
    peer->sending = true;
    peer->sent_ms = pulse->now_ms;
    peer->told = pulse->self;
    peer->told_silences = pulse->silences;
    pulse->host->beat(pulse->host, &peer->letter);
}

static void news_add(struct pulse *pulse)
{
    pulse->news++;
    pulse->host->wake(pulse->host);
}

static void silence_consider(struct pulse *pulse, struct peer *peer)
{
    /* A port that was open and now refuses needs no waiting out. */
    bool silent = peer->bond.watched && (peer->bond.stalled || pulse->now_ms - peer->heard_ms > SILENCE_MS ||
                                         (peer->ever_heard && peer->refusals >= REFUSALS_MAX));
    if (silent != peer->silent) {
        peer->silent = silent;
        pulse->silent += silent ? 1 : -1;
        pulse->silences++;
        news_add(pulse);
    }
}

static void lag_consider(struct pulse *pulse, struct peer *peer)
{
    const struct agent *agent = pulse->map ? map_agent(pulse->map, peer->slot) : NULL;
    if (!agent || peer->silent || peer->stamp.version <= pulse->self.version) {
        peer->ahead_of = 0;
    } else if (peer->ahead_of != pulse->self.version) {
        peer->ahead_of = pulse->self.version;
        peer->ahead_ms = pulse->now_ms;
    } else if (pulse->now_ms - peer->ahead_ms >= CONSULT_AFTER_MS) {
        peer->ahead_ms += BEAT_MS;
        pulse->host->consult(pulse->host, agent->owner.address);
    }
}

static void peers_tend(struct pulse *pulse)
{
    if (is_mute(pulse))
        pulse->back_ms = pulse->now_ms;
    for (size_t i = 0; i < pulse->peers->len; i++) {
        struct peer *peer = pulse->peers->pdata[i];
        if (is_mute(pulse))
            peer->heard_ms = pulse->now_ms;
        silence_consider(pulse, peer);
        lag_consider(pulse, peer);
    }
    for (size_t i = 0; i < pulse->peers->len; i++)
        beat_consider(pulse, pulse->peers->pdata[i]);
}

void pulse_tick(struct pulse *pulse, int64_t now_ms)
{
    LOCKED(pulse);
    pulse_advance(pulse, now_ms);
    peers_tend(pulse);
}

/* Fails with ERR_CONFLICT for a disk that has gone back in time. */
static struct peer *stamp_admit(struct pulse *pulse, const struct stamp *stamp, struct error *error)
{
    const struct agent *agent = is_mute(pulse) ? NULL : map_agent(pulse->map, stamp->slot);
    if (!agent || agent->disk != stamp->disk || stamp->cluster != pulse->self.cluster ||
        stamp->slot == pulse->self.slot) {
        error_format(error, ERR_BEHIND, "%s",
                     is_mute(pulse) ? "it is not serving" : "its map does not know the sender's data folder");
        return NULL;
    }
    struct peer *peer = pulse_peer(pulse, stamp->slot);
    struct stamp known = peer->stamp.disk == stamp->disk ? peer->stamp : (struct stamp){0}, next = *stamp;
    if (stamp->run < known.run || (stamp->run > known.run && stamp->base < known.sequence)) {
        error_format(error, stamp->run < known.run ? ERR_BEHIND : ERR_CONFLICT,
                     "the sender has been seen further on");
        return NULL;
    }
    /* Messages can overtake each other. */
    if (stamp->run == known.run) {
        next.sequence = MAX(known.sequence, stamp->sequence);
        next.version = MAX(known.version, stamp->version);
        next.gained = MAX(known.gained, stamp->gained);
        next.leaving |= known.leaving;
    }
    if (next.run != known.run || next.full != known.full || next.leaving != known.leaving ||
        (next.version != known.version && pulse->cleared < pulse->self.gained))
        pulse->host->wake(pulse->host);
    peer->unsaved |= next.run != known.run || next.sequence != known.sequence;
    peer->stamp = next;
    return peer;
}

static bool is_disowned_by(const struct pulse *pulse, const struct peer *peer)
{
    for (size_t i = 0; i < peer->view->len; i++)
        if (g_array_index(peer->view, struct silence, i).slot == pulse->self.slot)
            return true;
    return false;
}

/* A complaint from before the latest term may be about an agent that has come back since. One about this
 * agent's own absence says nothing against the peer that makes it. */
static bool view_is_trusted(const struct pulse *pulse, const struct peer *peer)
{
    if (pulse->now_ms - pulse->back_ms < RETURN_MS && is_disowned_by(pulse, peer))
        return false;
    return !peer->view->len || peer->view_version >= pulse->self.term;
}

static struct peer *beat_take(struct pulse *pulse, struct wire *in, struct stamp *stamp, struct error *error)
{
    struct peer *peer = stamp_read(in, stamp, error) ? stamp_admit(pulse, stamp, error) : NULL;
    if (!peer || stamp->version < peer->stamp.version)
        return peer;
    bool trusted = view_is_trusted(pulse, peer);
    peer->view_version = stamp->version;
    g_autoptr(GArray) before = peer->view;
    peer->view = g_array_new(FALSE, FALSE, sizeof(struct silence));
    bool same = true;
    while (in->rest.len) {
        struct silence silence = {wire_number(in, AGENTS_MAX - 1)};
        silence.ms = wire_number(in, INT32_MAX);
        same &= peer->view->len < before->len &&
                g_array_index(before, struct silence, peer->view->len).slot == silence.slot;
        g_array_append_val(peer->view, silence);
    }
    if (!same || before->len != peer->view->len || trusted != view_is_trusted(pulse, peer)) {
        news_add(pulse);
    }
    return peer;
}

bool pulse_receive(struct pulse *pulse, struct slice beat, struct buf *reply, int64_t now_ms,
                   struct error *error)
{
    LOCKED(pulse);
    pulse_advance(pulse, now_ms);
    struct stamp stamp;
    struct peer *peer = beat_take(pulse, &(struct wire){beat}, &stamp, error);
    if (!peer && error->code != ERR_CONFLICT)
        return false;
    /* On an older map the sender may think that it leads what this agent now does. */
    bool grants = peer && stamp.version >= pulse->self.gained;
    if (grants)
        peer->granted_ms = pulse->now_ms + GRANT_MS;
    wire_put_number(reply, grants ? BEAT_GRANTED : peer ? BEAT_HEARD : BEAT_OUTDATED);
    beat_put(pulse, reply);
    if (peer)
        beat_consider(pulse, peer);
    return true;
}

void pulse_answered(struct pulse *pulse, struct letter *letter, int64_t now_ms)
{
    LOCKED(pulse);
    pulse_advance(pulse, now_ms);
    struct peer *peer = OWNER_OF(letter, struct peer, letter);
    struct wire in = {buf_slice(&letter->reply)};
    enum verdict verdict = wire_number(&in, BEAT_OUTDATED);
    struct stamp stamp;
    struct error error;
    uint64_t silences = pulse->silences;
    peer->sending = false;
    peer->refusals = letter->status ? 0 : peer->refusals + 1;
    /* Another agent may have taken over the address. */
    if (letter->status == 200 && beat_take(pulse, &in, &stamp, &error) == peer) {
        if (verdict == BEAT_OUTDATED || peer->lease_ms <= pulse->now_ms)
            pulse->host->wake(pulse->host);
        pulse->outdated |= verdict == BEAT_OUTDATED && peer->told.disk == pulse->self.disk;
        if (verdict == BEAT_GRANTED)
            peer->lease_ms = peer->sent_ms + LEASE_MS;
        peer->heard_ms = pulse->now_ms;
        peer->ever_heard = true;
        if (peer->answered_silences != peer->told_silences)
            news_add(pulse);
        peer->answered_silences = peer->told_silences;
    }
    silence_consider(pulse, peer);
    if (silences != pulse->silences)
        peers_tend(pulse);
    else
        beat_consider(pulse, peer);
}

void pulse_follow(struct pulse *pulse, const struct map *map, const struct stamp *self, int64_t now_ms)
{
    LOCKED(pulse);
    pulse_advance(pulse, now_ms);
    bool changed = map != pulse->map || self->run != pulse->self.run;
    pulse->outdated &= self->disk == pulse->self.disk;
    pulse->self = *self;
    pulse->round_ms = pulse->now_ms;
    if (changed) {
        AUTO_MAP replaced = pulse->map;
        pulse->map = shared_ref(map);
        peers_tend(pulse);
    }
}

void pulse_bond(struct pulse *pulse, uint16_t slot, struct bond bond, int64_t now_ms)
{
    LOCKED(pulse);
    pulse_advance(pulse, now_ms);
    struct peer *peer = pulse_peer(pulse, slot);
    /* A silence from before it mattered is not held against it. */
    if ((bond.watched && !peer->bond.watched) || (bond.bound && !peer->bond.bound && peer->silent)) {
        peer->heard_ms = pulse->now_ms;
        peer->ever_heard = false;
    }
    peer->bond = bond;
    silence_consider(pulse, peer);
    beat_consider(pulse, peer);
}

bool pulse_admit(struct pulse *pulse, const struct stamp *stamp, struct error *error)
{
    LOCKED(pulse);
    struct peer *peer = stamp_admit(pulse, stamp, error);
    if (peer)
        beat_consider(pulse, peer);
    return peer;
}

struct sighting pulse_sighting(struct pulse *pulse, uint16_t slot)
{
    LOCKED(pulse);
    const struct peer *peer = pulse_peer(pulse, slot);
    bool disowned = is_disowned_by(pulse, peer);
    return (struct sighting){peer->stamp, peer->ever_heard && !peer->silent && !disowned,
                             peer->silent || (disowned && view_is_trusted(pulse, peer)),
                             peer->lease_ms > pulse->now_ms};
}

bool pulse_is_outdated(struct pulse *pulse)
{
    LOCKED(pulse);
    return pulse->outdated;
}

uint64_t pulse_news(struct pulse *pulse)
{
    LOCKED(pulse);
    return pulse->news;
}

static void view_add(const struct pulse *pulse, json_t *view, struct silence silence)
{
    if (map_agent(pulse->map, silence.slot))
        json_object_set_new(view, map_agent(pulse->map, silence.slot)->owner.id, json_integer(silence.ms));
}

json_t *pulse_views(struct pulse *pulse)
{
    LOCKED(pulse);
    json_t *views = json_object();
    if (!pulse->map)
        return views;
    json_t *own = json_object();
    json_object_set_new(views, map_agent(pulse->map, pulse->self.slot)->owner.id, own);
    for (size_t i = 0; i < pulse->peers->len; i++) {
        const struct peer *peer = pulse->peers->pdata[i];
        const struct agent *agent = map_agent(pulse->map, peer->slot);
        if (peer->silent)
            view_add(pulse, own, silence_of(pulse, peer));
        /* An agent that is being cut off loses its peers one by one, and must not vouch for the next. */
        bool heard = peer->bond.watched && peer->ever_heard && peer->answered_silences == pulse->silences;
        if (!agent || peer->silent || !heard || !view_is_trusted(pulse, peer))
            continue;
        json_t *view = json_object();
        for (size_t j = 0; j < peer->view->len; j++)
            view_add(pulse, view, g_array_index(peer->view, struct silence, j));
        json_object_set_new(views, agent->owner.id, view);
    }
    return views;
}

void pulse_witness_put(struct pulse *pulse, struct buf *batch)
{
    LOCKED(pulse);
    for (size_t i = 0; i < pulse->peers->len; i++) {
        struct peer *peer = pulse->peers->pdata[i];
        if (!peer->unsaved)
            continue;
        AUTO_BUF key = {0};
        AUTO_BUF value = {0};
        layout_meta(&key, META_WITNESS);
        wire_put_number(&key, peer->slot);
        wire_put_number(&value, peer->slot);
        wire_put_word(&value, peer->stamp.disk);
        wire_put_number(&value, peer->stamp.run);
        wire_put_number(&value, peer->stamp.sequence);
        record_put(batch, RECORD_PUT, buf_slice(&key), buf_slice(&value));
        batch->failed |= key.failed || value.failed;
        peer->unsaved = false;
    }
}

void pulse_witness_read(struct pulse *pulse, struct slice saved)
{
    LOCKED(pulse);
    struct wire in = {saved};
    struct stamp stamp = {wire_number(&in, AGENTS_MAX - 1)};
    stamp.disk = wire_word(&in);
    stamp.run = wire_number(&in, INT64_MAX);
    stamp.sequence = wire_number(&in, INT64_MAX);
    if (!in.failed && !pulse_peer(pulse, stamp.slot)->stamp.run)
        pulse_peer(pulse, stamp.slot)->stamp = stamp;
}
