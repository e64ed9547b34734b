/* Adding, starting and ending transfers in a draft. */
#include "router/map/edit.h"

static void transfer_release(void *block)
{
    shared_unref(((struct transfer *)block)->keys.shards);
}

static void list_release(void *block)
{
    struct transfers *list = block;
    for (uint32_t i = 0; i < list->count; i++)
        shared_unref(list->at[i]);
}

static struct transfer *transfer_copy(const struct transfer *value)
{
    struct transfer *transfer =
        shared_new(sizeof *transfer + value->from.len + value->to.len, transfer_release);
    if (!transfer)
        return NULL;
    memcpy(&transfer->id, &value->id, sizeof *value - offsetof(struct transfer, id));
    shared_ref(transfer->keys.shards);
    uint8_t *bounds = (uint8_t *)(transfer + 1);
    transfer->from.data = bounds;
    transfer->to.data = bounds + value->from.len;
    if (value->from.len)
        memcpy(bounds, value->from.data, value->from.len);
    if (value->to.len)
        memcpy(bounds + value->from.len, value->to.data, value->to.len);
    return transfer;
}

/* Puts a copy of `value` in the place of transfer `id`, or at the end; NULL removes it. */
static bool list_set(struct edit *edit, struct table *table, uint32_t id, const struct transfer *value)
{
    uint32_t count = table_transfer_count(table);
    struct transfers *list = shared_new(sizeof *list + (count + 1) * sizeof list->at[0], list_release);
    struct transfer *copy = list && value ? transfer_copy(value) : NULL;
    if (!list || (value && !copy)) {
        shared_unref(list);
        return error_no_memory(edit->error);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (table->transfers->at[i]->id != id) {
            list->at[list->count++] = shared_ref(table->transfers->at[i]);
        } else if (copy) {
            list->at[list->count++] = copy;
            copy = NULL;
        }
    }
    if (copy)
        list->at[list->count++] = copy;
    shared_unref(table->transfers);
    table->transfers = list;
    return true;
}

bool edit_add_transfer(struct edit *edit, struct table *table, const struct transfer *value,
                       struct slice keys)
{
    struct transfer transfer = *value;
    bool ranged = table->def.scheme == SCHEME_HASH || table->def.scheme == SCHEME_RANGE;
    if (table_transfer_count(table) == TRANSFERS_MAX || (transfer.kind != TRANSFER_KEYS && keys.len) ||
        (transfer.kind != TRANSFER_KEYS && !table_partition(table, transfer.partition)) ||
        (transfer.kind >= TRANSFER_PARTITION && !map_agent(edit->map, transfer.agent)) ||
        (transfer.kind == TRANSFER_MERGE &&
         (transfer.into == transfer.partition || !table_partition(table, transfer.into))) ||
        (transfer.kind == TRANSFER_RANGE && !ranged) || table->next_transfer == UINT32_MAX)
        return error_set(edit->error, ERR_CORRUPT, "table %s cannot take this transfer", table->def.name);
    if (!edit->loading) {
        transfer.id = table->next_transfer++;
        transfer.attempt = transfer.closing = 0;
    }
    transfer.keys = (struct pins){.seed = table->pins.seed};
    /* An entry has at least five bytes, and seldom over forty. */
    bool ok = pins_reserve(&transfer.keys, keys.len / 40, edit->error) &&
              pins_apply(&transfer.keys, keys, &(struct pins_update){table->def.key_type}, edit->error) &&
              list_set(edit, table, transfer.id, &transfer);
    shared_unref(transfer.keys.shards);
    return ok;
}

static const struct transfer *transfer_find(struct edit *edit, const struct table *table, uint32_t id)
{
    const struct transfer *transfer = table_transfer(table, id);
    if (!transfer)
        error_format(edit->error, ERR_CORRUPT, "table %s has no transfer %u", table->def.name, id);
    return transfer;
}

bool edit_transfer_phase(struct edit *edit, struct table *table, uint32_t id, enum transfer_phase phase)
{
    const struct transfer *transfer = transfer_find(edit, table, id);
    if (!transfer)
        return false;
    struct transfer next = *transfer;
    next.closing = phase == PHASE_CLOSING;
    if (phase < PHASE_CLOSING)
        next.attempt = phase == PHASE_COPYING ? edit->map->mark.version : 0;
    return list_set(edit, table, id, &next);
}

static bool keys_switch(struct edit *edit, struct table *table, const struct pins *keys)
{
    AUTO_BUF entries = {0};
    struct pin_cursor cursor = {keys};
    uint64_t added = 0;
    for (struct pin pin, old; pins_next(&cursor, &pin);) {
        if (pin.partition == TRANSFER_UNPIN)
            pin.partition = PARTDIR_NO_PARTITION;
        else
            added += !pins_find(&table->pins, pin.key, &old);
        pin_put(&entries, &pin);
    }
    return (!entries.failed || error_no_memory(edit->error)) &&
           pins_reserve(&table->pins, table->pins.count + added, edit->error) &&
           edit_pins(edit, table, buf_slice(&entries));
}

struct arrival {
    struct edit *edit;
    struct table *table;
    bool ok;
};

/* A copy that is behind stays only if the others' records can still tell what it lacks of the new keys. */
static void keys_arrive(struct leg leg, void *context)
{
    struct arrival *arrival = context;
    if (!leg.to || !arrival->ok)
        return;
    uint16_t receivers[FOLLOWERS_MAX + 1];
    enum standing needed = leg_receivers(leg, receivers) ? COPY_FOLLOWER : COPY_BEHIND;
    struct partition next = *leg.to;
    for (unsigned i = partition_synced(leg.to); i < partition_copies(leg.to); i++)
        if (partition_standing(leg.from, partition_copy(leg.to, i)) < needed)
            partition_set_standing(&next, partition_copy(leg.to, i), COPY_NONE);
    if (next.term != arrival->edit->map->mark.version || next.behind_count != leg.to->behind_count)
        arrival->ok = edit_partition(arrival->edit, arrival->table, &next);
}

static bool merge_switch(struct edit *edit, struct table *table, uint32_t id, uint32_t into)
{
    const struct partition *from = table_partition(table, id);
    bool spans = from && from->span_count, pins = from && from->pin_count;
    struct slice all = {0};
    return (!spans || edit_move_spans(edit, table, id, into, all, all)) &&
           (!pins || edit_move_pins(edit, table, id, into, all)) && edit_drop_partition(edit, table, id);
}

static bool transfer_switch(struct edit *edit, struct table *table, const struct transfer *transfer)
{
    if (transfer->kind >= TRANSFER_PARTITION)
        return true;
    struct arrival arrival = {edit, table, true};
    if (table->def.store == STORE_BUILTIN)
        transfer_legs(table, transfer, keys_arrive, &arrival);
    if (!arrival.ok)
        return false;
    if (transfer->kind == TRANSFER_KEYS)
        return keys_switch(edit, table, &transfer->keys);
    return transfer->kind == TRANSFER_MERGE
               ? merge_switch(edit, table, transfer->partition, transfer->into)
               : edit_move_spans(edit, table, PARTDIR_NO_PARTITION, transfer->partition, transfer->from,
                                 transfer->to);
}

bool edit_end_transfer(struct edit *edit, struct table *table, uint32_t id, bool apply)
{
    const struct transfer *transfer = transfer_find(edit, table, id);
    return transfer && (!apply || transfer_switch(edit, table, transfer)) && list_set(edit, table, id, NULL);
}
