/* What is broken now, and until when. For the main thread only. */
#pragma once

#include "tests/chaos/arena.h"

enum condition { CONDITION_UP, CONDITION_DEAD, CONDITION_FROZEN, CONDITION_STOPPING };

struct damage {
    struct arena *arena;
    struct {
        enum condition condition;
        int64_t until_ms; /* for one that is up, until it has surely set up its signal handlers */
    } daemons[DAEMONS];
    GArray *cuts;
    int64_t zookeeper_until_ms; /* 0 if every server runs */
};

void damage_open(struct damage *damage, struct arena *arena);
void damage_close(struct damage *damage);

/* Daemons are given by their index in the arena, and ZooKeeper by DAEMONS. */
void damage_daemon(struct damage *damage, int daemon, enum condition condition, int duration_ms);
void damage_link(struct damage *damage, int from, int to, enum proxy_bar bar, int duration_ms);
void damage_zookeeper(struct damage *damage, int server, int duration_ms);

/* Repairs what is due, and tells whether nothing is left. Fails if a daemon has ended by itself. */
bool damage_repair(struct damage *damage);
