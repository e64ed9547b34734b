/* The planning directory's part in rebalances, drains and automatic balancing. A plan is acted on over
 * several ticks, so the map moves on under it. */
#include "common/bytes/bytes.h"
#include "directory/ops/setbacks.h"
#include "directory/plan/plan.h"
#include "tests/sim/world.h"

static GBytes *some_key(struct world *world)
{
    char *key = g_strdup_printf("k%u", world_pick(world, KEYS));
    return g_bytes_new_take(key, strlen(key));
}

static GBytes *some_middle(struct world *world, const struct table *table, const struct partition *partition)
{
    AUTO_BUF at = {0};
    return table->def.scheme == SCHEME_RANGE    ? some_key(world)
           : plan_middle(table, partition, &at) ? buf_to_bytes(&at)
                                                : NULL;
}

/* Made up, and uneven enough to call for every kind of move. */
static struct loads *loads_invent(struct world *world)
{
    struct loads *loads = loads_new();
    const struct table *table = world_table(world);
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions) {
        struct gauge *gauge = loads_add(loads, table->id, partition->id);
        gauge->timed = gauge->sized = true;
        gauge->reads = 10 << world_pick(world, 10);
        gauge->bytes = policy_split_bytes(table->def.policy) * 2 >> world_pick(world, 12);
        gauge->hot_rate = gauge->reads * world_pick(world, 2);
        gauge->hot_key = some_key(world);
        gauge->busy_middle = some_middle(world, table, partition);
        gauge->size_middle = some_middle(world, table, partition);
    }
    return loads;
}

static void plan_make(struct world *world, const struct goals *goals)
{
    const struct desk *desk = &world->desk;
    size_t count = json_array_size(goals->all);
    g_autoptr(GPtrArray) notes = ledger_list(desk->ledger, LEDGER_OPERATIONS);
    AUTO_SETBACKS setbacks = setbacks_read(desk->map, notes, desk->wall_ms);
    g_autoptr(Loads) loads = count ? NULL : loads_invent(world);
    enum scope scope = goals->rebalance ? SCOPE_REQUESTED : count ? SCOPE_VACATE : SCOPE_AUTOMATIC;
    world->plan = plan_balance(&(struct brief){desk->map, loads, scope, goals->leaving, setbacks.reputes});
    world->agenda = (struct agenda){world->plan, .automatic = !count, INT64_MAX,
                                    .known = ledger_last_operation(desk->ledger)};
    if (count && !world->plan->moves->len && !setbacks.any_paused)
        world->agenda.settled = (uint64_t)number_of(json_array_get(goals->all, count - 1), "id");
    world_trace(world, "a plan of %u moves, for %zu goals", world->plan->moves->len, count);
    for (size_t i = 0; i < world->plan->moves->len; i++) {
        const struct move *move = plan_move(world->plan, i);
        world_trace(world, "  kind %d on p%u of table %u, a%d to a%d (%s)", move->kind, move->partition,
                    move->table, move->from + 1, move->to + 1, reason_names[move->reason]);
    }
}

void planner_tick(struct world *world)
{
    struct desk *desk = &world->desk;
    g_autoptr(GPtrArray) running = ledger_list(desk->ledger, LEDGER_RUNNING);
    AUTO_GOALS goals = goals_read(desk->map, running);
    if (!world->plan) {
        if (json_array_size(goals.planned) ||
            !(json_array_size(goals.all) || (world->balancing && !goals.repairs)))
            return;
        plan_make(world, &goals);
        if (world_pick(world, 2))
            return;
    }
    uint64_t before = ledger_last_operation(desk->ledger);
    assert_true(desk_commit(desk, (struct command){decide_steer, .prepared = &world->agenda}, NULL));
    world->tally.planned += ledger_last_operation(desk->ledger) - before;
    world->agenda.next += desk->outcome.moves_taken;
    world->agenda.known = MAX(world->agenda.known, desk->outcome.operation);
    world_committed(world);
    if (world->agenda.next == world->plan->moves->len)
        g_clear_pointer(&world->plan, plan_free);
}
