#include "router/map/transfer.h"

const struct transfer *table_transfer(const struct table *table, uint32_t id)
{
    for (uint32_t i = 0; i < table_transfer_count(table); i++)
        if (table->transfers->at[i]->id == id)
            return table->transfers->at[i];
    return NULL;
}

static uint16_t leader_of(const struct table *table, uint32_t id)
{
    const struct partition *partition = table_partition(table, id);
    return partition ? partition->leader : NO_AGENT;
}

static bool leg_moves(struct leg leg)
{
    return leg.source != NO_AGENT && leg.source != leg.target;
}

bool transfer_moves(const struct table *table, const struct transfer *transfer, struct slice stored,
                    struct leg *leg)
{
    struct pin pin = {.partition = transfer->partition};
    if (transfer->kind == TRANSFER_KEYS && !pins_find(&transfer->keys, stored, &pin))
        return false;
    struct placement now = table_place_stored(table, stored);
    if (transfer->kind == TRANSFER_PARTITION && now.partition != transfer->partition)
        return false;
    if (transfer->kind == TRANSFER_RANGE) {
        uint8_t room[8];
        struct slice position = table_position(table, stored, room);
        if (now.pinned || slice_compare(position, transfer->from) < 0 ||
            (transfer->to.len && slice_compare(position, transfer->to) >= 0))
            return false;
    }
    if (pin.partition == TRANSFER_UNPIN)
        pin.partition = table_scheme_partition(table, stored);
    leg->source = leader_of(table, now.partition);
    leg->target = transfer->kind == TRANSFER_PARTITION ? transfer->leader : leader_of(table, pin.partition);
    return leg_moves(*leg);
}

void transfer_legs(const struct table *table, const struct transfer *transfer,
                   void (*visit)(struct leg leg, void *context), void *context)
{
    struct leg leg = {leader_of(table, transfer->partition), transfer->leader};
    if (transfer->kind == TRANSFER_PARTITION && leg_moves(leg))
        visit(leg, context);
    for (uint32_t i = 0; transfer->kind == TRANSFER_RANGE && i < table->spans->count; i++) {
        leg = (struct leg){leader_of(table, table->spans->at[i].partition),
                           leader_of(table, transfer->partition)};
        if (span_overlaps(table->spans, i, transfer->from, transfer->to) && leg_moves(leg))
            visit(leg, context);
    }
    struct pin_cursor cursor = {&transfer->keys};
    for (struct pin pin; pins_next(&cursor, &pin);)
        if (transfer_moves(table, transfer, pin.key, &leg))
            visit(leg, context);
}
