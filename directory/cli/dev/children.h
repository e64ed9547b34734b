/* The processes of `partdir dev`: their commands, and starting, restarting and stopping them. */
#pragma once

#include <glib.h>

#include "directory/cli/dev/process.h"

#define DEV_AGENTS_MAX 64

enum { DEV_ZOOKEEPER, DEV_DIRECTORY, DEV_FIRST_AGENT };

struct dev_child {
    char name[16];
    uint16_t port;
    char address[24];
    char **argv;
    char *log;
    struct process process;
    int64_t start_ms; /* when it started; or, while it is down, when it will */
    unsigned failures;
};

struct dev_children {
    struct dev_child all[DEV_FIRST_AGENT + DEV_AGENTS_MAX];
    size_t count;
    bool builtin; /* the agents store rows */
    char **environment;
};

/* Writes settings and empty logs under `data`, and starts nothing. Port 0 picks a free one.
 * Call dev_children_close() whether or not it succeeds. */
bool dev_children_open(struct dev_children *children, const char *data, uint16_t port, size_t agents,
                       bool builtin, struct error *error);

/* Among the first `count`, notices those that have ended and starts those that are due. Never blocks.
 * Fails, after showing the end of its log, when it gives up on one. */
bool dev_children_tend(struct dev_children *children, size_t count, bool cluster_ready, struct error *error);

/* Stops the agents, then the directory, then ZooKeeper. */
void dev_children_close(struct dev_children *children);
