/* Looks at what a cluster keeps in ZooKeeper. Paths are relative to the cluster's root, such as "/log". */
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
