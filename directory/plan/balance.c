/* Making a plan: laying the map out on a board, running the phases, and reading the moves off it. */
#include "directory/plan/board.h"
#include "directory/plan/copies.h"

/* Each phase only improves on what it minds and keeps to what the earlier ones mind, so this is a backstop.
 */
#define ROUNDS_MAX 100

const char *const reason_names[REASON_NONE] = {"drain",   "labels", "zones",  "home",
                                               "traffic", "bytes",  "copies", "leaders"};

void board_settle(struct board *board)
{
    uint64_t before = UINT64_MAX;
    for (unsigned round = 0; round < ROUNDS_MAX && board->move_count != before && board->open->len; round++) {
        before = board->move_count;
        /* An agent that is short of partitions is filled first, which may leave nothing to relieve. */
        heft_note_wants(board);
        board_level(board, COPIES);
        board_level(board, LEADS);
        board_relieve(board, LEADS, LEADS);
        if (board->move_count == before && !board->frugal)
            board_relieve(board, LEADS, COPIES);
        if (board->move_count == before && !board->frugal)
            board_relieve(board, COPIES, COPIES);
    }
}

/* A partition that lacks a copy is left to repair, unless it must get off an agent and has no other coming.
 */
static bool is_movable(const struct board *board, const struct piece *piece, enum scope scope)
{
    const struct partition *partition = &piece->now;
    bool must_leave = false, sound = true;
    for (unsigned i = 0; i < partition_copies(partition); i++) {
        uint16_t slot = partition_copy(partition, i);
        must_leave |= board->posts[slot].leaving;
        sound &= map_agent(board->map, slot)->owner.live == (i < partition_synced(partition));
    }
    if (must_leave)
        return sound || board->store == STORE_NONE;
    return sound && !partition->behind_count &&
           partition_synced(partition) == piece->deck->def->copies.replicas && scope != SCOPE_VACATE &&
           (scope == SCOPE_REQUESTED || !piece->deck->def->policy.manual);
}

static bool is_catching_up(const struct map *map, const struct partition *partition)
{
    bool any = false;
    for (unsigned i = partition_synced(partition); i < partition_copies(partition); i++)
        any |= map_agent(map, partition_copy(partition, i))->owner.live;
    return any && map_leader(map, partition)->owner.live;
}

static void piece_weigh(struct board *board, struct piece *piece, const struct loads *loads,
                        struct plan *plan)
{
    const struct partition *partition = &piece->now;
    const struct gauge *gauge = piece->gauge = loads_find(loads, piece->deck->table->id, partition->id);
    piece->heft[LEADS] = gauge_traffic(gauge);
    piece->heft[COPIES] = (double)gauge->bytes;
    plan->timed += gauge->timed;
    /* Users' servers need not give sizes at all. */
    if (board->posts[partition->leader].open) {
        board->measured[LEADS] &= gauge->timed;
        board->measured[COPIES] &= gauge->sized || board->store != STORE_BUILTIN;
    }
    board->posts[partition->leader].heft[LEADS] += piece->heft[LEADS];
    for (unsigned i = 0; i < partition_copies(partition); i++)
        board->posts[partition_copy(partition, i)].heft[COPIES] += piece->heft[COPIES];
    for (enum aspect aspect = 0; aspect < ASPECTS; aspect++)
        piece->deck->heft[aspect] += piece->heft[aspect];
}

static void table_lay(struct board *board, const struct table *table, const struct brief *brief,
                      struct plan *plan)
{
    struct deck *deck = board_deck(board, table, &table->def);
    g_autoptr(GHashTable) busy = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < table_transfer_count(table); i++)
        if (table->transfers->at[i]->kind >= TRANSFER_PARTITION)
            g_hash_table_insert(busy, GUINT_TO_POINTER(table->transfers->at[i]->partition),
                                (void *)table->transfers->at[i]);
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions) {
        struct piece *piece = &board->pieces[board->piece_count++];
        const struct transfer *transfer = g_hash_table_lookup(busy, GUINT_TO_POINTER(partition->id));
        *piece = board_piece(board, deck, partition);
        if (transfer)
            piece->now = plan_switch(board->map, table, transfer);
        uint16_t home = partition->rules.home - 1;
        if (home != NO_AGENT && !board->posts[home].leaving && piece->venue->admits[home])
            piece->fixed = home;
        piece_weigh(board, piece, brief->loads, plan);
        plan->passing += transfer || is_catching_up(board->map, partition);
        if (!transfer && is_movable(board, piece, brief->scope))
            board_shelve(board, piece);
        else if (brief->scope == SCOPE_REQUESTED)
            plan->left_out++;
    }
}

static void pieces_lay(struct board *board, const struct brief *brief, struct plan *plan)
{
    size_t count = 0;
    const struct table *table;
    PAGED_EACH (table, board->map->tables)
        count += table->def.store == board->store ? table->partition_count : 0;
    board->pieces = g_new(struct piece, count + 1);
    board->measured[LEADS] = board->measured[COPIES] = true;
    PAGED_EACH (table, board->map->tables)
        if (table->def.store == board->store)
            table_lay(board, table, brief, plan);
    heft_average(board);
}

static void skew_raise(const struct board *board, struct skew *skew)
{
    struct skew total = {0}, most = {0};
    double weight = 0;
    for (const struct post *post = board->posts; post < board->posts + board->post_count; post++) {
        if (!post->open && !(post->leaving && post->count[COPIES]))
            continue;
        weight += post->weight;
        for (enum aspect aspect = 0; aspect < ASPECTS; aspect++) {
            total.count[aspect] += post->count[aspect];
            total.heft[aspect] += post->heft[aspect];
            most.count[aspect] = MAX(most.count[aspect], post->count[aspect] / post->weight);
            most.heft[aspect] = MAX(most.heft[aspect], post->heft[aspect] / post->weight);
        }
    }
    for (enum aspect aspect = 0; aspect < ASPECTS; aspect++) {
        if (total.count[aspect] > 0)
            skew->count[aspect] = MAX(skew->count[aspect], most.count[aspect] * weight / total.count[aspect]);
        if (total.heft[aspect] > 0)
            skew->heft[aspect] = MAX(skew->heft[aspect], most.heft[aspect] * weight / total.heft[aspect]);
    }
}

static void move_add(const struct board *board, const struct piece *piece, enum move_kind kind, uint16_t from,
                     uint16_t to, GArray *moves)
{
    bool copies = kind != MOVE_LEAD && board->store != STORE_NONE;
    struct move move = {piece->deck->table->id,
                        piece->now.id,
                        copies ? kind : MOVE_LEAD,
                        piece->why[kind == MOVE_LEAD ? LEADS : COPIES],
                        from,
                        to,
                        copies ? piece->gauge->bytes : 0};
    g_array_append_val(moves, move);
}

/* The new copy to take the place of one that goes: in its zone if there is one, so that the copies are as
 * well spread halfway. It is added to `made`. */
static uint16_t successor_take(const struct board *board, const struct piece *piece, struct partition *made,
                               uint16_t from)
{
    uint16_t best = NO_AGENT;
    int most = -1;
    for (unsigned i = 0; i < partition_synced(&piece->now); i++) {
        uint16_t slot = partition_copy(&piece->now, i);
        int merit =
            2 * (board->posts[slot].zone == board->posts[from].zone) + ((from == piece->was->leader) == !i);
        if (!partition_in_sync(made, slot) && merit > most) {
            best = slot;
            most = merit;
        }
    }
    partition_set_standing(made, best, COPY_FOLLOWER);
    if (from != made->leader)
        partition_set_standing(made, from, COPY_NONE);
    return best;
}

/* Followers go first, since the lead can only pass to a copy that is there. */
static void piece_read(const struct board *board, const struct piece *piece, GArray *moves)
{
    const struct partition *was = piece->was, *now = &piece->now;
    struct partition made = *was;
    for (unsigned i = 0; i < was->follower_count; i++)
        if (!partition_in_sync(now, was->followers[i]))
            move_add(board, piece, MOVE_FOLLOWER, was->followers[i],
                     successor_take(board, piece, &made, was->followers[i]), moves);
    uint16_t heir =
        partition_in_sync(now, was->leader) ? NO_AGENT : successor_take(board, piece, &made, was->leader);
    if (now->leader != was->leader)
        move_add(board, piece, heir == now->leader ? MOVE_LEADER : MOVE_LEAD, was->leader, now->leader,
                 moves);
    if (heir != NO_AGENT && heir != now->leader)
        move_add(board, piece, MOVE_FOLLOWER, was->leader, heir, moves);
}

/* What rules call for comes first, then what costs nothing. */
static int turn_of(const struct piece *piece)
{
    return piece->why[COPIES] <= REASON_LABELS ? 0 : piece->why[COPIES] == REASON_NONE ? 1 : 2;
}

static void store_plan(const struct brief *brief, enum store store, struct plan *plan)
{
    bool concerned = false;
    for (uint16_t slot = 0; slot < brief->map->agents->count; slot++)
        concerned |= map_agent(brief->map, slot) && map_agent(brief->map, slot)->store == store &&
                     (brief->scope != SCOPE_VACATE || brief->leaving[slot]);
    if (!concerned)
        return;
    g_autoptr(Board) board = board_new(brief, store);
    board->vacating = brief->scope == SCOPE_VACATE;
    board->stirred[LEADS] = brief->eager;
    board->frugal = brief->frugal && store != STORE_NONE;
    pieces_lay(board, brief, plan);

    skew_raise(board, &plan->before);
    plan->stranded += board_enforce(board, brief->scope);
    board_settle(board);
    struct piece *piece, *end = board->pieces + board->piece_count;
    bool any_fixed = false;
    for (piece = board->pieces; brief->scope == SCOPE_REQUESTED && piece < end; piece++) {
        any_fixed |= piece->fixed != NO_AGENT;
        piece->fixed = NO_AGENT;
    }
    if (any_fixed)
        board_settle(board);
    skew_raise(board, &plan->after);
    if (brief->scope != SCOPE_VACATE)
        board_cut(board, brief->scope, plan);
    for (int turn = 0; turn < 3; turn++)
        for (piece = board->pieces; piece < end; piece++)
            if (piece->movable && turn_of(piece) == turn)
                piece_read(board, piece, plan->moves);
}

static void move_clear(void *move)
{
    g_bytes_unref(((struct move *)move)->at);
}

static void spot_clear(void *spot)
{
    g_bytes_unref(((struct hot_spot *)spot)->key);
}

struct plan *plan_balance(const struct brief *brief)
{
    struct plan plan = {shared_ref(brief->map), g_array_new(FALSE, FALSE, sizeof(struct move)),
                        g_array_new(FALSE, FALSE, sizeof(struct hot_spot))};
    g_array_set_clear_func(plan.moves, move_clear);
    g_array_set_clear_func(plan.hot_spots, spot_clear);
    for (enum store store = 0; store < STORE_COUNT; store++)
        store_plan(brief, store, &plan);
    return g_memdup2(&plan, sizeof plan);
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    shared_unref(plan->map);
    g_array_unref(plan->moves);
    g_array_unref(plan->hot_spots);
    g_free(plan);
}
