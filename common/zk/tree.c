/* Setting up the cluster's nodes. */
#include "common/zk/zk.h"

/* Children first, so that the root is closed only once all of the tree is. */
static bool tree_close(struct zk *zk, const char *path, struct error *error)
{
    AUTO_ZK_OP list = zk_op(ZK_LIST, "%s", path);
    int rc = zk_run(zk, &list, 1);
    for (char **name = list.names; name && *name; name++) {
        g_autofree char *child = g_strconcat(path, "/", *name, NULL);
        if (!tree_close(zk, child, error))
            return false;
    }
    struct zk_op close = zk_op(ZK_SET_ACL, "%s", path);
    rc = rc == ZOK ? zk_run(zk, &close, 1) : rc;
    return rc == ZNONODE || zk_ok(rc, path, error);
}

static bool folder_make(struct zk *zk, struct zk_op create, struct error *error)
{
    int rc = zk_run(zk, &create, 1);
    /* A parent that we may not write to can still hold our root. */
    if (rc == ZNOAUTH && create.absolute)
        return true;
    return rc == ZNODEEXISTS || zk_ok(rc, create.path, error);
}

bool zk_prepare(struct zk *zk, const struct zk_options *options, const char *const *folders,
                struct error *error)
{
    for (const char *end = options->root; *end;) {
        end = strchrnul(end + 1, '/');
        struct zk_op create = zk_op(ZK_CREATE, "%.*s", (int)(end - options->root), options->root);
        create.absolute = true;
        if (!folder_make(zk, create, error))
            return false;
    }
    AUTO_ZK_OP acl = zk_op(ZK_GET_ACL, "%s", "");
    int rc = zk_run(zk, &acl, 1);
    if (!zk_ok(rc == ZNONODE ? ZNOAUTH : rc, options->root, error))
        return false;
    if (options->credentials && g_strv_contains((const char *const *)acl.names, "world") &&
        !tree_close(zk, "", error))
        return false;
    for (; *folders; folders++)
        if (!folder_make(zk, zk_op(ZK_CREATE, "%s", *folders), error))
            return false;
    return true;
}

int zk_claim(struct zk *zk, const char *path, struct slice data, const struct Stat *seen)
{
    struct zk_op ops[] = {zk_op(ZK_DELETE, "%s", path), zk_op(ZK_EPHEMERAL, "%s", path)};
    ops[0].version = seen ? seen->version : ZK_ANY_VERSION;
    ops[1].data = data;
    return seen ? zk_commit(zk, ops, 2) : zk_run(zk, &ops[1], 1);
}
