#include "router/map/partition.h"

#include <string.h>

static void follower_remove(struct partition *partition, uint16_t slot)
{
    unsigned count = partition_copies(partition) - 1;
    for (unsigned i = 0; i < count; i++) {
        if (partition->followers[i] == slot) {
            memmove(&partition->followers[i], &partition->followers[i + 1], (count - i - 1) * sizeof slot);
            --*(i < partition->follower_count ? &partition->follower_count : &partition->behind_count);
            return;
        }
    }
}

bool partition_set_standing(struct partition *partition, uint16_t slot, enum standing standing)
{
    if (slot == partition->leader)
        return standing == COPY_LEADER;
    follower_remove(partition, slot);
    if (standing == COPY_NONE)
        return true;
    if (partition_copies(partition) > FOLLOWERS_MAX)
        return false;
    uint16_t *place = &partition->followers[partition->follower_count];
    memmove(place + 1, place, partition->behind_count * sizeof slot);
    *place = standing == COPY_LEADER ? partition->leader : slot;
    ++*(standing == COPY_BEHIND ? &partition->behind_count : &partition->follower_count);
    if (standing == COPY_LEADER)
        partition->leader = slot;
    return true;
}
