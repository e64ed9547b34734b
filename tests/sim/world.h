/* A cluster in one thread: the real replicas and directory commands, on a fake clock, network and disks.
 * One seed chooses the order of everything, and what is lost. */
#pragma once

#include "agent/replica/replica.h"
#include "tests/sim/disk.h"
#include "tests/support/desk.h"

#define NODES 3

struct node {
    struct replica_host host;
    struct world *world;
    char id[4]; /* also its address */
    struct storage *disk;
    struct replica *replica;
    uint64_t version; /* of its map */
    int64_t wake_ms;
};

struct world {
    struct desk desk;
    GRand *random;
    GPtrArray *maps; /* every version */
    struct node nodes[NODES];
    GPtrArray *events;
    GPtrArray *exchanges; /* those that a node is holding */
    int64_t now_ms;
    bool faulty;
};

void world_open(struct world *world, uint32_t seed);
void world_close(struct world *world);
uint32_t world_pick(struct world *world, uint32_t count);

/* Lets one thing happen, and a little time pass. */
void world_step(struct world *world);
/* Call it after each command on the desk. */
void world_committed(struct world *world);
void world_crash(struct world *world, struct node *node);
bool world_is_quiet(const struct world *world);

/* Posts a letter from a client. With `echo`, a copy may arrive again much later. */
void world_post(struct world *world, struct letter *letter, bool echo);
