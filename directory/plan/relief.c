/* Taking traffic or bytes off the agents that have most. */
#include "directory/plan/rank.h"

/* The agent that takes a piece must end this far below where the other began. */
#define MARGIN_FIRST 0.04
#define MARGIN 0.01
/* Agents tried for each copy, lightest first. */
#define TAKERS_TRIED 4
/* What a move costs beside its bytes. */
#define MOVE_COST (16 << 20)

struct relief {
    struct board *board;
    enum aspect heft;
    enum aspect means;
    struct rank rank;
    bool sparing; /* partitions that have followers are not copied for the sake of traffic */
};

struct offer {
    struct piece *piece;
    uint16_t to;
    double worth;
};

static double weighed(const struct relief *relief, const struct post *post, double more)
{
    return (post->heft[relief->heft] + more) / post->weight;
}

static double strain(const struct relief *relief, const struct post *post, double more)
{
    double excess = MAX(weighed(relief, post, more) - relief->board->fair[relief->heft], 0);
    return excess * excess * post->weight;
}

static void offer_try(const struct relief *relief, const struct post *giver, const struct post *taker,
                      struct offer *best)
{
    const struct piece *piece = best->piece;
    double heft = piece->heft[relief->heft],
           margin = relief->board->stirred[relief->heft] ? MARGIN : MARGIN_FIRST;
    if (weighed(relief, taker, heft) > weighed(relief, giver, 0) * (1 - margin))
        return;
    /* Traffic matters more than bytes. */
    if (relief->heft == COPIES && piece->now.leader == giver->slot &&
        !heft_bears(relief->board, piece, LEADS, giver->slot, taker->slot))
        return;
    double worth = strain(relief, giver, 0) - strain(relief, giver, -heft) + strain(relief, taker, 0) -
                   strain(relief, taker, heft);
    if (relief->means != relief->heft)
        worth /= piece->heft[COPIES] + MOVE_COST;
    if (worth > best->worth ||
        (worth == best->worth && best->worth &&
         weighed(relief, taker, 0) < weighed(relief, &relief->board->posts[best->to], 0)))
        *best = (struct offer){best->piece, taker->slot, worth};
}

/* Its worth is 0 if the piece should stay. */
static struct offer offer_of(const struct relief *relief, const struct post *giver, struct piece *piece)
{
    const struct board *board = relief->board;
    struct offer best = {piece};
    if (!piece->heft[relief->heft] || (relief->sparing && piece->now.follower_count) ||
        !piece_may_leave(board, piece, relief->heft, giver->slot) ||
        !piece_may_leave(board, piece, relief->means, giver->slot))
        return best;
    for (unsigned i = 0; relief->means == LEADS && i < piece->now.follower_count; i++)
        if (post_takes(&board->posts[piece->now.followers[i]]))
            offer_try(relief, giver, &board->posts[piece->now.followers[i]], &best);
    const struct ranked *taker = NULL;
    for (unsigned tried = 0; relief->means == COPIES && tried < TAKERS_TRIED && !best.worth &&
                             (taker = rank_above(&relief->rank, taker)) &&
                             taker->key < weighed(relief, giver, 0);) {
        if (partition_standing(&piece->now, taker->post->slot) ||
            !board_allows(board, piece, giver->slot, taker->post->slot))
            continue;
        offer_try(relief, giver, taker->post, &best);
        tried++;
    }
    return best;
}

static int worthier_first(const void *left, const void *right)
{
    const struct offer *a = left, *b = right;
    return (a->worth < b->worth) - (a->worth > b->worth);
}

/* Empty unless they come to enough together. */
static GArray *offers_of(const struct relief *relief, const struct post *giver)
{
    GArray *offers = g_array_new(FALSE, FALSE, sizeof(struct offer));
    double total = 0;
    for (size_t i = 0; i < giver->decks->len; i++) {
        const GPtrArray *pieces = ((struct deck *)giver->decks->pdata[i])->shelves[giver->slot].pieces;
        for (size_t j = 0; j < pieces->len; j++) {
            struct offer offer = offer_of(relief, giver, pieces->pdata[j]);
            if (offer.worth) {
                g_array_append_val(offers, offer);
                total += offer.piece->heft[relief->heft];
            }
        }
    }
    if (total < MARGIN * giver->heft[relief->heft])
        g_array_set_size(offers, 0);
    g_array_sort(offers, worthier_first);
    return offers;
}

/* Makes the best move, and then the next best while they fit. False if there is none. */
static bool post_shed(struct relief *relief, struct post *giver, double base)
{
    struct board *board = relief->board;
    const double *heft = &giver->heft[relief->heft];
    g_autoptr(GArray) offers = offers_of(relief, giver);
    for (size_t i = 0; i<offers->len && * heft> heft_limit(relief->heft, base, BAR_CALM); i++) {
        struct offer offer = g_array_index(offers, struct offer, i);
        if (i && (offer.piece->heft[relief->heft] > *heft - base ||
                  !(offer = offer_of(relief, giver, offer.piece)).worth))
            continue;
        board_move(board, offer.piece, relief->means, giver->slot, offer.to,
                   relief->heft == LEADS ? REASON_TRAFFIC : REASON_BYTES);
        rank_update(&relief->rank, giver->slot, weighed(relief, giver, 0));
        rank_update(&relief->rank, offer.to, weighed(relief, &board->posts[offer.to], 0));
        board->stirred[relief->heft] = giver->relieved[relief->heft] = true;
        giver->copied_from |= relief->means != relief->heft && !relief->sparing;
    }
    return offers->len;
}

static enum bar bar_of(const struct relief *relief, const struct post *post)
{
    return post->relieved[relief->heft]           ? BAR_CALM
           : relief->board->stirred[relief->heft] ? BAR_JOIN
                                                  : BAR_ACT;
}

/* No agent can have less than its heaviest partition. */
static double *bases_new(const struct board *board, enum aspect aspect)
{
    double *bases = g_new(double, board->post_count + 1);
    for (uint16_t slot = 0; slot < board->post_count; slot++)
        bases[slot] = board->fair[aspect] * board->posts[slot].weight;
    for (const struct piece *piece = board->pieces; piece < board->pieces + board->piece_count; piece++) {
        for (unsigned i = 0; i < (aspect == LEADS ? 1 : partition_synced(&piece->now)); i++) {
            double *base = &bases[partition_copy(&piece->now, i)];
            *base = MAX(*base, piece->heft[aspect]);
        }
    }
    return bases;
}

void board_relieve(struct board *board, enum aspect heft, enum aspect means)
{
    if (!board->measured[heft] || !board->mean[heft])
        return;
    g_autofree double *bases = bases_new(board, heft);
    struct relief relief = {board, heft, means};
    struct rank givers;
    rank_init(&relief.rank, board);
    rank_init(&givers, board);
    for (size_t i = 0; i < board->open->len; i++) {
        const struct post *post = board->open->pdata[i];
        rank_add(&givers, post->slot, weighed(&relief, post, 0));
        if (post_takes(post))
            rank_add(&relief.rank, post->slot, weighed(&relief, post, 0));
    }
    for (const struct ranked *giver = NULL; (giver = rank_below(&givers, giver));) {
        struct post *post = giver->post;
        /* Where a split and a hand-over may do, a copy needs the full cause. */
        relief.sparing = means != heft && !post->copied_from &&
                         post->heft[heft] <= heft_limit(heft, bases[post->slot], BAR_ACT);
        while (post->heft[heft] > heft_limit(heft, bases[post->slot], bar_of(&relief, post)) &&
               post_shed(&relief, post, bases[post->slot]))
            ;
    }
    rank_clear(&givers);
    rank_clear(&relief.rank);
}
