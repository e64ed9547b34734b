#include "common/zk/call.h"

#define OP_OVERHEAD (2 * ZK_PATH_MAX + 128)

struct zk_op zk_op(enum zk_kind kind, const char *path_format, ...)
{
    struct zk_op op = {.kind = kind, .version = ZK_ANY_VERSION};
    va_list args;
    va_start(args, path_format);
    g_vsnprintf(op.path, sizeof op.path, path_format, args);
    va_end(args);
    return op;
}

void zk_op_clear(struct zk_op *op)
{
    g_clear_pointer(&op->value, g_bytes_unref);
    g_clear_pointer(&op->names, g_strfreev);
}

bool zk_ok(int rc, const char *what, struct error *error)
{
    if (rc == ZNOAUTH)
        return error_set(
            error, ERR_FORBIDDEN,
            "ZooKeeper denies access to %s: --zookeeper-auth-file must hold the cluster's credentials", what);
    if (zk_is_lost(rc))
        return error_set(error, ERR_UNAVAILABLE, "ZooKeeper cannot be reached");
    return rc == ZOK || error_set(error, rc == ZNONODE ? ERR_NOT_FOUND : ERR_INTERNAL, "ZooKeeper: %s: %s",
                                  what, zerror(rc));
}

static void call_finish(struct zk_call *call)
{
    for (size_t i = 0; i < call->count && call->rc == ZOK; i++)
        call->rc = call->ops[i].rc;
    if (call->link)
        g_queue_remove(&call->link->sent, call);
    g_free(call->results);
    sem_post(&call->done);
}

static void call_step(struct zk_call *call)
{
    if (!--call->unanswered)
        call_finish(call);
}

static void on_void(int rc, const void *context)
{
    struct zk_op *op = (struct zk_op *)context;
    op->rc = rc;
    call_step(op->call);
}

static void on_stat(int rc, const struct Stat *stat, const void *op)
{
    (void)stat;
    on_void(rc, op);
}

static void on_string(int rc, const char *path, const void *op)
{
    (void)path;
    on_void(rc, op);
}

static void on_data(int rc, const char *value, int len, const struct Stat *stat, const void *context)
{
    struct zk_op *op = (struct zk_op *)context;
    if (rc == ZOK) {
        op->value = g_bytes_new(value, (size_t)MAX(len, 0));
        op->stat = *stat;
    }
    on_void(rc, op);
}

static int name_compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void on_names(int rc, const struct String_vector *names, const void *context)
{
    struct zk_op *op = (struct zk_op *)context;
    if (rc == ZOK) {
        op->names = g_new0(char *, names->count + 1);
        for (int i = 0; i < names->count; i++)
            op->names[i] = g_strdup(names->data[i]);
        qsort(op->names, (size_t)names->count, sizeof *op->names, name_compare);
    }
    on_void(rc, op);
}

static void on_acl(int rc, struct ACL_vector *acl, struct Stat *stat, const void *context)
{
    (void)stat;
    struct zk_op *op = (struct zk_op *)context;
    if (rc == ZOK) {
        op->names = g_new0(char *, acl->count + 1);
        for (int i = 0; i < acl->count; i++)
            op->names[i] = g_strdup(acl->data[i].id.scheme);
    }
    on_void(rc, op);
}

static void on_multi(int rc, const void *context)
{
    struct zk_call *call = (struct zk_call *)context;
    for (size_t i = 0; i < call->count; i++)
        call->ops[i].rc = zk_is_lost(rc) ? rc : call->results[i].err;
    call->rc = rc;
    call_finish(call);
}

static char *full_path(const struct zk_link *link, const struct zk_op *op)
{
    return g_strconcat(op->absolute ? "" : link->root, op->path, NULL);
}

static const char *op_data(const struct zk_op *op)
{
    return op->data.len ? (const char *)op->data.data : "";
}

static int send_one(struct zk_link *link, struct zk_op *op)
{
    g_autofree char *path = full_path(link, op);
    if (op->data.len > ZK_REQUEST_MAX)
        return ZBADARGUMENTS;
    switch (op->kind) {
    case ZK_GET:
        return zoo_aget(link->handle, path, op->watch, on_data, op);
    case ZK_LIST:
        return zoo_aget_children(link->handle, path, op->watch, on_names, op);
    case ZK_CREATE:
    case ZK_EPHEMERAL:
        return zoo_acreate(link->handle, path, op_data(op), (int)op->data.len, link->acl,
                           op->kind == ZK_EPHEMERAL ? ZOO_EPHEMERAL : 0, on_string, op);
    case ZK_SET:
        return zoo_aset(link->handle, path, op_data(op), (int)op->data.len, op->version, on_stat, op);
    case ZK_DELETE:
        return zoo_adelete(link->handle, path, op->version, on_void, op);
    case ZK_GET_ACL:
        return zoo_aget_acl(link->handle, path, on_acl, op);
    case ZK_SET_ACL:
        return zoo_aset_acl(link->handle, path, op->version, link->acl, on_void, op);
    default:
        return ZBADARGUMENTS;
    }
}

static int send_multi(struct zk_link *link, struct zk_call *call)
{
    g_autofree zoo_op_t *ops = g_new0(zoo_op_t, call->count);
    g_auto(GStrv) paths = g_new0(char *, call->count + 1);
    size_t size = 0;
    for (size_t i = 0; i < call->count; i++) {
        const struct zk_op *op = &call->ops[i];
        paths[i] = full_path(link, op);
        size += op->data.len + OP_OVERHEAD;
        /* The client frees a bad pointer when it rejects a path in a multi. */
        if (size > ZK_REQUEST_MAX || g_str_has_suffix(paths[i], "/") || strstr(paths[i], "//"))
            return ZBADARGUMENTS;
        if (op->kind == ZK_CREATE || op->kind == ZK_EPHEMERAL)
            zoo_create_op_init(&ops[i], paths[i], op_data(op), (int)op->data.len, link->acl,
                               op->kind == ZK_EPHEMERAL ? ZOO_EPHEMERAL : 0, NULL, 0);
        else if (op->kind == ZK_SET)
            zoo_set_op_init(&ops[i], paths[i], op_data(op), (int)op->data.len, op->version, NULL);
        else if (op->kind == ZK_DELETE)
            zoo_delete_op_init(&ops[i], paths[i], op->version);
        else
            zoo_check_op_init(&ops[i], paths[i], op->version);
    }
    call->results = g_new0(zoo_op_result_t, call->count);
    return zoo_amulti(link->handle, (int)call->count, ops, call->results, on_multi, call);
}

void zk_link_send(struct zk_link *link, struct zk_call *call, bool connected)
{
    connected = connected && zoo_state(link->handle) == ZOO_CONNECTED_STATE;
    for (size_t i = 0; i < call->count; i++) {
        zk_op_clear(&call->ops[i]);
        call->ops[i].call = call;
        call->ops[i].rc = connected ? ZCONNECTIONLOSS : ZK_NOT_SENT;
    }
    if (!connected || !call->count) {
        call_finish(call);
        return;
    }
    call->link = link;
    g_queue_push_tail(&link->sent, call);
    if (call->atomic) {
        int rc = send_multi(link, call);
        if (rc != ZOK) {
            call->rc = rc;
            call_finish(call);
        }
        return;
    }
    /* One extra, so that the caller is not released while its ops are still being read here. */
    call->unanswered = call->count + 1;
    for (size_t i = 0; i < call->count; i++) {
        int rc = send_one(link, &call->ops[i]);
        if (rc != ZOK)
            on_void(rc, &call->ops[i]);
    }
    call_step(call);
}

void zk_link_abandon(struct zk_link *link)
{
    while (link->sent.head)
        call_finish(link->sent.head->data);
}
