/* A ZooKeeper server on loopback, run from Debian's jars by an ordinary user. */
#pragma once

#include "router/base/error.h"

struct zookeeper_ports {
    uint16_t client;
    uint16_t quorum;   /* in an ensemble */
    uint16_t election; /* in an ensemble */
};

struct zookeeper_config {
    const char *folder;                    /* this server's own, for its settings and data; made if missing */
    const struct zookeeper_ports *members; /* of every server */
    size_t member_count;                   /* 1 is a standalone server */
    size_t index;                          /* of this server in members */
    unsigned tick_ms;                      /* 0: 2,000. A session lasts 2 to 20 ticks. */
    bool no_sync;                          /* skips fsync, for tests */
};

/* Writes zoo.cfg and myid, and returns the command that runs the server, or NULL. Free it with g_strfreev().
 * $PARTDIR_ZOOKEEPER_CLASSPATH replaces Debian's jars. */
char **zookeeper_prepare(const struct zookeeper_config *config, struct error *error);

/* Appends the reply to "srvr" or "mntr". Blocks for up to a second. */
bool zookeeper_ask(uint16_t port, const char *word, struct buf *reply);

/* Whether it serves clients, which a member of an ensemble does only within a quorum. */
bool zookeeper_ready(uint16_t port);
