/* The ephemeral nodes: the directories' and the agents'. */
#include "common/registration/registration.h"
#include "common/telemetry/log.h"
#include "directory/maplog/log.h"

static int presence_claim(struct maplog *log)
{
    AUTO_BUF data = {0};
    AUTO_ZK_OP node = zk_op(ZK_GET, DIRECTORIES_PATH "/%s", log->name);
    presence_put(&data, log->settings.address);
    int rc = zk_run(log->zk, &node, 1);
    if (rc == ZNONODE || (rc == ZOK && node.stat.ephemeralOwner != zk_status(log->zk).session))
        rc = zk_claim(log->zk, node.path, buf_slice(&data), rc == ZOK ? &node.stat : NULL);
    /* The old node may have expired just then. */
    return rc == ZNONODE ? zk_claim(log->zk, node.path, buf_slice(&data), NULL) : rc;
}

static bool peers_refresh(struct maplog *log, char **names, struct error *error)
{
    g_autoptr(GHashTable) peers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (char **name = names; *name; name++) {
        if (strcmp(*name, log->name) == 0)
            continue;
        AUTO_ZK_OP node = zk_op(ZK_GET, DIRECTORIES_PATH "/%s", *name);
        int rc = zk_run(log->zk, &node, 1);
        if (rc == ZNONODE)
            continue;
        if (!zk_ok(rc, node.path, error))
            return false;
        struct slice address = presence_read(bytes_slice(node.value));
        if (address.len)
            g_hash_table_insert(peers, g_strdup(*name), g_strndup((const char *)address.data, address.len));
    }
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&log->lock);
    g_hash_table_unref(log->peers);
    log->peers = g_steal_pointer(&peers);
    return true;
}

GHashTable *maplog_peers(struct maplog *log)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&log->lock);
    return g_hash_table_ref(log->peers);
}

bool presence_refresh(struct maplog *log, struct error *error)
{
    AUTO_ZK_OP list = zk_op(ZK_LIST, DIRECTORIES_PATH);
    list.watch = true;
    if (!zk_ok(presence_claim(log), list.path, error) || !zk_ok(zk_run(log->zk, &list, 1), list.path, error))
        return false;
    bool planner = g_strcmp0(list.names[0], log->name) == 0;
    if (planner && !log->planner)
        log_info("this directory does the planning");
    log->planner = planner;
    return peers_refresh(log, list.names, error);
}

/* A directory that refuses the map must not keep the planning from those that serve it. */
void presence_withdraw(struct maplog *log)
{
    struct zk_op delete = zk_op(ZK_DELETE, DIRECTORIES_PATH "/%s", log->name);
    zk_run(log->zk, &delete, 1);
}

static void registration_take(struct maplog *log, const struct zk_op *node)
{
    struct error error;
    uint64_t instance;
    const char *id = node->path + strlen(AGENTS_PATH "/");
    const struct agent *agent = registration_read(log->roster, bytes_slice(node->value), &instance, &error);
    if (agent && strcmp(agent->owner.id, id) == 0)
        g_hash_table_insert(log->registered, (void *)agent->owner.id, (void *)agent);
    else
        log_warn("ignoring the registration of %s: %s", id, agent ? "it names another id" : error.message);
}

bool agents_refresh(struct maplog *log, struct error *error)
{
    /* Each node that was read has a watch, so only those that fired, and new ones, need reading. */
    GHashTableIter changed;
    void *id;
    g_mutex_lock(&log->lock);
    for (g_hash_table_iter_init(&changed, log->changed_agents); g_hash_table_iter_next(&changed, &id, NULL);)
        g_hash_table_remove(log->registered, id);
    g_hash_table_remove_all(log->changed_agents);
    g_mutex_unlock(&log->lock);

    AUTO_ZK_OP list = zk_op(ZK_LIST, AGENTS_PATH);
    list.watch = true;
    if (!zk_ok(zk_run(log->zk, &list, 1), list.path, error))
        return false;
    g_autofree struct zk_op *gets = g_new(struct zk_op, g_strv_length(list.names) + 1);
    size_t count = 0;
    for (char **name = list.names; *name; name++) {
        if (!g_hash_table_contains(log->registered, *name)) {
            gets[count] = zk_op(ZK_GET, AGENTS_PATH "/%s", *name);
            gets[count++].watch = true;
        }
    }
    zk_run(log->zk, gets, count);
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        if (gets[i].rc == ZOK)
            registration_take(log, &gets[i]);
        else if (gets[i].rc != ZNONODE)
            ok = zk_ok(gets[i].rc, gets[i].path, error);
        zk_op_clear(&gets[i]);
    }
    return ok;
}
