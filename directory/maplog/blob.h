/* Data too large for one node. A blob is written in chunks, and counts only once a commit seals it.
 * Its name starts with its writer's, so that one left unsealed by a crash can be told. */
#pragma once

#include "directory/maplog/nodes.h"

#define BLOB_WINDOW 8

struct blob_writer {
    struct zk *zk;
    struct blob blob;
    struct buf plain;
    struct buf packed[BLOB_WINDOW];
    size_t waiting;
    bool failed;
    struct error error;
};

void blob_begin(struct blob_writer *writer, struct zk *zk, const char *directory);
void blob_add(struct blob_writer *writer, struct slice bytes);
bool blob_end(struct blob_writer *writer, struct blob *out, struct error *error);
/* All three at once. */
bool blob_write(struct zk *zk, const char *directory, struct slice bytes, struct blob *out,
                struct error *error);

/* The op that seals a blob, which may then be deleted once there is a snapshot of `needed_until` or later.
 * `data` must last until the op has run. */
struct zk_op blob_seal(const struct blob *blob, uint64_t needed_until, struct buf *data);

/* Deletes a blob unless it is sealed. A failure leaves it to blobs_collect(). */
void blob_discard(struct zk *zk, const struct blob *blob);

/* Deletes the blobs that a snapshot has outlived, and unsealed ones whose writer has gone. */
bool blobs_collect(struct zk *zk, uint64_t snapshot_version, struct error *error);

typedef bool blob_sink(struct slice bytes, void *context, struct error *error);
/* Fails with ERR_NOT_FOUND if the blob has been collected. */
bool blob_read(struct zk *zk, const struct blob *blob, blob_sink *sink, void *context, struct error *error);

/* Deletes the named children of a node, a few hundred to a commit. */
int children_delete(struct zk *zk, const char *parent, char *const *names, size_t count);
