#include "directory/ops/batches.h"

#include "directory/ops/operation.h"

#define BATCH_KEYS 1000
/* Smaller batches, so that each agent can be given about so many; larger ones, so that there are no more. */
#define BATCHES_EACH 4
#define BATCHES_MAX 2000

struct deal {
    uint32_t batches; /* the partition itself stays as one */
    uint32_t first;   /* the id of the first that is added */
    uint32_t dealt;
};

static uint64_t batch_size(const struct map *map, const struct table *table, uint16_t slot)
{
    uint64_t keys = 0, agents = MAX(plan_count_open(map, demand_of(&table->def, NULL)), 1);
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions)
        keys += slot == NO_AGENT || partition->leader == slot ? partition->pin_count : 0;
    return MAX(MIN(keys / (BATCHES_EACH * agents), BATCH_KEYS), keys / BATCHES_MAX) + 1;
}

static void table_cut(struct draft *draft, const struct table *table, uint16_t slot)
{
    __attribute__((cleanup(footprint_clear))) struct footprint busy = footprint_of_running(draft, table);
    g_autofree struct deal *deals = g_new0(struct deal, table->next_partition);
    uint64_t size = batch_size(draft->map, table, slot);
    uint32_t next = table->next_partition;
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions) {
        /* Rounding to the nearest keeps a batch from being cut again next time. */
        uint32_t batches = (uint32_t)((partition->pin_count + size / 2) / size), end = next + batches - 1;
        if (batches < 2 || (slot != NO_AGENT && partition->leader != slot) ||
            footprint_has(&busy, partition->id) || end > PARTITION_ID_MAX ||
            table->partition_count + end - table->next_partition > PARTITIONS_MAX)
            continue;
        deals[partition->id] = (struct deal){batches, next};
        while (next < end) {
            struct partition added = {.id = next++, .leader = partition->leader};
            draft_set_copies(draft, table, &added);
            draft_set_rules(draft, table, &added, partition->rules);
        }
    }
    if (next == table->next_partition)
        return;
    AUTO_BUF entries = {0};
    struct pin_cursor cursor = {&table->pins};
    for (struct pin pin; pins_next(&cursor, &pin);) {
        struct deal *deal = &deals[pin.partition];
        uint32_t turn = deal->batches ? deal->dealt++ % deal->batches : 0;
        if (turn)
            pin_put(&entries, &(struct pin){pin.key, deal->first + turn - 1});
    }
    change_pins(&draft->change, table->id, table->pins.count, buf_slice(&entries));
    draft->change.failed |= entries.failed;
}

void batches_cut(struct draft *draft, uint16_t slot)
{
    draft_settle(draft);
    const struct table *table;
    PAGED_EACH (table, draft->map->tables)
        if (store_is_external(table->def.store) && table->def.scheme == SCHEME_DIRECTORY)
            table_cut(draft, table, slot);
    draft_settle(draft);
}
