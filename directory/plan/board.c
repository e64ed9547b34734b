#include "directory/plan/board.h"

#include "directory/plan/copies.h"

/* The first slot that gave this name. Takes the name. */
static uint16_t first_named(GHashTable *firsts, char *name, uint16_t slot)
{
    void *first;
    if (!g_hash_table_lookup_extended(firsts, name, NULL, &first))
        first = GUINT_TO_POINTER(slot);
    g_hash_table_insert(firsts, name, first);
    return GPOINTER_TO_UINT(first);
}

static int post_compare(const void *a, const void *b, void *map)
{
    return strcmp(map_agent(map, (*(struct post *const *)a)->slot)->owner.id,
                  map_agent(map, (*(struct post *const *)b)->slot)->owner.id);
}

static void posts_fill(struct board *board, const struct brief *brief)
{
    g_autoptr(GHashTable) firsts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint16_t slot = 0; slot < board->post_count; slot++) {
        struct post *post = &board->posts[slot];
        const struct agent *agent = map_agent(board->map, slot);
        *post = (struct post){slot, slot, slot, .weight = 1, .decks = g_ptr_array_new()};
        if (!agent || agent->store != board->store)
            continue;
        const char *zone = agent->owner.zone;
        post->zone = zone ? first_named(firsts, g_strdup(zone), slot) : slot;
        post->kin = first_named(firsts, g_strconcat(zone ? zone : "", ",", agent->labels, NULL), slot);
        post->leaving = brief->leaving && brief->leaving[slot];
        post->open = !post->leaving && plan_is_open(board->map, slot, (struct demand){board->store});
        post->repute = brief->reputes ? brief->reputes[slot] : (struct repute){0};
        post->weight = (double)agent->weight / WEIGHT_UNIT;
        if (post->open) {
            g_ptr_array_add(board->open, post);
            board->weight += post->weight;
        }
    }
    g_ptr_array_sort_with_data(board->open, post_compare, (void *)board->map);
}

/* Into the deck's shelves, or with no deck into the posts. */
static void partition_count(struct board *board, struct deck *deck, const struct partition *partition,
                            int step)
{
    for (unsigned i = 0; i < partition_copies(partition); i++) {
        uint16_t slot = partition_copy(partition, i);
        uint32_t *count = deck ? deck->shelves[slot].count : board->posts[slot].count;
        count[COPIES] += step;
        count[LEADS] += i ? 0 : step;
    }
}

/* What is on its way counts as having arrived. */
static void table_count(struct board *board, struct deck *deck, const struct table *table)
{
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions)
        partition_count(board, deck, partition, 1);
    for (uint32_t i = 0; i < table_transfer_count(table); i++) {
        const struct transfer *transfer = table->transfers->at[i];
        if (transfer->kind < TRANSFER_PARTITION)
            continue;
        struct partition next = plan_switch(board->map, table, transfer);
        partition_count(board, deck, table_partition(table, transfer->partition), -1);
        partition_count(board, deck, &next, 1);
    }
}

struct board *board_new(const struct brief *brief, enum store store)
{
    const struct map *map = brief->map;
    struct board *board = g_new(struct board, 1);
    *board = (struct board){map,
                            store,
                            map->agents->count,
                            g_new(struct post, map->agents->count + 1),
                            g_ptr_array_new(),
                            .decks = g_hash_table_new(NULL, NULL),
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    posts_fill(board, brief);
    const struct table *table;
    PAGED_EACH (table, map->tables)
        if (table->def.store == store)
            table_count(board, NULL, table);
    return board;
}

static void deck_free(void *id, void *context, void *board)
{
    (void)id;
    g_autofree struct deck *deck = context;
    for (uint16_t slot = 0; slot < ((struct board *)board)->post_count; slot++)
        g_clear_pointer(&deck->shelves[slot].pieces, g_ptr_array_unref);
    g_free(deck->shelves);
    g_clear_pointer(&deck->pairs, g_hash_table_unref);
}

void board_free(struct board *board)
{
    if (!board)
        return;
    g_hash_table_foreach(board->decks, deck_free, board);
    g_hash_table_unref(board->decks);
    g_hash_table_unref(board->venues);
    for (uint16_t slot = 0; slot < board->post_count; slot++)
        g_ptr_array_unref(board->posts[slot].decks);
    g_ptr_array_unref(board->open);
    g_free(board->posts);
    g_free(board->pieces);
    g_free(board);
}

static const struct venue *board_venue(struct board *board, struct demand demand)
{
    g_autofree char *name =
        g_strconcat(demand.labels[0] ? demand.labels[0] : "", ";", demand.labels[1], NULL);
    struct venue *venue = g_hash_table_lookup(board->venues, name);
    if (venue)
        return venue;
    venue = g_malloc0(sizeof *venue + board->post_count);
    g_autofree bool *seen = g_new0(bool, board->post_count + 1);
    for (const struct post *post = board->posts; post < board->posts + board->post_count; post++) {
        venue->admits[post->slot] = demand_is_met(demand, map_agent(board->map, post->slot));
        if (venue->admits[post->slot] && post->open) {
            venue->zones += !seen[post->zone];
            seen[post->zone] = true;
        }
    }
    g_hash_table_insert(board->venues, g_steal_pointer(&name), venue);
    return venue;
}

struct deck *board_deck(struct board *board, const struct table *table, const struct definition *def)
{
    void *key = GUINT_TO_POINTER(table ? table->id + 1 : 0);
    struct deck *deck = g_hash_table_lookup(board->decks, key);
    if (deck)
        return deck;
    deck = g_new(struct deck, 1);
    *deck = (struct deck){table, def, g_new0(struct shelf, board->post_count + 1)};
    deck->venue = board_venue(board, demand_of(def, NULL));
    if (table)
        table_count(board, deck, table);
    g_hash_table_insert(board->decks, key, deck);
    return deck;
}

struct piece board_piece(struct board *board, struct deck *deck, const struct partition *partition)
{
    return (struct piece){*partition,
                          deck->table ? partition : NULL,
                          deck,
                          partition->rules.labels ? board_venue(board, demand_of(deck->def, partition))
                                                  : deck->venue,
                          loads_find(NULL, 0, 0),
                          .why = {REASON_NONE, REASON_NONE},
                          .fixed = NO_AGENT};
}

static void shelf_add(struct board *board, struct piece *piece, uint16_t slot)
{
    struct shelf *shelf = &piece->deck->shelves[slot];
    if (!shelf->pieces) {
        shelf->pieces = g_ptr_array_new();
        g_ptr_array_add(board->posts[slot].decks, piece->deck);
    }
    g_ptr_array_add(shelf->pieces, piece);
}

void board_shelve(struct board *board, struct piece *piece)
{
    piece->movable = true;
    for (unsigned i = 0; i < partition_synced(&piece->now); i++)
        shelf_add(board, piece, partition_copy(&piece->now, i));
}

void board_count(struct board *board, struct deck *deck, enum aspect aspect, uint16_t slot, int step)
{
    board->posts[slot].count[aspect] += step;
    deck->shelves[slot].count[aspect] += step;
}

unsigned board_neighbours(const struct board *board, const struct partition *partition, uint16_t slot,
                          uint16_t except)
{
    unsigned count = 0;
    for (unsigned i = 0; i < partition_synced(partition); i++) {
        uint16_t other = partition_copy(partition, i);
        count += other != slot && other != except && board->posts[other].zone == board->posts[slot].zone;
    }
    return count;
}

bool board_allows(const struct board *board, const struct piece *piece, uint16_t from, uint16_t to)
{
    return piece->venue->admits[to] &&
           board_neighbours(board, &piece->now, to, from) <= board_neighbours(board, &piece->now, from, from);
}

static void load_shift(struct board *board, struct piece *piece, enum aspect aspect, uint16_t from,
                       uint16_t to, enum reason why)
{
    board_count(board, piece->deck, aspect, from, -1);
    board_count(board, piece->deck, aspect, to, 1);
    board->posts[from].heft[aspect] -= piece->heft[aspect];
    board->posts[to].heft[aspect] += piece->heft[aspect];
    piece->why[aspect] = MIN(piece->why[aspect], why);
}

void board_move(struct board *board, struct piece *piece, enum aspect aspect, uint16_t from, uint16_t to,
                enum reason why)
{
    bool leads = piece->now.leader == from;
    board->move_count++;
    if (leads)
        load_shift(board, piece, LEADS, from, to, why);
    partition_set_standing(&piece->now, to, leads ? COPY_LEADER : COPY_FOLLOWER);
    if (aspect == LEADS)
        return;
    partition_set_standing(&piece->now, from, COPY_NONE);
    load_shift(board, piece, COPIES, from, to, why);
    board->posts[to].has_taken = true;
    shelf_add(board, piece, to);
}
