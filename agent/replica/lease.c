/* Whether a leader may serve, by the leases that it holds and has granted. */
#include "agent/replica/peers.h"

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
    pulse_advance(pulse, now_ms);
    return cleared_update(pulse);
}

bool pulse_permits(struct pulse *pulse, const struct partition *partition, int64_t now_ms)
{
    LOCKED(pulse);
    pulse_advance(pulse, now_ms);
    if ((partition->term > pulse->cleared && partition->term > cleared_update(pulse)) ||
        (partition->behind_count && partition->term <= pulse->asked_before))
        return false;
    for (unsigned i = 1; i < partition_copies(partition); i++) {
        const struct peer *peer = pulse_peer(pulse, partition_copy(partition, i));
        bool follows = i < partition_synced(partition);
        if ((follows && peer->bond.levelled < partition->term) ||
            ((follows || peer->bond.asked >= partition->term) && peer->lease_ms <= pulse->now_ms))
            return false;
    }
    return true;
}

void pulse_set_asked(struct pulse *pulse, uint64_t term)
{
    LOCKED(pulse);
    pulse->asked_before = term;
}
