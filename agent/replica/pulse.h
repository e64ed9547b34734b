/* Heartbeats between agents, and the leases that they carry. There is one of each for a pair of agents,
 * however many partitions they share. It has a lock of its own, so that a slow disk cannot delay a beat and
 * any thread may call it. */
#pragma once

#include "agent/replica/host.h"
#include "agent/replica/message.h"
#include "common/json/json.h"

#define PULSE_TICK_MS 50
#define BEAT_BODY_MAX (256 * 1024)

/* What the replica knows of a peer. */
struct bond {
    bool watched;
    bool bound;        /* one of the two leads a partition that the other follows */
    bool stalled;      /* it answers beats, but takes no writes */
    uint64_t levelled; /* it has named its doubts for terms up to this one */
    uint64_t asked;    /* where it is behind in a term up to this one, it may be counted as in sync already */
};

/* What the pulse knows of one. */
struct sighting {
    struct stamp stamp;
    bool heard; /* lately, and it does not say the contrary */
    bool cut;   /* one of the two has lost the other */
    bool leased;
};

struct pulse;
struct pulse *pulse_new(struct replica_host *host, int64_t now_ms);
void pulse_free(struct pulse *pulse);

/* The host calls these: the first every PULSE_TICK_MS. */
void pulse_tick(struct pulse *pulse, int64_t now_ms);
bool pulse_receive(struct pulse *pulse, struct slice beat, struct buf *reply, int64_t now_ms,
                   struct error *error);
void pulse_answered(struct pulse *pulse, struct letter *letter, int64_t now_ms);

/* The replica calls the rest: this one in every round. With no map, it stops answering. */
void pulse_follow(struct pulse *pulse, const struct map *map, const struct stamp *self, int64_t now_ms);
void pulse_bond(struct pulse *pulse, uint16_t slot, struct bond bond, int64_t now_ms);
/* An earlier run may have asked for any copy that is behind, in terms up to this one, to be counted. */
void pulse_set_asked(struct pulse *pulse, uint64_t term);
/* Fails unless the sender is the agent that the map names, on a disk no older than it has shown before. */
bool pulse_admit(struct pulse *pulse, const struct stamp *stamp, struct error *error);
struct sighting pulse_sighting(struct pulse *pulse, uint16_t slot);

/* In terms up to this one, no former leader can still be serving on a lease from this agent. */
uint64_t pulse_cleared(struct pulse *pulse, int64_t now_ms);
/* Whether this agent, as the partition's leader, may serve it. */
bool pulse_permits(struct pulse *pulse, const struct partition *partition, int64_t now_ms);

/* Whether a peer has seen this disk further on than it is. */
bool pulse_is_outdated(struct pulse *pulse);
/* Rises whenever pulse_views() would name other agents. */
uint64_t pulse_news(struct pulse *pulse);
json_t *pulse_views(struct pulse *pulse);

/* How far each peer's disk has been seen to come: a record for each that has come further. */
void pulse_witness_put(struct pulse *pulse, struct buf *batch);
void pulse_witness_read(struct pulse *pulse, struct slice saved);
