/* The log's state. Private to this folder. */
#pragma once

#include "directory/maplog/maplog.h"

enum {
    NEWS_HEAD = 1,
    NEWS_AGENTS = 2,
    NEWS_DIRECTORIES = 4,
    NEWS_TURNS = 8,
    NEWS_ALL = 15,
};

/* Whose turn it is to commit. Without turns, a busy directory would always beat the others to the head. */
struct turns {
    GStrv tickets;
    int64_t *seen_ms;       /* when each ticket was first listed */
    char mine[ZK_PATH_MAX]; /* empty if this directory is not waiting */
};

struct maplog {
    const struct zk_options *options;
    struct zk *zk;
    char name[40];
    struct maplog_settings settings;
    maplog_listener *listener;
    void *context;
    GThread *thread;
    GThread *janitor;

    struct cell cell;
    atomic_bool ready;
    atomic_bool planner;
    atomic_bool stopping;
    _Atomic int64_t fresh_until_ms;
    _Atomic uint64_t logged_bytes;

    /* These belong to the log's thread, which also reads the map and ledger without the lock. */
    struct roster *roster;
    GRand *random;
    uint64_t connection; /* the one that the fields below were read on; 0 if they must be read again */
    unsigned unread;
    int32_t head_version;
    int64_t head_read_ms;
    bool has_signed;
    GHashTable *registered;
    void *agents_compared; /* a reference to the agent slots that membership_due is about */
    bool membership_due;
    int64_t compare_ms;
    struct turns turns;
    struct mark awaited; /* a commit whose reply was lost */
    enum { AWAITED_UNSEEN, AWAITED_OURS, AWAITED_OTHER } awaited_fate;

    GMutex state_lock; /* the map and the ledger change together under it */
    struct ledger *ledger;

    GMutex lock; /* guards the rest */
    GCond wake;
    GCond janitor_wake;
    unsigned news;
    GHashTable *changed_agents;
    GQueue queue;
    GHashTable *peers;    /* see maplog_peers(); only the log's thread replaces it */
    struct error trouble; /* why ZooKeeper's map cannot be used; its message is empty if it can */
    int64_t refuse_from_ms;
};

static inline const struct map *log_map(const struct maplog *log)
{
    return log->cell.current;
}

/* follow.c: reading the log. */
bool log_catch_up(struct maplog *log, struct error *error);
/* Takes the map's reference. */
bool log_advance(struct maplog *log, struct map *next, const struct entry *entry, GBytes *change,
                 struct error *error);
void log_confirm(struct maplog *log, int64_t asked_ms);

/* peers.c: the other members of the cluster. */
bool presence_refresh(struct maplog *log, struct error *error);
void presence_withdraw(struct maplog *log);
bool agents_refresh(struct maplog *log, struct error *error);

/* turns.c */
bool turns_refresh(struct maplog *log, struct error *error);
bool turn_is_ours(struct maplog *log);
bool turn_request(struct maplog *log, int64_t needed_ms, struct error *error);
bool turn_release(struct maplog *log, struct error *error);
/* Takes a new ticket after a commit that another directory beat. */
bool turn_lost(struct maplog *log, int64_t wasted_ms, struct error *error);

/* commit.c: decides on what is queued, and commits it. */
bool log_commit(struct maplog *log, struct error *error);

/* maplog.c */
/* Reads what has changed in ZooKeeper, first attaching to a new connection if there is one. */
bool log_refresh(struct maplog *log, bool with_head, struct error *error);
void log_pause(struct maplog *log, int64_t until_ms);

/* queue.c */
struct proposal *queue_take(struct maplog *log, bool only_shared);
void queue_return(struct maplog *log, GQueue *proposals);
void queue_expire(struct maplog *log);
bool queue_is_empty(struct maplog *log);
/* NULL if all is well. */
void trouble_set(struct maplog *log, const struct error *error);

/* janitor.c */
void *janitor_run(void *log);
