#include "tests/support/znodes.h"

#include "common/registration/registration.h"
#include "common/zk/zk.h"
#include "tests/support/program.h"

struct zk *scene_znodes(struct scene *scene, const char *credentials)
{
    struct zk_options *options = scene_defer(scene, g_free, g_new(struct zk_options, 1));
    *options =
        (struct zk_options){scene->cluster->ensemble->hosts, scene->cluster->root, credentials, PATIENCE_MS};
    struct zk *zk = scene_defer(scene, (GDestroyNotify)zk_free, zk_start(options, NULL, NULL));
    return scene_defer(scene, (GDestroyNotify)zk_stop, zk);
}

/* NULL if there is no such node. */
static GStrv names_fetch(struct zk *zk, enum zk_kind kind, const char *path)
{
    struct zk_op op = zk_op(kind, "%s", path);
    WAIT_UNTIL(!zk_is_lost(zk_run(zk, &op, 1)));
    if (op.rc != ZOK && op.rc != ZNONODE)
        check_fail("cannot read %s: %s", path, zerror(op.rc));
    return op.names;
}

static void tree_add(struct zk *zk, const char *path, GPtrArray *paths)
{
    g_ptr_array_add(paths, (void *)path);
    g_auto(GStrv) names = names_fetch(zk, ZK_LIST, path);
    for (char **name = names; name && *name; name++)
        tree_add(zk, textf("%s/%s", path, *name), paths);
}

GPtrArray *znodes_below(struct zk *zk, const char *path)
{
    GPtrArray *paths = g_ptr_array_new();
    tree_add(zk, path, paths);
    return paths;
}

size_t znodes_count(struct zk *zk, const char *path)
{
    g_auto(GStrv) names = names_fetch(zk, ZK_LIST, path);
    REQUIRE(names);
    return g_strv_length(names);
}

bool znodes_exists(struct zk *zk, const char *path)
{
    g_auto(GStrv) names = names_fetch(zk, ZK_LIST, path);
    return names;
}

const char *znodes_acl(struct zk *zk, const char *path)
{
    g_auto(GStrv) schemes = names_fetch(zk, ZK_GET_ACL, path);
    g_autofree char *joined = schemes ? g_strjoinv(",", schemes) : NULL;
    return g_intern_string(joined);
}

void znodes_tamper(struct scene *scene, const char *command)
{
    struct ensemble *ensemble = scene->cluster->ensemble;
    ensemble_kill(ensemble, 0);
    program_run(scene, 0, "cd '%s/..' && %s", ensemble_data(ensemble, 0), command);
    ensemble_revive(ensemble);
}

void znodes_expire(struct scene *scene, const struct instance *agent)
{
    struct zk *zk = scene_znodes(scene, NULL);
    struct zk_op op = zk_op(ZK_DELETE, AGENTS_PATH "/%s", agent->id);
    WAIT_UNTIL(!zk_is_lost(zk_run(zk, &op, 1)));
    if (scene->directory->process.pid)
        instance_await_agent(scene->directory, agent, false);
}

void znodes_crash(struct scene *scene, struct instance *agent)
{
    instance_kill(agent);
    znodes_expire(scene, agent);
}
