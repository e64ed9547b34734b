/* The planner's working picture of one store: what each agent holds, as moves are tried on it. */
#pragma once

#include "directory/plan/balance.h"
#include "directory/plan/plan.h"

/* One table's part of one agent. */
struct shelf {
    uint32_t count[ASPECTS];
    uint32_t cursor;
    GPtrArray *pieces; /* those that may move, newest last; some may have left since */
};

/* A table. */
struct deck {
    const struct table *table; /* NULL for a new one */
    const struct definition *def;
    struct shelf *shelves; /* by slot */
    const struct venue *venue;
    double heft[ASPECTS];
    GHashTable *pairs; /* two slots to the partitions that they share; made on demand */
};

/* An agent. */
struct post {
    uint16_t slot;
    uint16_t zone; /* one with no zone has its own */
    uint16_t kin;  /* agents of a kin have the same zone and labels */
    bool open;     /* it shares in the load */
    bool leaving;
    struct repute repute;
    double weight;
    uint32_t count[ASPECTS];
    double heft[ASPECTS];
    bool wanting[ASPECTS];  /* it has been seen well under its share of the heft */
    bool relieved[ASPECTS]; /* it has been seen well over, and has given some up */
    bool copied_from;       /* that took more than hand-overs */
    bool has_taken;         /* a copy */
    GPtrArray *decks;       /* where it has pieces */
    uint32_t turn;
};

/* The agents that meet a demand. */
struct venue {
    uint32_t zones; /* of those that are open */
    bool admits[];
};

/* A partition. */
struct piece {
    struct partition now;
    const struct partition *was; /* NULL in a new table */
    struct deck *deck;
    const struct venue *venue;
    const struct gauge *gauge;
    double heft[ASPECTS];
    enum reason why[ASPECTS];
    uint16_t fixed; /* the agent that keeps its place; or NO_AGENT */
    bool movable;
};

struct board {
    const struct map *map;
    enum store store;
    uint16_t post_count;
    struct post *posts; /* by slot */
    GPtrArray *open;    /* posts, in order of id */
    double weight;      /* of those together */
    GHashTable *decks;  /* by one more than the table's id */
    GHashTable *venues;
    struct piece *pieces;
    uint32_t piece_count;
    uint64_t move_count;
    bool frugal;
    bool vacating; /* of the copies, only those that have moved may move again */
    bool slack;    /* an agent may run a copy ahead of its share, for the sake of variety */

    double leads_each; /* for a unit of weight, like the next two */
    double mean[ASPECTS];
    double fair[ASPECTS]; /* the mean, leaving out partitions that outweigh it alone */
    bool measured[ASPECTS];
    bool stirred[ASPECTS]; /* some agent has been relieved */
};

/* It has the counts of the whole map, which it borrows, and no pieces yet. */
struct board *board_new(const struct brief *brief, enum store store);
void board_free(struct board *board);
typedef struct board Board;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Board, board_free)

/* `table` is NULL for a new one. */
struct deck *board_deck(struct board *board, const struct table *table, const struct definition *def);
/* A piece that is on no shelf and weighs nothing. */
struct piece board_piece(struct board *board, struct deck *deck, const struct partition *partition);
/* Lets it move. */
void board_shelve(struct board *board, struct piece *piece);
/* Adds `step` to an agent's count. */
void board_count(struct board *board, struct deck *deck, enum aspect aspect, uint16_t slot, int step);

/* The piece's other in-sync copies in the zone of `slot`, leaving out the one on `except`. */
unsigned board_neighbours(const struct board *board, const struct partition *partition, uint16_t slot,
                          uint16_t except);
/* Whether the rules of the piece let its copy go so. It does not ask whether `to` has one. */
bool board_allows(const struct board *board, const struct piece *piece, uint16_t from, uint16_t to);
/* Moves the lead, or a copy, which takes the lead along. */
void board_move(struct board *board, struct piece *piece, enum aspect aspect, uint16_t from, uint16_t to,
                enum reason why);

static inline bool post_takes(const struct post *post)
{
    return post->open && !post->repute.paused && !post->repute.failing;
}

/* Whether the agent has the piece's lead, or a copy, and may give that up. */
static inline bool piece_may_leave(const struct board *board, const struct piece *piece, enum aspect aspect,
                                   uint16_t slot)
{
    return slot != piece->fixed && board->posts[slot].open &&
           (aspect == LEADS
                ? piece->now.leader == slot && !(board->vacating && piece->why[COPIES] == REASON_NONE)
                : partition_in_sync(&piece->now, slot) &&
                      !(board->vacating && partition_in_sync(piece->was, slot)));
}

/* spread.c: where new copies go. */

/* The best agent for a copy in place of the one on `except`, which may be NO_AGENT; or NO_AGENT. */
uint16_t board_choose(struct board *board, const struct piece *piece, uint16_t except);
/* Gives the piece one more follower, and returns it; or NO_AGENT. */
uint16_t board_add_copy(struct board *board, struct piece *piece);
/* Drops followers down to the table's count: those that are down, then may not stay, then share a zone,
 * then hold most. */
void board_trim(struct board *board, struct piece *piece);

/* enforce.c: makes the moves that rules call for, and counts those that cannot be made. */
uint32_t board_enforce(struct board *board, enum scope scope);

/* level.c: evens out the counts. */
void board_level(struct board *board, enum aspect aspect);

/* balance.c: relieves and levels until nothing moves, so that the next plan finds nothing to do. */
void board_settle(struct board *board);

/* heft.c: shares of traffic and bytes, and how far they may be passed. */

enum bar { BAR_CALM, BAR_JOIN, BAR_ACT };
/* Sets the means, once the pieces are weighed. */
void heft_average(struct board *board);
/* The heft that reaches the bar, for an agent whose share is `base`. */
double heft_limit(enum aspect aspect, double base, enum bar bar);
void heft_note_wants(struct board *board);
/* Whether a move makes no new peak. */
bool heft_bears(const struct board *board, const struct piece *piece, enum aspect aspect, uint16_t from,
                uint16_t to);
/* Whether the agent may be given this table's partitions only for the sake of counts. */
bool heft_welcomes(const struct post *post, const struct deck *deck, enum aspect aspect);

/* relief.c: takes load off the agents with most, by moving leads or copies. */
void board_relieve(struct board *board, enum aspect heft, enum aspect means);

/* cuts.c: adds the splits that moves cannot do without, and the hot spots. A piece that is cut stays put. */
void board_cut(struct board *board, enum scope scope, struct plan *plan);
