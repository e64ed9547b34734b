/* The map's nodes in ZooKeeper, and what each holds. Every one starts with the map's format number.
 *
 *   /head                the newest mark; each commit sets it, if its node version is the one expected
 *   /log/VERSION         one commit
 *   /snapshot            the mark and blob of the newest snapshot
 *   /blobs/NAME/N        compressed chunks of a snapshot, or of a change too large for its entry
 *   /directories/NAME    ephemeral; the first is the planner
 *   /turns/TICKET        ephemeral; directories that wait to commit
 */
#pragma once

#include <inttypes.h>

#include "common/registration/registration.h"
#include "common/zk/zk.h"
#include "router/codec/frame.h"

#define LOG_PATH "/log"
#define ENTRY_PATH LOG_PATH "/%016" PRIx64
#define SNAPSHOT_PATH "/snapshot"
#define BLOBS_PATH "/blobs"

#define TURNS_PATH "/turns"

/* A larger change goes in a blob. */
#define INLINE_MAX (256 * 1024)

struct blob {
    char name[64]; /* empty if there is none */
    uint32_t chunks;
    uint64_t size; /* before compression */
};

struct entry {
    struct change_frame frame; /* its change is empty if it is in the blob */
    struct blob blob;
    struct slice notes;
};

struct snapshot_node {
    struct mark mark;
    struct blob blob; /* none for the empty map at version 0 */
};

void entry_put(struct buf *out, const struct entry *entry);
/* Borrows from the node. */
bool entry_read(struct slice node, struct entry *out, struct error *error);

void snapshot_node_put(struct buf *out, const struct snapshot_node *snapshot);
/* Also gives the node's version, if asked. */
bool snapshot_node_fetch(struct zk *zk, struct snapshot_node *out, int32_t *node_version,
                         struct error *error);
