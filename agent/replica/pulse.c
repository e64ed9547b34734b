#include "agent/replica/pulse.h"

#include "agent/store/builtin/layout.h"
#include "common/rows/internal.h"

#define BEAT_MS 100
/* The holder counts from when it asked, and a tenth less than the grantor, for clocks that drift. */
#define GRANT_MS 500
#define LEASE_MS 450
#define SILENCE_MS 600
#define REFUSALS_MAX 2
/* After a gap this long it was this agent that stood still, so the gap is not held against its peers. */
#define STANDSTILL_MS 250
/* A replica that makes no round for this long has a hung disk, and had better be taken for dead. */
#define HUNG_MS 10000
#define CONSULT_AFTER_MS 300

enum verdict { BEAT_HEARD, BEAT_GRANTED, BEAT_OUTDATED };

struct silence {
    uint16_t slot;
    uint32_t ms;
};

struct peer {
    uint16_t slot;
    struct bond bond;
    struct stamp stamp;    /* the furthest that it has shown */
    GArray *view;          /* its struct silence */
    uint64_t view_version; /* of its map then */

    struct letter letter;
    bool sending;
    int64_t sent_ms;
    struct stamp told;
    uint64_t told_silences;

    int64_t heard_ms; /* or since when it has been watched */
    bool ever_heard;
    unsigned refusals;
    bool silent;
    int64_t lease_ms;   /* until when this agent holds one from it */
    int64_t granted_ms; /* until when it may hold one from this agent */
    int64_t ahead_ms;   /* since when its map has been newer than `ahead_of` */
    uint64_t ahead_of;
};

struct pulse {
    GMutex lock;
    struct replica_host *host;
    const struct map *map;
    struct stamp self;
    GPtrArray *peers;
    GPtrArray *by_slot;
    uint64_t asked_before;
    uint64_t cleared;
    uint64_t silences; /* rises when its own view changes */
    unsigned silent;   /* how many it holds */
    uint64_t news;
    bool outdated;
    bool witnessed;
    int64_t started_ms;
    int64_t now_ms;
    int64_t round_ms;
};

#define LOCKED(pulse) g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&(pulse)->lock)

void stamp_put(struct buf *out, const struct stamp *stamp)
{
    const uint64_t fields[] = {DATA_FORMAT,    stamp->slot,   stamp->run,  stamp->base, stamp->sequence,
                               stamp->version, stamp->gained, stamp->term, stamp->full, stamp->leaving};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        wire_put_number(out, fields[i]);
    wire_put_word(out, stamp->cluster);
    wire_put_word(out, stamp->disk);
}

bool stamp_read(struct wire *in, struct stamp *out, struct error *error)
{
    if (wire_number(in, UINT32_MAX) != DATA_FORMAT)
        return error_set(error, ERR_UNSUPPORTED, "this agent speaks data format %d", DATA_FORMAT);
    out->slot = wire_number(in, AGENTS_MAX - 1);
    out->run = wire_number(in, INT64_MAX);
    out->base = wire_number(in, INT64_MAX);
    out->sequence = wire_number(in, INT64_MAX);
    out->version = wire_number(in, VERSION_MAX);
    out->gained = wire_number(in, VERSION_MAX);
    out->term = wire_number(in, VERSION_MAX);
    out->full = wire_number(in, true);
    out->leaving = wire_number(in, true);
    out->cluster = wire_word(in);
    out->disk = wire_word(in);
    return !in->failed || error_set(error, ERR_BAD_REQUEST, "the message is malformed");
}

static void peer_free(void *pointer)
{
    struct peer *peer = pointer;
    g_array_unref(peer->view);
    letter_clear(&peer->letter);
    g_free(peer);
}

static struct peer *peer_of(struct pulse *pulse, uint16_t slot)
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

static void time_advance(struct pulse *pulse, int64_t now_ms)
{
    int64_t gap_ms = now_ms - pulse->now_ms;
    if (gap_ms > STANDSTILL_MS) {
        pulse->round_ms += gap_ms;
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

static void silence_consider(struct pulse *pulse, struct peer *peer)
{
    /* A port that was open and now refuses needs no waiting out. */
    bool silent = peer->bond.watched && (peer->bond.stalled || pulse->now_ms - peer->heard_ms > SILENCE_MS ||
                                         (peer->ever_heard && peer->refusals >= REFUSALS_MAX));
    if (silent != peer->silent) {
        peer->silent = silent;
        pulse->silent += silent ? 1 : -1;
        pulse->silences++;
        pulse->news++;
        pulse->host->wake(pulse->host);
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
    time_advance(pulse, now_ms);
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
    struct peer *peer = peer_of(pulse, stamp->slot);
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
    pulse->witnessed |= next.run != known.run || next.sequence != known.sequence;
    peer->stamp = next;
    return peer;
}

/* A complaint from before the latest term may be about an agent that has come back since. */
static bool view_is_trusted(const struct pulse *pulse, const struct peer *peer)
{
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
        pulse->news++;
        pulse->host->wake(pulse->host);
    }
    return peer;
}

bool pulse_receive(struct pulse *pulse, struct slice beat, struct buf *reply, int64_t now_ms,
                   struct error *error)
{
    LOCKED(pulse);
    time_advance(pulse, now_ms);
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
    time_advance(pulse, now_ms);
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
    time_advance(pulse, now_ms);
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
    time_advance(pulse, now_ms);
    struct peer *peer = peer_of(pulse, slot);
    if (bond.watched && !peer->bond.watched) {
        peer->heard_ms = pulse->now_ms;
        peer->ever_heard = false;
    }
    peer->bond = bond;
    beat_consider(pulse, peer);
}

void pulse_set_asked(struct pulse *pulse, uint64_t term)
{
    LOCKED(pulse);
    pulse->asked_before = term;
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
    const struct peer *peer = peer_of(pulse, slot);
    bool disowned = false;
    for (size_t i = 0; i < peer->view->len; i++)
        disowned |= g_array_index(peer->view, struct silence, i).slot == pulse->self.slot;
    return (struct sighting){peer->stamp, peer->ever_heard && !peer->silent && !disowned,
                             peer->silent || (disowned && view_is_trusted(pulse, peer)),
                             peer->lease_ms > pulse->now_ms};
}

static uint64_t cleared_update(struct pulse *pulse)
{
    /* What an earlier process granted is not known. */
    uint64_t cleared = pulse->now_ms >= pulse->started_ms + GRANT_MS ? pulse->self.version : 0;
    for (size_t i = 0; i < pulse->peers->len && cleared > pulse->cleared; i++) {
        const struct peer *peer = pulse->peers->pdata[i];
        if (peer->granted_ms > pulse->now_ms)
            cleared = MIN(cleared, MAX(peer->stamp.version, pulse->cleared));
    }
    return pulse->cleared = MAX(pulse->cleared, cleared);
}

uint64_t pulse_cleared(struct pulse *pulse, int64_t now_ms)
{
    LOCKED(pulse);
    time_advance(pulse, now_ms);
    return cleared_update(pulse);
}

bool pulse_permits(struct pulse *pulse, const struct partition *partition, int64_t now_ms)
{
    LOCKED(pulse);
    time_advance(pulse, now_ms);
    if ((partition->term > pulse->cleared && partition->term > cleared_update(pulse)) ||
        (partition->behind_count && partition->term <= pulse->asked_before))
        return false;
    for (unsigned i = 1; i < partition_copies(partition); i++) {
        const struct peer *peer = peer_of(pulse, partition_copy(partition, i));
        bool follows = i < partition_synced(partition);
        if ((follows && peer->bond.levelled < partition->term) ||
            ((follows || peer->bond.asked >= partition->term) && peer->lease_ms <= pulse->now_ms))
            return false;
    }
    return true;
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
        if (!agent || peer->silent || !peer->bond.watched || !peer->ever_heard ||
            !view_is_trusted(pulse, peer))
            continue;
        json_t *view = json_object();
        for (size_t j = 0; j < peer->view->len; j++)
            view_add(pulse, view, g_array_index(peer->view, struct silence, j));
        json_object_set_new(views, agent->owner.id, view);
    }
    return views;
}

bool pulse_witness_put(struct pulse *pulse, struct buf *out)
{
    LOCKED(pulse);
    bool changed = pulse->witnessed;
    pulse->witnessed = false;
    for (size_t i = 0; changed && i < pulse->peers->len; i++) {
        const struct peer *peer = pulse->peers->pdata[i];
        wire_put_number(out, peer->slot);
        wire_put_word(out, peer->stamp.disk);
        wire_put_number(out, peer->stamp.run);
        wire_put_number(out, peer->stamp.sequence);
    }
    return changed;
}

void pulse_witness_read(struct pulse *pulse, struct slice saved)
{
    LOCKED(pulse);
    for (struct wire in = {saved}; in.rest.len;) {
        struct stamp stamp = {wire_number(&in, AGENTS_MAX - 1)};
        stamp.disk = wire_word(&in);
        stamp.run = wire_number(&in, INT64_MAX);
        stamp.sequence = wire_number(&in, INT64_MAX);
        if (!in.failed && !peer_of(pulse, stamp.slot)->stamp.run)
            peer_of(pulse, stamp.slot)->stamp = stamp;
    }
}
