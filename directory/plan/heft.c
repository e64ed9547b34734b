/* Shares of traffic and bytes. Work starts at one bar and goes on to a lower one, so that noise around either
 * moves nothing. */
#include <math.h>

#include "directory/plan/board.h"

/* Below this part of its share, an agent is given more even for the sake of counts. */
#define WANTING 0.85
/* Rates may come from as few seconds as this. */
#define SAMPLE_SECONDS 3
#define DEVIATIONS 3

static const struct {
    double excess[BAR_ACT + 1];
    double floor; /* an excess below this is not worth a move */
} tunings[ASPECTS] = {
    [LEADS] = {{0.02, 0.04, 0.08}, 20},
    [COPIES] = {{0.05, 0.10, 0.15}, 16 << 20},
};

double heft_limit(enum aspect aspect, double base, enum bar bar)
{
    const double *excess = tunings[aspect].excess;
    double noise = aspect == LEADS ? DEVIATIONS * sqrt(base / SAMPLE_SECONDS) : 0;
    return base + excess[bar] * MAX(base, MAX(noise, tunings[aspect].floor) / excess[BAR_ACT]);
}

static int heavier_first(const void *a, const void *b)
{
    return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

static bool is_shared(const struct post *post)
{
    return post->open || post->leaving;
}

/* A partition that outweighs the mean takes an agent for itself, and the others share the rest. */
static double fair_share(const struct board *board, enum aspect aspect, double total)
{
    double weight = board->weight, each = weight / board->open->len, heaviest = 0;
    g_autoptr(GArray) hefts = g_array_new(FALSE, FALSE, sizeof(double));
    for (const struct piece *piece = board->pieces; piece < board->pieces + board->piece_count; piece++) {
        heaviest = MAX(heaviest, piece->heft[aspect]);
        for (unsigned i = 0; piece->heft[aspect] && i < (aspect == LEADS ? 1 : partition_copies(&piece->now));
             i++)
            if (is_shared(&board->posts[partition_copy(&piece->now, i)]))
                g_array_append_val(hefts, piece->heft[aspect]);
    }
    if (heaviest <= total / weight * each)
        return total / weight;
    g_array_sort(hefts, heavier_first);
    for (size_t i = 0; i < MIN(hefts->len, board->open->len - 1); i++) {
        if (g_array_index(hefts, double, i) <= total / weight * each)
            break;
        total -= g_array_index(hefts, double, i);
        weight -= each;
    }
    return MAX(total, 0) / weight;
}

void heft_average(struct board *board)
{
    for (enum aspect aspect = 0; aspect < ASPECTS && board->open->len; aspect++) {
        double total = 0;
        for (const struct post *post = board->posts; post < board->posts + board->post_count; post++)
            total += is_shared(post) ? post->heft[aspect] : 0;
        board->mean[aspect] = total / board->weight;
        board->fair[aspect] = fair_share(board, aspect, total);
    }
}

void heft_note_wants(struct board *board)
{
    for (struct post *post = board->posts; post < board->posts + board->post_count; post++)
        for (enum aspect aspect = 0; aspect < ASPECTS; aspect++)
            post->wanting[aspect] |=
                post->heft[aspect] < WANTING * board->fair[aspect] * post->weight + tunings[aspect].floor;
}

bool heft_bears(const struct board *board, const struct piece *piece, enum aspect aspect, uint16_t from,
                uint16_t to)
{
    const struct post *giver = &board->posts[from], *taker = &board->posts[to];
    double after = taker->heft[aspect] + piece->heft[aspect];
    return !piece->heft[aspect] || after / taker->weight < giver->heft[aspect] / giver->weight ||
           after <= heft_limit(aspect, board->fair[aspect] * taker->weight, BAR_CALM);
}

bool heft_welcomes(const struct post *post, const struct deck *deck, enum aspect aspect)
{
    return post->wanting[aspect] || deck->heft[aspect] <= tunings[aspect].floor;
}
