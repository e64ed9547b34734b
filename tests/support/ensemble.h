/* Real ZooKeeper servers on loopback, in a temporary folder. For the main thread only. */
#pragma once

#include "directory/cli/dev/process.h"
#include "directory/cli/dev/zookeeper.h"
#include "tests/support/files.h"

#define ENSEMBLE_MAX 3
/* Allows sessions of 0.5 to 5 s. */
#define ENSEMBLE_QUICK_TICK_MS 250

enum ensemble_settings {
    ENSEMBLE_QUICK,    /* a short tick and no fsync, for tests */
    ENSEMBLE_DEFAULTS, /* as shipped, for benchmarks */
};

struct ensemble {
    const char *hosts; /* for --zookeeper */
    const char *folder;
    enum ensemble_settings settings;
    size_t count;
    struct zookeeper_ports ports[ENSEMBLE_MAX];
    struct process servers[ENSEMBLE_MAX];
};

/* Returns once every server serves. */
struct ensemble *ensemble_start(size_t count, enum ensemble_settings settings);
void ensemble_free(struct ensemble *ensemble);

void ensemble_kill(struct ensemble *ensemble, size_t index);
/* Starts the servers that are down, on their old ports and data. */
void ensemble_spawn(struct ensemble *ensemble);
/* The same, and waits until all serve. */
void ensemble_revive(struct ensemble *ensemble);

size_t ensemble_leader(const struct ensemble *ensemble);
/* The folder of one server's snapshots and transaction logs. */
const char *ensemble_data(const struct ensemble *ensemble, size_t index);
/* A figure from the first server's "mntr" report, such as "zk_packets_received". */
int64_t ensemble_figure(const struct ensemble *ensemble, const char *name);
