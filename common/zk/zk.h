/* A ZooKeeper session on its own thread, renewed whenever it is lost, and blocking calls for other threads.
 * Paths are relative to the cluster's root. */
#pragma once

#include <glib.h>
#include <zookeeper/zookeeper.h>

#include "common/bytes/bytes.h"
#include "router/base/error.h"

#define ZK_PATH_MAX 160
#define ZK_ANY_VERSION (-1)
/* A request over the server's 1 MB limit only drops the connection, so larger ones are refused here. */
#define ZK_REQUEST_MAX (900 * 1024)

struct zk_options {
    const char *hosts;
    const char *root;
    const char *credentials; /* USER:PASSWORD, or NULL */
    int timeout_ms;
};

/* Called on the session's thread when a watch fires, or with NULL when the connection comes or goes.
 * It must not block. */
typedef void zk_listener(const char *path, void *context);

struct zk_status {
    bool connected;
    uint64_t connection; /* rises with each new connection; watches may have been lost in between */
    int64_t session;
    int timeout_ms; /* as the server granted it */
};

struct zk;
/* The options' strings must outlive the session. listener may be NULL. */
struct zk *zk_start(const struct zk_options *options, zk_listener *listener, void *context);
/* Ends the session, which removes its ephemeral nodes. Calls fail from then on. */
void zk_stop(struct zk *zk);
void zk_free(struct zk *zk);
struct zk_status zk_status(struct zk *zk);

enum zk_kind {
    ZK_GET,
    ZK_LIST,
    ZK_CREATE,
    ZK_EPHEMERAL,
    ZK_SET,
    ZK_DELETE,
    ZK_CHECK,
    ZK_GET_ACL,
    ZK_SET_ACL
};

struct zk_op {
    enum zk_kind kind;
    char path[ZK_PATH_MAX];
    bool absolute;
    bool watch;
    int32_t version;
    struct slice data;

    int rc;
    struct Stat stat; /* of a GET */
    GBytes *value;    /* of a GET */
    GStrv names;      /* of a LIST, sorted; or the schemes of a GET_ACL */
    void *call;
};

/* Unwatched, for any version, with no data. */
__attribute__((format(printf, 2, 3))) struct zk_op zk_op(enum zk_kind kind, const char *path_format, ...);
void zk_op_clear(struct zk_op *op);
#define AUTO_ZK_OP __attribute__((cleanup(zk_op_clear))) struct zk_op

/* Sends the ops in order without waiting between them, and returns the first failure. */
int zk_run(struct zk *zk, struct zk_op *ops, size_t count);
/* Applies writes and checks all together, or not at all. */
int zk_commit(struct zk *zk, struct zk_op *ops, size_t count);

/* ZK_NOT_SENT: there was no connection, so nothing happened. After the others a write may have. */
#define ZK_NOT_SENT ZINVALIDSTATE
static inline bool zk_is_lost(int rc)
{
    return rc == ZCONNECTIONLOSS || rc == ZOPERATIONTIMEOUT || rc == ZSESSIONEXPIRED || rc == ZCLOSING ||
           rc == ZSESSIONMOVED || rc == ZK_NOT_SENT;
}

/* True for ZOK; otherwise sets an error about `what`. */
bool zk_ok(int rc, const char *what, struct error *error);

/* Creates the root and the folders under it. With credentials, closes a tree that was made without.
 * It always writes, so reads that follow it are not from a server that lags. */
bool zk_prepare(struct zk *zk, const struct zk_options *options, const char *const *folders,
                struct error *error);

/* Makes `path` an ephemeral node of this session. `seen` is the node now there, which the caller knows to
 * be this process's from an earlier session; or NULL. It is replaced in one step, so it is never missed. */
int zk_claim(struct zk *zk, const char *path, struct slice data, const struct Stat *seen);
