/* Bringing builtin partitions back to their count of copies. */
#include "directory/ops/commands.h"
#include "directory/ops/goals.h"
#include "directory/ops/setbacks.h"
#include "directory/plan/upkeep.h"

/* One waits behind each that copies, so that a place is never idle. */
#define RUNNING_PER_MOVE 2

struct need {
    uint32_t table;
    uint32_t partition;
    unsigned rank; /* the lowest goes first */
};

static int need_compare(const void *a, const void *b)
{
    return (int)((const struct need *)a)->rank - (int)((const struct need *)b)->rank;
}

/* Drops spare copies, and lists the partitions that then lack one. */
static void table_prune(struct draft *draft, const struct command *command, const struct table *table,
                        const bool *overdue, GArray *needs)
{
    g_autoptr(Board) board = NULL;
    uint32_t dropped = 0;
    unsigned fewest = REPLICAS_MAX;
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions) {
        struct partition next = *partition;
        if (plan_prune(draft->map, table, overdue, &board, &next))
            draft_set_copies(draft, table, &next);
        dropped += partition_copies(partition) - partition_copies(&next);
        fewest = MIN(fewest, partition_synced(&next));
        struct need need = {table->id, next.id, partition_synced(&next)};
        if (plan_wants_copy(draft->map, table, overdue, &next))
            g_array_append_val(needs, need);
    }
    if (dropped) {
        g_autofree char *detail = g_strdup_printf("%u copies that were spare, or away for too long", dropped);
        draft_record(draft, command, &(struct history){"drop_copies", table->def.name, .detail = detail});
    }
    struct redundancy copies = table->def.copies;
    if (copies.min_in_sync < copies.min_wanted && fewest >= copies.min_wanted) {
        copies.min_in_sync = copies.min_wanted;
        change_redundancy(&draft->change, table->id, copies);
        g_autofree char *detail = g_strdup_printf("min_in_sync %u now applies", copies.min_in_sync);
        draft_record(draft, command, &(struct history){"replicas", table->def.name, .detail = detail});
    }
}

/* Takes out those that must pause. Others that have failed go last, so that they cannot hold up the rest. */
static void needs_order(const struct setbacks *setbacks, GArray *needs)
{
    struct need *all = (struct need *)needs->data;
    size_t kept = 0;
    for (size_t i = 0; i < needs->len; i++) {
        struct repute repute = setbacks_of_partition(setbacks, all[i].table, all[i].partition);
        all[i].rank += repute.failing ? REPLICAS_MAX : 0;
        if (!repute.paused)
            all[kept++] = all[i];
    }
    g_array_sort(g_array_set_size(needs, kept), need_compare);
}

static void footprint_free(void *footprint)
{
    footprint_clear(footprint);
    g_free(footprint);
}

/* `busy` keeps the footprint of each table. */
static bool repair_start(struct draft *draft, const struct command *command, struct board *board,
                         GHashTable *busy, const struct need *need, struct outcome *outcome)
{
    const struct table *table = map_table_by_id(draft->map, need->table);
    const struct table *seen = map_table_by_id(board->map, need->table);
    if (!g_hash_table_contains(busy, seen)) {
        struct footprint footprint = footprint_of_running(draft, table);
        g_hash_table_insert(busy, (void *)seen, g_memdup2(&footprint, sizeof footprint));
    }
    if (footprint_has(g_hash_table_lookup(busy, seen), need->partition))
        return false;
    struct piece piece =
        board_piece(board, board_deck(board, seen, &seen->def), table_partition(seen, need->partition));
    const struct agent *agent = map_agent(draft->map, board_add_copy(board, &piece));
    if (!agent)
        return false;
    g_autoptr(json_t) steps = json_pack("[o]", step_add_copy(need->partition, agent));
    g_autofree char *detail =
        g_strdup_printf("a copy of partition %u on %s", need->partition, agent->owner.id);
    struct error ignored;
    return operation_start(draft, command, table, steps, &(struct history){KIND_REPAIR, .detail = detail},
                           outcome, &ignored);
}

bool decide_repair(struct draft *draft, const struct command *command, struct outcome *outcome,
                   struct error *error)
{
    (void)error;
    g_autoptr(GPtrArray) running = ledger_list(draft->ledger, LEDGER_RUNNING);
    AUTO_GOALS goals = goals_read(draft->map, running);
    /* A drain was asked for, and may need copies dropped and made. */
    if (draft->map->paused && !goals.burying)
        return true;
    g_autofree bool *overdue = agents_flag(draft->map, draft->map->paused ? NULL : command->prepared);
    for (uint16_t slot = 0; slot < draft->map->agents->count; slot++)
        overdue[slot] |= goals.leaving[slot] && !map_agent(draft->map, slot)->owner.live;
    g_autoptr(GArray) needs = g_array_new(FALSE, FALSE, sizeof(struct need));
    const struct table *table;
    PAGED_EACH (table, draft->map->tables)
        if (table->def.store == STORE_BUILTIN)
            table_prune(draft, command, table, overdue, needs);
    moves_admit(draft, NULL);
    outcome->unfinished = needs->len;
    uint32_t repairs = goals.repairs, most = RUNNING_PER_MOVE * draft->moves_max;
    if (!needs->len || repairs >= most)
        return true;

    g_autoptr(GPtrArray) notes = ledger_list(draft->ledger, LEDGER_OPERATIONS);
    AUTO_SETBACKS setbacks = setbacks_read(draft->map, notes, draft->wall_ms);
    needs_order(&setbacks, needs);
    /* The draft changes as repairs start, and the board needs a map that does not. */
    AUTO_MAP map = map_draft(draft->map);
    g_assert(map);
    g_autoptr(Board) board = board_new(&(struct brief){map, .reputes = setbacks.reputes}, STORE_BUILTIN);
    g_autoptr(GHashTable) busy = g_hash_table_new_full(NULL, NULL, NULL, footprint_free);
    struct command repair = *command;
    repair.automatic = true;
    for (size_t i = 0; i < needs->len && repairs < most && !draft->broken; i++)
        repairs += repair_start(draft, &repair, board, busy, &g_array_index(needs, struct need, i), outcome);
    return true;
}
