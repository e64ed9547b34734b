/* Ties the cluster fixture to cmocka: the tests of a program share a ZooKeeper, and each has its own cluster.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/support/network.h"

#define SCENE_AGENTS_MAX 5

struct scene {
    struct cluster *cluster;
    struct instance *directory;
    struct rest *api;                          /* of that directory */
    struct instance *agents[SCENE_AGENTS_MAX]; /* a1, a2 and so on */
    size_t agent_count;
    struct network *network; /* or NULL */
    bool indirect;           /* scene_ways() leaves out the agents, for a test that takes them away */
    GSList *cleanups;
};

/* A cluster with nothing running. */
struct scene *scene_empty(void **state);
/* The same, where the daemons that scene_fill() and scene_add() start can be cut off from each other. */
struct scene *scene_wired(void **state);
/* Adds a directory, and agents that it knows to be live. */
struct scene *scene_fill(struct scene *scene, size_t agent_count, const char *directory_flags,
                         const char *agent_flags);
/* Adds the next such agent. */
struct instance *scene_add(struct scene *scene, const char *flags);
/* An empty scene, filled with default flags. */
struct scene *scene_start(void **state, size_t agent_count);

/* In a wired scene, cuts an agent off from the other agents, but not from ZooKeeper or the directory. */
void scene_part_from_agents(struct scene *scene, const struct instance *agent);
/* Of ZooKeeper and the directory together. */
void scene_control_kill(struct scene *scene);
void scene_control_revive(struct scene *scene);

/* Runs when the test ends, passed or failed: newest first, and before the daemons stop. Returns `thing`. */
void *scene_defer(struct scene *scene, GDestroyNotify cleanup, void *thing);
struct proxy *scene_proxy(struct scene *scene, uint16_t target_port);
/* Adds a directory that reaches ZooKeeper through a new proxy. */
struct instance *scene_proxied_directory(struct scene *scene, const char *flags, struct proxy **proxy);
/* Adds an agent, or a directory if id is NULL, that the others reach through a new proxy. */
struct instance *scene_advertised(struct scene *scene, const char *id, const char *flags,
                                  struct proxy **proxy);

int scene_end(void **state);
#define SCENE_TEST(test) cmocka_unit_test_teardown(test, scene_end)

/* The body of main(). An argument such as "test_merge*" picks the tests to run. */
int scenes_run(const struct CMUnitTest *tests, size_t count, size_t zookeeper_servers, char **argv);
