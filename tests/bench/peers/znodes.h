/* ZooKeeper used directly, as a design with a node or a watch per key would use it. */
#pragma once

#include <zookeeper/zookeeper.h>

#include "router/base/buf.h"

/* Returns once it is connected. One thread at a time may then use it. */
zhandle_t *session_open(const char *hosts);
/* Waits for traffic on up to LOAD_CLIENTS sessions and handles it. False once `stop`, a descriptor or -1,
 * is readable. */
bool sessions_step(zhandle_t **sessions, size_t count, int stop);

/* These return when the write has been committed. */
void znode_create(zhandle_t *session, const char *path, struct slice value);
void znode_set(zhandle_t *session, const char *path, const char *text);

/* Makes `parent`, then a node under it for each of the first `count` sample keys, from LOAD_CLIENTS sessions
 * with one request in flight each. Gives the nodes per second. */
double znodes_create_samples(const char *hosts, const char *parent, size_t count);
