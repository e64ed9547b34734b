#include "agent/member/discovery.h"

#include <inttypes.h>

#include "common/registration/registration.h"
#include "router/codec/frame.h"
#include "router/feed/router.h"

bool cluster_check(struct zk *zk, uint64_t cluster, bool running, struct error *error)
{
    AUTO_ZK_OP head = zk_op(ZK_GET, HEAD_PATH);
    struct mark mark = {0};
    int rc = cluster ? zk_run(zk, &head, 1) : ZNONODE;
    if (rc != ZNONODE &&
        !(zk_ok(rc, head.path, error) && mark_read(&(struct wire){bytes_slice(head.value)}, &mark, error)))
        return false;
    if (mark.cluster == cluster)
        return true;
    if (!mark.cluster)
        return error_set(error, running ? ERR_FOREIGN_MAP : ERR_CONFLICT,
                         "the agent's data belongs to cluster %016" PRIx64
                         ", and ZooKeeper holds none at this --root",
                         cluster);
    return error_set(error, running ? ERR_FOREIGN_MAP : ERR_CONFLICT,
                     "the agent's data belongs to cluster %016" PRIx64
                     ", but ZooKeeper holds cluster %016" PRIx64,
                     cluster, mark.cluster);
}

bool directories_find(struct zk *zk, struct partdir_router *router, struct error *error)
{
    AUTO_ZK_OP list = zk_op(ZK_LIST, DIRECTORIES_PATH);
    list.watch = true;
    if (!zk_ok(zk_run(zk, &list, 1), list.path, error))
        return false;
    AUTO_BUF urls = {0};
    for (char **name = list.names; *name; name++) {
        AUTO_ZK_OP node = zk_op(ZK_GET, DIRECTORIES_PATH "/%s", *name);
        int rc = zk_run(zk, &node, 1);
        if (rc != ZNONODE && !zk_ok(rc, node.path, error))
            return false;
        struct slice address = rc == ZOK ? presence_read(bytes_slice(node.value)) : (struct slice){0};
        if (address.len)
            buf_printf(&urls, "http://%.*s,", (int)address.len, address.data);
    }
    /* With none up, the old list is the best guess at where they will return. */
    return !urls.len || router_redirect(router, buf_text(&urls), error);
}
