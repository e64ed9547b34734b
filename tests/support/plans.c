#include "tests/support/plans.h"

#include "tests/support/check.h"
#include "tests/support/crew.h"

void plans_agent(struct desk *desk, const char *zone, double weight, const char *labels)
{
    g_autofree char *id = g_strdup_printf("n%u", desk->map->agents->count);
    desk_register(desk, &(struct agent){{id, "127.0.0.1:1", .zone = zone, .live = true},
                                        STORE_BUILTIN,
                                        (uint32_t)(weight * WEIGHT_UNIT),
                                        1,
                                        labels});
}

void plans_table(struct desk *desk, const char *format, ...)
{
    FORMATTED(body, format);
    g_autofree char *name = g_strdup_printf("t%u", desk->map->next_table);
    if (!desk_create(desk, name, body))
        fail_msg("%s: %s", body, desk->error.message);
}

struct plan *plans_make(const struct desk *desk, const struct loads *loads, enum scope scope)
{
    return plan_balance(&(struct brief){desk->map, loads, scope});
}

static bool decide_plan(struct draft *draft, const struct command *command, struct outcome *outcome,
                        struct error *error)
{
    (void)outcome, (void)error;
    const struct plan *plan = command->prepared;
    for (size_t i = 0; i < plan->moves->len; i++) {
        const struct move *move = plan_move(plan, i);
        const struct table *table = map_table_by_id(draft->map, move->table);
        struct partition next = *table_partition(table, move->partition);
        if (move->kind >= MOVE_SPLIT)
            continue;
        bool copies = move->kind != MOVE_LEAD || table->def.store == STORE_NONE;
        assert_int_equal(partition_standing(&next, move->from),
                         move->kind == MOVE_FOLLOWER ? COPY_FOLLOWER : COPY_LEADER);
        assert_int_equal(partition_standing(&next, move->to), copies ? COPY_NONE : COPY_FOLLOWER);
        assert_true(plan_is_open(draft->map, move->to, demand_of(&table->def, &next)));
        assert_true(move->reason < REASON_NONE);
        partition_set_standing(&next, move->to, move->kind == MOVE_FOLLOWER ? COPY_FOLLOWER : COPY_LEADER);
        if (copies)
            partition_set_standing(&next, move->from, COPY_NONE);
        draft_set_copies(draft, table, &next);
        draft_settle(draft);
    }
    return true;
}

void plans_apply(struct desk *desk, const struct plan *plan)
{
    assert_true(desk_commit(desk, (struct command){decide_plan, .prepared = plan}, NULL));
}

void plans_steer(struct desk *desk, struct agenda *agenda)
{
    assert_true(desk_commit(desk, (struct command){decide_steer, .prepared = agenda}, NULL));
    agenda->next += desk->outcome.moves_taken;
    agenda->known = MAX(agenda->known, desk->outcome.operation);
}

void plans_enact(struct desk *desk, const struct plan *plan)
{
    for (struct agenda agenda = {plan, .automatic = true, INT64_MAX,
                                       .known = ledger_last_operation(desk->ledger)};
         agenda.next < plan->moves->len; crew_finish(desk))
        plans_steer(desk, &agenda);
}

unsigned plans_count(const struct plan *plan, enum move_kind kind)
{
    unsigned count = 0;
    for (size_t i = 0; i < plan->moves->len; i++)
        count += plan_move(plan, i)->kind == kind;
    return count;
}

unsigned plans_count_for(const struct plan *plan, enum reason reason)
{
    unsigned count = 0;
    for (size_t i = 0; i < plan->moves->len; i++)
        count += plan_move(plan, i)->reason == reason;
    return count;
}

unsigned plans_spread(const struct desk *desk, const struct table *table, enum aspect aspect)
{
    g_autofree unsigned *counts = g_new0(unsigned, desk->map->agents->count);
    const struct table *each;
    const struct partition *partition;
    PAGED_EACH (each, desk->map->tables)
        PAGED_EACH (partition, !table || each == table ? each->partitions : NULL)
            for (unsigned i = 0; i < (aspect == LEADS ? 1 : partition_copies(partition)); i++)
                counts[partition_copy(partition, i)]++;
    unsigned most = 0, fewest = UINT_MAX;
    for (uint16_t slot = 0; slot < desk->map->agents->count; slot++) {
        if (!desk->map->agents->at[slot].cordoned) {
            most = MAX(most, counts[slot]);
            fewest = MIN(fewest, counts[slot]);
        }
    }
    return most - fewest;
}

struct loads *plans_idle(const struct desk *desk)
{
    struct loads *loads = loads_new();
    const struct table *table;
    const struct partition *partition;
    PAGED_EACH (table, desk->map->tables)
        PAGED_EACH (partition, table->partitions)
            *loads_add(loads, table->id, partition->id) = (struct gauge){.timed = true, .sized = true};
    return loads;
}

unsigned plans_seeds(unsigned usual)
{
    const char *factor = g_getenv("SEED_FACTOR");
    return factor ? usual * (unsigned)g_ascii_strtoull(factor, NULL, 10) : usual;
}
