#include "router/map/transfer.h"

const struct transfer *table_transfer(const struct table *table, uint32_t id)
{
    for (uint32_t i = 0; i < table_transfer_count(table); i++)
        if (table->transfers->at[i]->id == id)
            return table->transfers->at[i];
    return NULL;
}

/* The leg of a transfer that covers a whole partition. */
static struct leg whole_leg(const struct table *table, const struct transfer *transfer)
{
    const struct partition *from = table_partition(table, transfer->partition);
    return transfer->kind == TRANSFER_MERGE
               ? (struct leg){from, table_partition(table, transfer->into), NO_AGENT}
               : (struct leg){from, from, transfer->agent};
}

bool transfer_moves(const struct table *table, const struct transfer *transfer, struct slice stored,
                    struct leg *leg)
{
    struct pin pin = {.partition = transfer->partition};
    if (transfer->kind == TRANSFER_KEYS && !pins_find(&transfer->keys, stored, &pin))
        return false;
    struct placement now = table_place_stored(table, stored);
    if (transfer->kind >= TRANSFER_MERGE) {
        *leg = whole_leg(table, transfer);
        return now.partition == transfer->partition;
    }
    if (transfer->kind == TRANSFER_RANGE) {
        uint8_t room[8];
        struct slice position = table_position(table, stored, room);
        if (now.pinned || slice_compare(position, transfer->from) < 0 ||
            (transfer->to.len && slice_compare(position, transfer->to) >= 0))
            return false;
    }
    if (pin.partition == TRANSFER_UNPIN)
        pin.partition = table_scheme_partition(table, stored);
    *leg =
        (struct leg){table_partition(table, now.partition), table_partition(table, pin.partition), NO_AGENT};
    return leg->from && leg->from != leg->to;
}

void transfer_legs(const struct table *table, const struct transfer *transfer,
                   void (*visit)(struct leg leg, void *context), void *context)
{
    struct leg leg = whole_leg(table, transfer);
    if (transfer->kind >= TRANSFER_MERGE && leg.from)
        visit(leg, context);
    for (uint32_t i = 0; transfer->kind == TRANSFER_RANGE && i < table->spans->count; i++) {
        leg = (struct leg){table_partition(table, table->spans->at[i].partition),
                           table_partition(table, transfer->partition), NO_AGENT};
        if (span_overlaps(table->spans, i, transfer->from, transfer->to) && leg.from != leg.to)
            visit(leg, context);
    }
    struct pin_cursor cursor = {&transfer->keys};
    for (struct pin pin; pins_next(&cursor, &pin);)
        if (transfer_moves(table, transfer, pin.key, &leg))
            visit(leg, context);
}

unsigned leg_receivers(struct leg leg, uint16_t out[static FOLLOWERS_MAX + 1])
{
    unsigned count = 0;
    if (leg.agent != NO_AGENT && leg_feeds(leg, leg.agent))
        out[count++] = leg.agent;
    for (unsigned i = 0; leg.to && leg.to != leg.from && i < partition_synced(leg.to); i++)
        if (leg_feeds(leg, partition_copy(leg.to, i)))
            out[count++] = partition_copy(leg.to, i);
    return count;
}

bool leg_is_free(const struct transfer *transfer, struct leg leg)
{
    uint16_t receivers[FOLLOWERS_MAX + 1];
    return leg.to && !leg_receivers(leg, receivers) &&
           leg.from->leader == (transfer->kind == TRANSFER_PARTITION ? leg.agent : leg.to->leader);
}
