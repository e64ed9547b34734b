/* The moves that are not a matter of degree: off agents that are leaving or lack a label, apart into zones,
 * and back to the leader that an operator chose. */
#include "directory/plan/board.h"

static enum reason eviction_reason(const struct board *board, const struct piece *piece, uint16_t slot,
                                   enum scope scope)
{
    return board->posts[slot].leaving                             ? REASON_DRAIN
           : scope != SCOPE_VACATE && !piece->venue->admits[slot] ? REASON_LABELS
                                                                  : REASON_NONE;
}

static uint32_t piece_evict(struct board *board, struct piece *piece, enum scope scope)
{
    const struct partition before = piece->now;
    uint32_t stranded = 0;
    for (unsigned i = 0; i < partition_copies(&before); i++) {
        uint16_t from = partition_copy(&before, i);
        enum reason why = eviction_reason(board, piece, from, scope);
        if (why == REASON_NONE)
            continue;
        uint16_t to =
            piece->movable && i < partition_synced(&before) ? board_choose(board, piece, from) : NO_AGENT;
        if (to == NO_AGENT)
            stranded++;
        else
            board_move(board, piece, COPIES, from, to, why);
    }
    return stranded;
}

static unsigned zones_of(const struct board *board, const struct partition *partition)
{
    unsigned zones = 0;
    for (unsigned i = 0; i < partition_synced(partition); i++) {
        bool is_new = true;
        for (unsigned j = 0; j < i; j++)
            is_new &= board->posts[partition_copy(partition, i)].zone !=
                      board->posts[partition_copy(partition, j)].zone;
        zones += is_new;
    }
    return zones;
}

/* Of the copies that share a zone, the one whose agent holds most; or NO_AGENT. */
static uint16_t crowded_copy(const struct board *board, const struct piece *piece)
{
    const struct post *best = NULL;
    for (unsigned i = partition_synced(&piece->now); i--;) {
        const struct post *post = &board->posts[partition_copy(&piece->now, i)];
        if (piece_may_leave(board, piece, COPIES, post->slot) &&
            board_neighbours(board, &piece->now, post->slot, NO_AGENT) &&
            (!best || post->count[COPIES] / post->weight > best->count[COPIES] / best->weight))
            best = post;
    }
    return best ? best->slot : NO_AGENT;
}

static void piece_scatter(struct board *board, struct piece *piece)
{
    while (zones_of(board, &piece->now) < MIN(partition_synced(&piece->now), piece->venue->zones)) {
        uint16_t from = crowded_copy(board, piece);
        uint16_t to = from == NO_AGENT ? NO_AGENT : board_choose(board, piece, from);
        if (to == NO_AGENT || board_neighbours(board, &piece->now, to, NO_AGENT))
            return;
        board_move(board, piece, COPIES, from, to, REASON_ZONES);
    }
}

static void piece_bring_home(struct board *board, struct piece *piece)
{
    uint16_t home = piece->fixed;
    if (home == NO_AGENT || home == piece->now.leader || !post_takes(&board->posts[home]))
        return;
    for (unsigned i = partition_synced(&piece->now); i-- && !partition_standing(&piece->now, home);) {
        uint16_t from = partition_copy(&piece->now, i);
        if (board_allows(board, piece, from, home))
            board_move(board, piece, COPIES, from, home, REASON_HOME);
    }
    if (partition_standing(&piece->now, home) == COPY_FOLLOWER)
        board_move(board, piece, LEADS, piece->now.leader, home, REASON_HOME);
}

uint32_t board_enforce(struct board *board, enum scope scope)
{
    uint32_t stranded = 0;
    for (struct piece *piece = board->pieces; piece < board->pieces + board->piece_count; piece++) {
        stranded += piece_evict(board, piece, scope);
        if (scope != SCOPE_VACATE && piece->movable) {
            piece_bring_home(board, piece);
            piece_scatter(board, piece);
        }
    }
    return stranded;
}
