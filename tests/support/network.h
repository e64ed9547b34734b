/* Cuts between given daemons. Each is reached through a proxy, as is ZooKeeper, and the proxy tells which
 * process is calling. So a cut covers all traffic, lasts across restarts, and never stops the test's own
 * clients. For the main thread only. */
#pragma once

#include "tests/support/cluster.h"
#include "tests/support/proxy.h"

#define NETWORK_ZOOKEEPER NULL

struct network *network_new(struct cluster *cluster);
/* Daemons that still run are then cut off from everything. */
void network_free(struct network *network);

/* As cluster_agent(), or cluster_directory() if id is NULL. Only daemons added this way can be cut off. */
struct instance *network_add(struct network *network, const char *id, const char *flags);

/* As cluster_launch(), for a daemon that the others reach through this proxy. */
struct instance *proxied_launch(struct cluster *cluster, const char *id, const char *flags,
                                struct proxy *proxy);

/* Acts on the connections that `from` makes to `to`, old and new; those that `to` makes go on.
 * To lose every packet one way, use PROXY_BAR_SILENT one way and PROXY_BAR_REPLIES the other. */
void network_cut(struct network *network, const struct instance *from, const struct instance *to,
                 enum proxy_bar bar);
/* Both ways. */
void network_part(struct network *network, const struct instance *a, const struct instance *b,
                  enum proxy_bar bar);
/* Both ways, from every other daemon and from ZooKeeper. */
void network_isolate(struct network *network, const struct instance *instance, enum proxy_bar bar);

/* Undoes one network_cut() with the same arguments. What was held back arrives late. */
void network_mend(struct network *network, const struct instance *from, const struct instance *to,
                  enum proxy_bar bar);
/* Undoes them all. */
void network_heal(struct network *network);
