/* Splitting what is too big or too hot to be moved whole, and naming what no split would cure. */
#include "common/bytes/bytes.h"
#include "directory/plan/board.h"
#include "directory/plan/copies.h"

/* Requests a second below which a partition is never too hot. */
#define TRAFFIC_MIN 100
/* Of an agent's share: a partition with more is split if its agent is overloaded, and one with less never. */
#define COARSE 0.5
#define FINE (1.0 / 32)
/* Of its partition's traffic. */
#define HOT_KEY 0.5
#define SOLOS_MAX 100
/* A part can only go to an agent that has less than this of what its own has. */
#define ROOM 0.96

struct cutting {
    struct board *board;
    enum scope scope;
    struct plan *plan;
};

static void spot_add(const struct cutting *job, const struct piece *piece, enum cause cause, GBytes *key)
{
    struct hot_spot spot = {piece->deck->table->id, piece->now.id, cause, piece->heft[LEADS],
                            key ? g_bytes_ref(key) : NULL};
    g_array_append_val(job->plan->hot_spots, spot);
}

/* Takes `at`. */
static bool cut_add(const struct cutting *job, struct piece *piece, enum move_kind kind, enum reason why,
                    GBytes *at)
{
    struct move move = {piece->deck->table->id, piece->now.id,      kind,    why,
                        piece->was->leader,     piece->was->leader, .at = at};
    /* Leaving an agent that it may not stay on comes first. */
    if (job->scope != SCOPE_AUTOMATIC || !piece->movable || piece->why[COPIES] <= REASON_LABELS) {
        g_bytes_unref(at);
        return true;
    }
    g_array_append_val(job->plan->moves, move);
    piece->movable = false;
    return true;
}

/* The agents of the built-in store know the middle. For other stores it is taken from the map. */
static GBytes *bound_choose(const struct piece *piece, GBytes *measured)
{
    const struct table *table = piece->deck->table;
    AUTO_BUF at = {0};
    if (measured)
        buf_add(&at, bytes_slice(measured).data, bytes_slice(measured).len);
    else if (table->def.store == STORE_BUILTIN || !plan_middle(table, piece->was, &at))
        return NULL;
    bool cuts = scheme_has_positions(table->def.scheme)
                    ? at.len && plan_cuts_spans(table, piece->was, buf_slice(&at))
                    : at.len && piece->was->pin_count > 1;
    return cuts ? buf_to_bytes(&at) : NULL;
}

/* What stands in the way of giving some of its keys another partition; or CAUSE_COUNT. */
static enum cause obstacle_of(const struct piece *piece, bool moves_pins)
{
    const struct definition *def = piece->deck->def;
    return def->scheme == SCHEME_MODULO || def->scheme == SCHEME_LIST ? CAUSE_FIXED
           : def->policy.manual                                       ? CAUSE_MANUAL
           : moves_pins && piece->was->rules.keys_chosen              ? CAUSE_CHOSEN
                                                                      : CAUSE_COUNT;
}

static bool is_one_key(const struct partition *partition)
{
    return !partition->span_count && partition->pin_count == 1;
}

static void size_cut(const struct cutting *job, struct piece *piece)
{
    const struct definition *def = piece->deck->def;

    /* A big partition does no harm by itself, so one that is meant to stay whole is not reported. */
    if (!piece->gauge->sized || piece->gauge->bytes <= policy_split_bytes(def->policy) ||
        obstacle_of(piece, def->scheme == SCHEME_DIRECTORY) != CAUSE_COUNT)
        return;
    GBytes *at = bound_choose(piece, piece->gauge->size_middle);
    if (at)
        cut_add(job, piece, MOVE_SPLIT, REASON_BYTES, at);
    else
        spot_add(job, piece, CAUSE_LARGE_KEY, NULL);
}

static bool has_room_for_solo(const struct table *table)
{
    uint32_t solos = 0;
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions)
        solos += partition->rules.solo;
    return solos < SOLOS_MAX;
}

static bool has_way_out(const struct board *board, const struct piece *piece)
{
    const struct post *own = &board->posts[piece->now.leader];
    for (size_t i = 0; i < board->open->len; i++) {
        const struct post *post = board->open->pdata[i];
        if (piece->venue->admits[post->slot] &&
            post->heft[LEADS] / post->weight < ROOM * own->heft[LEADS] / own->weight)
            return true;
    }
    return false;
}

/* False if it cannot be cut. It is then a hot spot if it is `alone` too much for an agent. */
static bool heat_cut(const struct cutting *job, struct piece *piece, bool alone)
{
    const struct gauge *gauge = piece->gauge;
    const struct table *table = piece->deck->table;
    GBytes *key = gauge->hot_rate >= HOT_KEY * piece->heft[LEADS] ? gauge->hot_key : NULL, *at = NULL;
    struct placement place = key ? table_place_stored(table, bytes_slice(key)) : (struct placement){0};
    key = place.partition == piece->now.id ? key : NULL;
    enum cause cause = is_one_key(piece->was)            ? CAUSE_KEY
                       : gauge->appending && !key        ? CAUSE_APPENDING
                       : !has_way_out(job->board, piece) ? CAUSE_CONFINED
                       : piece->fixed != NO_AGENT
                           ? CAUSE_CHOSEN
                           : obstacle_of(piece, key ? place.pinned : table->def.scheme == SCHEME_DIRECTORY);
    if (cause == CAUSE_COUNT && key && has_room_for_solo(table))
        return cut_add(job, piece, MOVE_ISOLATE, REASON_TRAFFIC, g_bytes_ref(key));
    if (cause == CAUSE_COUNT && (at = bound_choose(piece, gauge->busy_middle)))
        return cut_add(job, piece, MOVE_SPLIT, REASON_TRAFFIC, at);
    if (alone && (cause != CAUSE_COUNT || key))
        spot_add(job, piece, cause == CAUSE_COUNT ? CAUSE_KEY : cause, key);
    return false;
}

static int hotter_first(const void *left, const void *right)
{
    const struct piece *a = *(struct piece *const *)left, *b = *(struct piece *const *)right;
    return (a->heft[LEADS] < b->heft[LEADS]) - (a->heft[LEADS] > b->heft[LEADS]);
}

static double limit_of(const struct board *board, const struct post *post, enum bar bar)
{
    return heft_limit(LEADS, board->mean[LEADS] * post->weight, bar);
}

void board_cut(struct board *board, enum scope scope, struct plan *plan)
{
    const struct cutting job = {board, scope, plan};
    g_autoptr(GPtrArray) hot = g_ptr_array_new();
    for (struct piece *piece = board->pieces; piece < board->pieces + board->piece_count; piece++) {
        const struct post *post = &board->posts[piece->now.leader];
        if (board->measured[LEADS] && post->open &&
            post->heft[LEADS] > limit_of(board, post, board->stirred[LEADS] ? BAR_JOIN : BAR_ACT) &&
            piece->heft[LEADS] >= MAX(TRAFFIC_MIN, FINE * board->mean[LEADS] * post->weight))
            g_ptr_array_add(hot, piece);
    }
    g_ptr_array_sort(hot, hotter_first);
    g_autofree bool *settled = g_new0(bool, board->post_count + 1);
    for (size_t i = 0; i < hot->len; i++) {
        struct piece *piece = hot->pdata[i];
        const struct post *post = &board->posts[piece->now.leader];
        /* Beside one that is too much by itself, the rest need only move, which they have if they could. */
        bool alone = piece->heft[LEADS] > limit_of(board, post, BAR_ACT);
        if (piece->heft[LEADS] > COARSE * board->mean[LEADS] * post->weight)
            settled[post->slot] |= heat_cut(&job, piece, alone) || alone;
    }
    /* An agent that is a little over needs a small part to give away. */
    for (size_t i = hot->len; i--;) {
        struct piece *piece = hot->pdata[i];
        const struct post *post = &board->posts[piece->now.leader];
        if (!settled[post->slot])
            settled[post->slot] = heat_cut(&job, piece, false);
    }
    for (struct piece *piece = board->pieces; piece < board->pieces + board->piece_count; piece++)
        size_cut(&job, piece);
}
