/* Directories and agents as real processes, under their own root in an ensemble. For the main thread only.
 *
 * `flags` are extra arguments, split as a shell would. One that the fixture also sets (--zookeeper, --root,
 * --listen, --store, --data, and --balance-after-ms, by which it stops automatic balancing) replaces the
 * fixture's. */
#pragma once

#include "tests/support/ensemble.h"
#include "tests/support/rest.h"

/* The flags of an agent that stores rows. Without them its store is none. */
#define BUILTIN "--store builtin"

struct cluster {
    struct ensemble *ensemble;
    const char *root;
    const char *folder; /* for logs and any other file; removed with the cluster */
    const char *token;  /* if set, given to the clients of instances added from then on */
    GPtrArray *instances;
};

/* One daemon. It belongs to its cluster. */
struct instance {
    struct cluster *cluster;
    const char *id; /* an agent's; NULL for a directory */
    const char *flags;
    const char *log;
    const char *data; /* an agent's data folder, which all instances with its id share */
    uint16_t port;
    const char *address;    /* 127.0.0.1:PORT */
    const char *advertised; /* the same, unless a proxy stands in front */
    const char *url;
    struct rest *api;
    struct process process;
};

struct cluster *cluster_new(struct ensemble *ensemble);
/* Stops what still runs. False, after saying why, if a daemon had crashed or does not exit with 0. */
bool cluster_free(struct cluster *cluster);

/* Returns once the directory has a map. */
struct instance *cluster_directory(struct cluster *cluster, const char *flags);
/* Returns once the agent has registered. A directory may take a moment longer: see instance_await_agent(). */
struct instance *cluster_agent(struct cluster *cluster, const char *id, const char *flags);
/* Starts an agent, or a directory if id is NULL, and does not wait. */
struct instance *cluster_launch(struct cluster *cluster, const char *id, const char *flags);

/* Waits until /v1/health gives 200. */
void instance_await(struct instance *instance);
/* Waits until this directory lists the agent at its present address, live or not. */
void instance_await_agent(struct instance *directory, const struct instance *agent, bool live);
/* Waits until it ends by itself, and gives the exit code. */
int instance_await_exit(struct instance *instance);
bool instance_logged(const struct instance *instance, const char *text);
/* The version of a directory's map. */
int64_t instance_version(struct instance *directory);

/* SIGTERM; fails unless it exits with 0. */
void instance_stop(struct instance *instance);
void instance_kill(struct instance *instance);
void instance_freeze(struct instance *instance);
void instance_thaw(struct instance *instance);
/* Starts a stopped or killed daemon again on its port, with its `flags`. */
void instance_spawn(struct instance *instance);
/* The same, and waits for it. */
void instance_restart(struct instance *instance);
