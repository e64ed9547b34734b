/* Evening out the counts of copies and of leads. The lightest agent takes from the heaviest, so nothing
 * passes through a third.
 *
 * Each move lowers the sum of the squares of the agents' counts, overall and, at a lower weight, in each
 * table. So it ends. With equal weights it ends with the overall counts within one of each other, and it does
 * not move a copy only because a table is up to three apart. */
#include <math.h>

#include "directory/plan/rank.h"

#define TABLE_PART 0.375
#define GAIN_MIN 0.75
#define EPSILON 1e-9
/* Once a move is found, the search for a better one covers this many. */
#define PIECES_SEEN 16
#define DECKS_SEEN 16
#define GIVERS_SEEN 8
#define CHAIN_DEPTH 256
/* No chain of hand-overs reaches it. */
#define CUT_OFF UINT32_MAX

enum prospect { PROSPECT_UNKNOWN, PROSPECT_SOME, PROSPECT_NONE };

struct level {
    struct board *board;
    enum aspect aspect;
    struct deck *deck; /* NULL for all */
    double heaviest;   /* of the weights */
    struct rank givers;
    struct rank takers;
    /* Rows by taker, and by kin, with an enum prospect for each giver. They are made on demand. */
    uint8_t **prospects;
    uint8_t **kin_prospects;
    bool *chained;    /* by slot: its last lead came by a chain */
    uint32_t *linked; /* by slot: one more than its place in the search for a chain; or CUT_OFF */
};

struct offer {
    struct piece *piece;
    uint16_t from;
    int cost;
    double gain;
    double misfit;
};

/* What a search for a taker has found. */
struct search {
    const struct post *taker;
    struct offer best;
};

static double share(const struct post *post, uint32_t count, double half)
{
    return (count + half) / post->weight;
}

/* `half` is -0.5 for giving and 0.5 for taking. */
static double key_of(enum aspect aspect, const struct deck *deck, const struct post *post, double half)
{
    return share(post, post->count[aspect], half) +
           (deck ? TABLE_PART * share(post, deck->shelves[post->slot].count[aspect], half) : 0);
}

/* 0 unless the move is worth making. No table is made less even for the sake of the others. */
static double gain_of(enum aspect aspect, const struct deck *deck, const struct post *giver,
                      const struct post *taker)
{
    double gain = key_of(aspect, deck, giver, -0.5) - key_of(aspect, deck, taker, 0.5);
    return gain * MAX(giver->weight, taker->weight) > GAIN_MIN &&
                   share(giver, deck->shelves[giver->slot].count[aspect], 0) >
                       share(taker, deck->shelves[taker->slot].count[aspect], 0)
               ? gain
               : 0;
}

static bool is_borne(const struct board *board, const struct piece *piece, enum aspect aspect, uint16_t from,
                     const struct post *taker)
{
    return heft_welcomes(taker, piece->deck, aspect) && heft_bears(board, piece, aspect, from, taker->slot);
}

static bool lead_may_pass(const struct board *board, const struct piece *piece, const struct post *taker)
{
    return partition_standing(&piece->now, taker->slot) == COPY_FOLLOWER &&
           piece_may_leave(board, piece, LEADS, piece->now.leader) &&
           is_borne(board, piece, LEADS, piece->now.leader, taker);
}

/* How many more moves the plan then has. */
static int cost_of(const struct piece *piece, enum aspect aspect, uint16_t from, uint16_t to)
{
    enum standing least = aspect == LEADS ? COPY_LEADER : COPY_FOLLOWER;
    return (partition_standing(piece->was, from) >= least) - (partition_standing(piece->was, to) >= least);
}

/* The best piece evens out the heft along with the count. */
static double misfit_of(const struct piece *piece, enum aspect aspect, const struct post *giver,
                        const struct post *taker)
{
    double counts = share(giver, giver->count[aspect], 0) - share(taker, taker->count[aspect], 0);
    double hefts = giver->heft[aspect] / giver->weight - taker->heft[aspect] / taker->weight;
    return piece->heft[aspect] ? fabs(piece->heft[aspect] - hefts / MAX(counts, 1)) : 0;
}

static void offer_keep(struct search *search, struct offer offer)
{
    const struct offer *best = &search->best;
    if (!best->piece || (offer.cost != best->cost   ? offer.cost < best->cost
                         : offer.gain != best->gain ? offer.gain > best->gain
                                                    : offer.misfit < best->misfit))
        search->best = offer;
}

static bool lead_consider(const struct level *level, struct search *search, struct piece *piece)
{
    const struct post *giver = &level->board->posts[piece->now.leader], *taker = search->taker;
    double gain = gain_of(LEADS, piece->deck, giver, taker);
    /* A table's leads are not evened out at the cost of the overall count, which a chain would only undo. */
    if (!gain || key_of(LEADS, NULL, giver, -0.5) < key_of(LEADS, NULL, taker, 0.5) ||
        !lead_may_pass(level->board, piece, taker))
        return false;
    /* The heaviest gives, even where another could for nothing, or that one would have to take again. */
    offer_keep(search,
               (struct offer){piece, giver->slot, 0, key_of(LEADS, NULL, giver, -0.5) + gain / AGENTS_MAX,
                              misfit_of(piece, LEADS, giver, taker)});
    return true;
}

static bool lead_is_spare(uint32_t given, uint32_t taken, double each, const struct post *giver,
                          const struct post *taker)
{
    return given > floor(each * giver->weight + EPSILON) && taken < floor(each * taker->weight + EPSILON);
}

/* A copy that takes a lead to where one is needed saves a hand-over; any other lead costs one. */
static double lead_bonus(const struct board *board, const struct deck *deck, const struct post *giver,
                         const struct post *taker)
{
    const struct shelf *shelves = deck->shelves;
    return deck->table &&
                   lead_is_spare(giver->count[LEADS], taker->count[LEADS], board->leads_each, giver, taker) &&
                   lead_is_spare(shelves[giver->slot].count[LEADS], shelves[taker->slot].count[LEADS],
                                 deck->table->partition_count / board->weight, giver, taker)
               ? 1
               : -1;
}

static bool copy_may_pass(const struct board *board, const struct piece *piece, const struct post *giver,
                          const struct post *taker)
{
    return piece_may_leave(board, piece, COPIES, giver->slot) &&
           board_allows(board, piece, giver->slot, taker->slot);
}

static bool copy_consider(const struct level *level, struct search *search, struct piece *piece,
                          const struct post *giver)
{
    const struct board *board = level->board;
    const struct post *taker = search->taker;
    bool leads = piece->now.leader == giver->slot;
    if (!copy_may_pass(board, piece, giver, taker) || partition_standing(&piece->now, taker->slot) ||
        !is_borne(board, piece, COPIES, giver->slot, taker) ||
        (leads && !is_borne(board, piece, LEADS, giver->slot, taker)))
        return false;
    double bonus = leads && piece->now.follower_count ? lead_bonus(board, piece->deck, giver, taker) : 0;
    offer_keep(search, (struct offer){piece, giver->slot, cost_of(piece, COPIES, giver->slot, taker->slot),
                                      gain_of(COPIES, piece->deck, giver, taker) + bonus / AGENTS_MAX,
                                      misfit_of(piece, COPIES, giver, taker)});
    return true;
}

static bool piece_consider(const struct level *level, struct search *search, struct piece *piece,
                           const struct post *holder)
{
    return level->aspect == LEADS ? lead_consider(level, search, piece)
                                  : copy_consider(level, search, piece, holder);
}

static struct piece *shelf_turn(struct shelf *shelf)
{
    shelf->cursor = (shelf->cursor + 1) % shelf->pieces->len;
    return shelf->pieces->pdata[shelf->cursor];
}

/* Looks at the newest pieces, which may move again for nothing, and then goes on from where it last stopped.
 */
static bool shelf_search(const struct level *level, struct search *search, const struct deck *deck,
                         const struct post *holder)
{
    struct shelf *shelf = &deck->shelves[holder->slot];
    GPtrArray *pieces = shelf->pieces;
    unsigned found = 0, enough = level->aspect == LEADS ? MIN(4 * level->board->open->len, 256) : PIECES_SEEN;
    for (size_t i = pieces->len; level->aspect == COPIES && i-- && pieces->len - i <= PIECES_SEEN;)
        if (!partition_standing(((struct piece *)pieces->pdata[i])->was, holder->slot))
            found += piece_consider(level, search, pieces->pdata[i], holder);
    for (size_t left = pieces->len, after = 0; left && after<enough; left--, after += found> 0) {
        found += piece_consider(level, search, shelf_turn(shelf), holder);
    }
    return found;
}

static bool deck_search(const struct level *level, struct search *search, const struct deck *deck,
                        const struct post *holder)
{
    const struct post *taker = search->taker;
    if (!heft_welcomes(taker, deck, level->aspect) || !deck->shelves[holder->slot].pieces)
        return false;
    if (level->aspect == LEADS)
        return shelf_search(level, search, deck, holder);
    double gain = gain_of(COPIES, deck, holder, taker);
    if (!gain || (deck->def->copies.replicas == 1 && !heft_welcomes(taker, deck, LEADS)))
        return false;
    /* Most tables can do no better than one that has been searched. */
    return (search->best.piece && !holder->has_taken &&
            gain + MAX(lead_bonus(level->board, deck, holder, taker), 0) / AGENTS_MAX <= search->best.gain) ||
           shelf_search(level, search, deck, holder);
}

static bool post_search(const struct level *level, struct search *search, struct post *holder)
{
    if (level->deck)
        return deck_search(level, search, level->deck, holder);
    unsigned found = 0;
    for (size_t left = holder->decks->len; left && found < DECKS_SEEN; left--) {
        holder->turn = (holder->turn + 1) % holder->decks->len;
        found += deck_search(level, search, holder->decks->pdata[holder->turn], holder);
    }
    return found;
}

static uint8_t *row_of(const struct level *level, uint8_t **rows, uint16_t slot)
{
    return rows[slot] ? rows[slot] : (rows[slot] = g_malloc0(level->board->post_count));
}

/* By zones and labels alone, which are the same for all of the taker's kin. */
static enum prospect prospect_of(const struct level *level, const struct post *giver,
                                 const struct post *taker)
{
    for (size_t i = 0; i < (level->deck ? 1 : giver->decks->len); i++) {
        const struct deck *deck = level->deck ? level->deck : giver->decks->pdata[i];
        const GPtrArray *pieces = deck->shelves[giver->slot].pieces;
        for (size_t j = 0; pieces && j < pieces->len; j++)
            if (copy_may_pass(level->board, pieces->pdata[j], giver, taker))
                return PROSPECT_SOME;
    }
    return PROSPECT_NONE;
}

static bool is_far_above(const struct level *level, const struct ranked *giver, const struct post *taker)
{
    double gap = giver->key - key_of(level->aspect, level->deck, taker, 0.5);
    return gap * level->heaviest > (level->deck ? GAIN_MIN : EPSILON);
}

static void givers_search(const struct level *level, struct search *search)
{
    const struct post *taker = search->taker;
    uint8_t *prospects = row_of(level, level->prospects, taker->slot);
    uint8_t *kin_prospects = row_of(level, level->kin_prospects, taker->kin);
    const struct ranked *giver = NULL, *first = NULL;
    for (unsigned seen = 0; seen < GIVERS_SEEN && (giver = rank_below(&level->givers, giver)) &&
                            is_far_above(level, giver, taker) && (!first || giver->key == first->key);) {
        uint16_t slot = giver->post->slot;
        if (!kin_prospects[slot])
            kin_prospects[slot] = prospect_of(level, giver->post, taker);
        if (prospects[slot] == PROSPECT_NONE || kin_prospects[slot] == PROSPECT_NONE)
            continue;
        if (post_search(level, search, giver->post)) {
            first = first ? first : giver;
            seen++;
        } else {
            prospects[slot] = PROSPECT_NONE;
        }
    }
}

static void level_move(struct level *level, struct piece *piece, uint16_t from, uint16_t to)
{
    board_move(level->board, piece, level->aspect, from, to,
               level->aspect == LEADS ? REASON_LEADERS : REASON_COPIES);
    for (const uint16_t *slot = (uint16_t[]){from, to, NO_AGENT}; *slot != NO_AGENT; slot++) {
        const struct post *post = &level->board->posts[*slot];
        rank_update(&level->givers, *slot, key_of(level->aspect, level->deck, post, -0.5));
        rank_update(&level->takers, *slot, key_of(level->aspect, level->deck, post, 0.5));
    }
}

/* One link of a chain of hand-overs: this agent's lead of a piece goes to an agent nearer the taker. */
struct link {
    uint16_t slot;
    struct piece *piece;
    size_t next;
    double gain; /* in the tables, from here to the taker */
};

static double link_gain(const struct board *board, const struct link *link, const struct link *next)
{
    const struct shelf *shelves = link->piece->deck->shelves;
    const struct post *giver = &board->posts[link->slot], *taker = &board->posts[next->slot];
    /* One that passes a lead of the same table on is left as it was. */
    bool passes_on = next->piece && next->piece->deck == link->piece->deck;
    return next->gain +
           TABLE_PART * (share(giver, shelves[giver->slot].count[LEADS], -0.5) -
                         share(taker, shelves[taker->slot].count[LEADS], passes_on ? -0.5 : 0.5));
}

/* Adds the agents that could hand over to the one at `index`. True if the last of them has one to spare. */
static bool chain_extend(const struct level *level, GArray *links, size_t index, const struct post *taker,
                         size_t depth)
{
    const struct board *board = level->board;
    const struct link next = g_array_index(links, struct link, index);
    const struct post *post = &board->posts[next.slot];
    struct link last = {0};
    for (size_t i = 0; post_takes(post) && i < post->decks->len; i++) {
        struct shelf *shelf = &((struct deck *)post->decks->pdata[i])->shelves[post->slot];
        for (size_t left = MIN(shelf->pieces->len, depth); left; left--) {
            struct piece *piece = shelf_turn(shelf);
            struct link link = {piece->now.leader, piece, index};
            uint32_t *place = &level->linked[link.slot];
            if (*place == CUT_OFF || (*place && *place <= index + 1) ||
                !lead_may_pass(board, link.piece, post))
                continue;
            const struct post *giver = &board->posts[link.slot];
            double gap = key_of(LEADS, NULL, giver, -0.5) - key_of(LEADS, NULL, taker, 0.5);
            link.gain = link_gain(board, &link, &next);
            if (gap * MAX(giver->weight, taker->weight) > GAIN_MIN)
                last = !last.piece || link.gain > last.gain ? link : last;
            else if (!*place)
                *place = g_array_append_val(links, link)->len;
            else if (link.gain > g_array_index(links, struct link, *place - 1).gain)
                g_array_index(links, struct link, *place - 1) = link;
        }
    }
    if (last.piece)
        g_array_append_val(links, last);
    return last.piece;
}

/* For an agent that shares no partition with one that leads too many. It looks at up to `depth` pieces of a
 * shelf. */
static bool chain_take(struct level *level, const struct post *taker, size_t depth)
{
    if (level->linked[taker->slot] || !taker->wanting[LEADS] ||
        !is_far_above(level, rank_below(&level->givers, NULL), taker))
        return false;
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(struct link));
    g_array_append_vals(links, &(struct link){taker->slot}, 1);
    level->linked[taker->slot] = 1;
    bool found = false;
    for (size_t i = 0; i < links->len && !found; i++)
        found = chain_extend(level, links, i, taker, depth);
    const struct link *all = (const struct link *)links->data;
    for (size_t i = 0; i < links->len; i++)
        level->linked[all[i].slot] = found || depth != SIZE_MAX ? 0 : CUT_OFF;
    for (const struct link *link = &all[links->len - 1]; found && link->piece; link = &all[link->next])
        level_move(level, link->piece, link->slot, all[link->next].slot);
    return found;
}

static bool post_take(struct level *level, struct post *taker)
{
    /* After one chain, another is likelier than a neighbour, and far cheaper to look for. */
    if (level->chained[taker->slot] && chain_take(level, taker, CHAIN_DEPTH))
        return true;
    struct search search = {taker};
    if (level->aspect == LEADS)
        post_search(level, &search, taker);
    else
        givers_search(level, &search);
    if (search.best.piece)
        level_move(level, search.best.piece, search.best.from, taker->slot);
    level->chained[taker->slot] =
        !search.best.piece && level->aspect == LEADS && chain_take(level, taker, SIZE_MAX);
    return search.best.piece || level->chained[taker->slot];
}

static void level_run(struct level level)
{
    struct board *board = level.board;
    level.prospects = g_new0(uint8_t *, 2 * (size_t)board->post_count);
    level.kin_prospects = level.prospects + board->post_count;
    level.chained = g_new0(bool, board->post_count);
    level.linked = g_new0(uint32_t, board->post_count);
    rank_init(&level.givers, board);
    rank_init(&level.takers, board);
    for (size_t i = 0; i < board->open->len; i++) {
        const struct post *post = board->open->pdata[i];
        rank_add(&level.givers, post->slot, key_of(level.aspect, level.deck, post, -0.5));
        if (post_takes(post) && (!level.deck || level.deck->venue->admits[post->slot]))
            rank_add(&level.takers, post->slot, key_of(level.aspect, level.deck, post, 0.5));
    }
    for (const struct ranked *taker; (taker = rank_above(&level.takers, NULL));)
        if (!post_take(&level, taker->post))
            rank_remove(&level.takers, taker->post->slot);
    rank_clear(&level.givers);
    rank_clear(&level.takers);
    for (size_t i = 0; i < 2 * (size_t)board->post_count; i++)
        g_free(level.prospects[i]);
    g_free(level.prospects);
    g_free(level.linked);
    g_free(level.chained);
}

/* Most tables need no closer look. */
static bool deck_is_uneven(const struct level *level, const struct deck *deck)
{
    double high = -INFINITY, low = INFINITY;
    for (size_t i = 0; i < level->board->open->len; i++) {
        const struct post *post = level->board->open->pdata[i];
        if (deck->shelves[post->slot].pieces)
            high = MAX(high, key_of(COPIES, deck, post, -0.5));
        if (deck->venue->admits[post->slot])
            low = MIN(low, key_of(COPIES, deck, post, 0.5));
    }
    return (high - low) * level->heaviest > GAIN_MIN;
}

void board_level(struct board *board, enum aspect aspect)
{
    struct level level = {board, aspect};
    board->leads_each = 0;
    for (size_t i = 0; i < board->open->len; i++) {
        const struct post *post = board->open->pdata[i];
        level.heaviest = MAX(level.heaviest, post->weight);
        board->leads_each += post->count[LEADS] / board->weight;
    }

    level_run(level);
    for (uint32_t i = 0; aspect == COPIES && i < board->piece_count; i++) {
        struct deck *deck = board->pieces[i].deck;
        if (deck != level.deck && deck_is_uneven(&level, level.deck = deck))
            level_run(level);
    }
}
