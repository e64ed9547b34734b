/* Looks at and changes what a cluster keeps in ZooKeeper. Paths are relative to the cluster's root, such as
 * "/log". */
#pragma once

#include "tests/support/scene.h"

/* Lasts as long as the scene. `credentials` is USER:PASSWORD, or NULL. */
struct zk *scene_znodes(struct scene *scene, const char *credentials);

/* The paths of the node and of all below it, in order. */
GPtrArray *znodes_below(struct zk *zk, const char *path);
/* How many children it has. */
size_t znodes_count(struct zk *zk, const char *path);
bool znodes_exists(struct zk *zk, const char *path);
/* The schemes in its ACL, such as "world" or "digest,ip"; NULL if the node has gone. */
const char *znodes_acl(struct zk *zk, const char *path);

/* Kills ZooKeeper, runs a shell command in the folder that holds its data, "version-2", and starts it again.
 */
void znodes_tamper(struct scene *scene, const char *command);
/* Removes a killed agent's registration, as the end of its session would seconds later, and waits until the
 * scene's directory has noticed, if it runs. */
void znodes_expire(struct scene *scene, const struct instance *agent);
/* Kills the agent first. */
void znodes_crash(struct scene *scene, struct instance *agent);
