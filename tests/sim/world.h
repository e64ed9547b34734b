/* A cluster in one thread: the real replicas and directory commands, on fake clocks, network and disks.
 * One seed chooses the order of everything, and what goes wrong. */
#pragma once

#include "agent/replica/pulse.h"
#include "agent/replica/replica.h"
#include "directory/ops/goals.h"
#include "tests/sim/disk.h"
#include "tests/support/desk.h"
#include "tests/support/history.h"

#define NODES_MAX 5
#define DIRECTORY NODES_MAX /* its place among the ends of a cut */
#define KEYS 12
/* Keys from here on are also deleted. */
#define FIRST_DELETED_KEY 8

struct node {
    struct replica_host host;
    struct world *world;
    unsigned index;
    char id[4]; /* also its address */
    struct storage *disk;
    struct storage *survivor; /* set once it has lost power, from when nothing that it does gets out */
    struct replica *replica;  /* NULL while it is down */
    unsigned life;
    uint64_t disk_id;
    uint64_t version; /* of its map */
    int64_t wake_ms;
    int64_t round_ms; /* how long one takes, if more than 1 ms */
    int64_t frozen_ms;
    int64_t down_ms; /* since when */
    int64_t skew_ms;
    double pace; /* of its clock */
    bool leaving;
    bool put_back; /* its disk has gone back in time, and so may take a new name */
};

struct tally {
    uint64_t answers, unknown, faults, failovers, moves, planned;
};

struct world {
    struct desk desk;
    GRand *random;
    GStringChunk *bytes;
    GPtrArray *maps; /* every version */
    struct node nodes[NODES_MAX];
    unsigned node_count;
    GArray *events; /* latest first */
    GPtrArray *exchanges;
    int64_t now_ms;
    int64_t steps;
    int64_t bytes_per_ms; /* of each message; 0 for no limit */
    bool lossy;
    bool cuts_refuse; /* all of them, at once */
    bool tracing;
    int64_t cut_ms[NODES_MAX + 1][NODES_MAX + 1]; /* until when calls from one to the other fail */
    int64_t outage_ms;                            /* of the directory */

    bool balancing; /* unasked */
    struct plan *plan;
    struct agenda agenda;

    struct history *history;
    uint64_t acknowledged[KEYS]; /* the latest version that a client has seen */
    struct tally tally;
};

/* world.c: time. */
typedef void happening(struct world *world, struct node *node, void *subject);
/* Given a node, it waits while that is frozen. */
void world_at(struct world *world, int64_t delay_ms, happening *happen, struct node *node, void *subject);
/* After a usual delay. */
void world_soon(struct world *world, happening *happen, struct node *node, void *subject);
void world_step(struct world *world);
/* Lets all of a node's events of one kind happen now. */
void world_flush(struct world *world, const struct node *node, happening *happen);
uint32_t world_pick(struct world *world, uint32_t count);
G_GNUC_PRINTF(2, 3) void world_trace(const struct world *world, const char *format, ...);
void world_open(struct world *world, uint32_t seed, unsigned nodes, bool tracing);
void world_close(struct world *world);
/* Call it after each command on the desk. */
void world_committed(struct world *world);
const struct table *world_table(const struct world *world);
/* A second table, which shares the streams, and is dropped and made again. NULL meanwhile. */
const struct table *world_passing_table(const struct world *world);
void world_run(struct world *world, int64_t duration_ms);

/* node.c */
int64_t node_clock(const struct node *node);
/* Everything that reaches a node is followed by a round. */
struct replica *node_enter(struct node *node);
void node_start(struct node *node);
/* As by a loss of power. It starts again by itself, if `restarts`. */
void node_crash(struct node *node, bool restarts);
/* Tells the directory whether it is there. */
void node_register(struct node *node);
happening node_fetch_map;

/* network.c */
#define REFUSED "the port is closed"
void network_post(struct world *world, struct node *sender, struct letter *letter);
/* Ends the exchanges that a node has a part in. */
void network_drop(struct world *world, struct node *node);
void network_close(struct world *world);
bool network_reaches(const struct world *world, unsigned from, unsigned to);

/* planner.c */
void planner_tick(struct world *world);

/* promises.c: these fail the test. */
/* Each in-sync copy must have synced all that any client has seen. */
void check_durable(const struct world *world, unsigned key);
/* Whether every partition has all of its copies in sync. */
bool is_healthy(const struct world *world);
/* Runs until every operation has ended, the copies are equal, and nothing is left over. */
void come_to_rest(struct world *world);

/* clients.c */
struct clients;
/* With `calm`, no call may fail. */
struct clients *clients_start(struct world *world, bool calm);
/* They begin no more calls, until they are asked to read every key once more. */
void clients_rest(struct clients *clients);
void clients_read_back(struct clients *clients);
bool clients_are_busy(const struct clients *clients);

/* faults.c */
void fault_random(struct world *world);
void restart_gently(struct world *world);
void command_random(struct world *world, bool may_resize);
/* Refused while it is being drained. */
void command_uncordon(struct world *world, const struct node *node);
void command_passing_table(struct world *world);

/* scenes.c: returns how many failed. */
int scenes_play(void);
