/* Choosing agents for new copies: by zone first, then by weight, then so that no two agents share more than
 * others. */
#include "directory/plan/board.h"

/* Each choice looks at every agent, so a table that would take more looks than this repeats a pattern. */
#define LOOKS_MAX (1U << 25)
#define PATTERN_PER_AGENT_MIN 16

/* Adds `step` to the pairs of an agent with the first `count` copies, and sums them. Following a leader
 * counts apart, as that decides who can take over from it. */
static unsigned pairs_add(GHashTable *pairs, const struct partition *partition, unsigned count, uint16_t slot,
                          unsigned step)
{
    unsigned sum = 0;
    for (unsigned i = 0; i < count; i++) {
        unsigned other = partition_copy(partition, i);
        void *key = GUINT_TO_POINTER(i ? (AGENTS_MAX + MIN(other, slot)) * AGENTS_MAX + MAX(other, slot)
                                       : other * AGENTS_MAX + slot);
        unsigned shared = GPOINTER_TO_UINT(g_hash_table_lookup(pairs, key)) + step;
        if (step)
            g_hash_table_insert(pairs, key, GUINT_TO_POINTER(shared));
        sum += shared;
    }
    return sum;
}

static GHashTable *pairs_of(struct deck *deck)
{
    if (deck->pairs)
        return deck->pairs;
    deck->pairs = g_hash_table_new(NULL, NULL);
    const struct partition *partition;
    PAGED_EACH (partition, deck->table ? deck->table->partitions : NULL)
        for (unsigned i = 1; i < partition_synced(partition); i++)
            pairs_add(deck->pairs, partition, i, partition_copy(partition, i), 1);
    return deck->pairs;
}

/* Counting half of the one to come rounds shares to the nearest. */
static double share(const struct post *post, uint32_t count)
{
    return (count + 0.5) / post->weight;
}

static double table_share(const struct deck *deck, enum aspect aspect, const struct post *post, unsigned more)
{
    return share(post, deck->shelves[post->slot].count[aspect] + more);
}

static bool holds_less(enum aspect aspect, const struct post *a, const struct post *b)
{
    return share(a, a->count[aspect]) < share(b, b->count[aspect]);
}

/* Each table is spread by itself, as tables differ in size. The overall count settles ties, so that small
 * tables do not all start on one agent. */
uint16_t board_choose(struct board *board, const struct piece *piece, uint16_t except)
{
    const struct post *suited[AGENTS_MAX], *lightest = NULL, *best = NULL;
    const struct deck *deck = piece->deck;
    unsigned count = 0, fewest = UINT_MAX,
             peers = deck->def->copies.replicas > 1 ? partition_synced(&piece->now) : 0;
    for (size_t i = 0; i < board->open->len; i++) {
        const struct post *post = board->open->pdata[i];
        if (!piece->venue->admits[post->slot] || partition_standing(&piece->now, post->slot))
            continue;
        unsigned drawbacks = board_neighbours(board, &piece->now, post->slot, except) +
                             (post->repute.failing ? REPLICAS_MAX : 0);
        count = drawbacks < fewest ? 0 : count;
        fewest = MIN(fewest, drawbacks);
        if (drawbacks > fewest || post->repute.paused)
            continue;
        if (!count || table_share(deck, COPIES, post, 0) < table_share(deck, COPIES, lightest, 0))
            lightest = post;
        suited[count++] = post;
    }
    GHashTable *pairs = pairs_of(piece->deck);
    fewest = UINT_MAX;
    for (unsigned i = 0; i < count; i++) {
        if (table_share(deck, COPIES, suited[i], 0) > table_share(deck, COPIES, lightest, board->slack))
            continue;
        unsigned shared = pairs_add(pairs, &piece->now, peers, suited[i]->slot, 0);
        if (!best || shared < fewest || (shared == fewest && holds_less(COPIES, suited[i], best)))
            best = suited[i];
        fewest = MIN(fewest, shared);
    }
    if (best)
        pairs_add(pairs, &piece->now, peers, best->slot, 1);
    return best ? best->slot : NO_AGENT;
}

uint16_t board_add_copy(struct board *board, struct piece *piece)
{
    uint16_t slot = board_choose(board, piece, NO_AGENT);
    if (slot != NO_AGENT) {
        partition_set_standing(&piece->now, slot, COPY_FOLLOWER);
        board_count(board, piece->deck, COPIES, slot, 1);
    }
    return slot;
}

static unsigned drawbacks_of(const struct board *board, const struct piece *piece, uint16_t slot)
{
    bool down = !map_agent(board->map, slot)->owner.live;
    bool unwanted = !board->posts[slot].open || !piece->venue->admits[slot];
    return (down + unwanted) * (FOLLOWERS_MAX + 1) + board_neighbours(board, &piece->now, slot, NO_AGENT);
}

static bool is_more_spare(const struct board *board, const struct piece *piece, uint16_t a, uint16_t b)
{
    unsigned of_a = drawbacks_of(board, piece, a), of_b = drawbacks_of(board, piece, b);
    return of_a != of_b ? of_a > of_b
                        : table_share(piece->deck, COPIES, &board->posts[a], 0) >
                              table_share(piece->deck, COPIES, &board->posts[b], 0);
}

void board_trim(struct board *board, struct piece *piece)
{
    struct partition *partition = &piece->now;
    while (partition_synced(partition) > piece->deck->def->copies.replicas) {
        uint16_t spare = partition->followers[0];
        for (unsigned i = 1; i < partition->follower_count; i++)
            if (is_more_spare(board, piece, partition->followers[i], spare))
                spare = partition->followers[i];
        partition_set_standing(partition, spare, COPY_NONE);
        board_count(board, piece->deck, COPIES, spare, -1);
    }
}

static uint16_t leader_choose(const struct board *board, const struct deck *deck)
{
    const struct post *best = NULL;
    for (size_t i = 0; i < board->open->len; i++) {
        const struct post *post = board->open->pdata[i];
        double more = best ? table_share(deck, LEADS, post, 0) - table_share(deck, LEADS, best, 0) : 0;
        if (deck->venue->admits[post->slot] &&
            (!best || more < 0 || (more == 0 && holds_less(LEADS, post, best))))
            best = post;
    }
    g_assert(best);
    return best->slot;
}

static void piece_lay(struct board *board, struct deck *deck, const struct partition *partition)
{
    board->pieces[board->piece_count++] = board_piece(board, deck, partition);
    board_count(board, deck, LEADS, partition->leader, 1);
    for (unsigned i = 0; i < partition_synced(partition); i++)
        board_count(board, deck, COPIES, partition_copy(partition, i), 1);
}

void plan_table(const struct map *map, const struct definition *def, uint32_t count, struct partition *out)
{
    g_autoptr(Board) board = board_new(&(struct brief){map}, def->store);
    struct deck *deck = board_deck(board, NULL, def);
    uint32_t agents = board->open->len, replicas = def->copies.replicas;
    uint32_t planned = MIN(count, MAX(LOOKS_MAX / agents / replicas, agents * PATTERN_PER_AGENT_MIN));
    board->pieces = g_new0(struct piece, count);
    for (uint32_t i = 0; i < planned; i++)
        piece_lay(board, deck, &(struct partition){.leader = leader_choose(board, deck)});
    for (uint32_t i = 0; i < planned; i++) {
        /* The last rounds even out what the slack has let pass. */
        board->slack = planned - i > 2 * agents;
        for (unsigned copies = 1; copies < replicas; copies++)
            board_add_copy(board, &board->pieces[i]);
    }
    for (uint32_t i = planned; i < count; i++)
        piece_lay(board, deck, &board->pieces[i - planned].now);
    for (uint32_t i = 0; i < count; i++)
        board_shelve(board, &board->pieces[i]);
    board_settle(board);
    for (uint32_t i = 0; i < count; i++) {
        out[i] = board->pieces[i].now;
        out[i].id = i;
    }
}
