#include "tests/chaos/damage.h"

#include <signal.h>
#include <sys/wait.h>

#define STARTING_MS 500

struct cut {
    const struct instance *from, *to;
    enum proxy_bar bar;
    int64_t until_ms;
};

void damage_open(struct damage *damage, struct arena *arena)
{
    *damage = (struct damage){arena, .cuts = g_array_new(false, false, sizeof(struct cut))};
}

void damage_close(struct damage *damage)
{
    g_array_unref(damage->cuts);
}

static G_NORETURN void daemon_blame(const struct damage *damage, const struct instance *instance)
{
    check_fail("%s ended by itself, with wait status %#x; see %s", arena_name(damage->arena, instance),
               instance->process.status, instance->log);
}

void damage_daemon(struct damage *damage, int daemon, enum condition condition, int duration_ms)
{
    struct instance *instance = damage->arena->daemons[daemon];
    if (condition == CONDITION_FROZEN) {
        instance_freeze(instance);
    } else if (condition == CONDITION_STOPPING) {
        process_signal(&instance->process, SIGTERM);
    } else if (instance->process.pid) {
        instance_kill(instance);
        bool may_have_stopped = damage->daemons[daemon].condition == CONDITION_STOPPING;
        if (instance->process.status != SIGKILL && !(may_have_stopped && instance->process.status == 0))
            daemon_blame(damage, instance);
    }
    damage->daemons[daemon].condition = condition;
    damage->daemons[daemon].until_ms = clock_ms() + duration_ms;
}

void damage_link(struct damage *damage, int from, int to, enum proxy_bar bar, int duration_ms)
{
    struct instance *const *daemons = damage->arena->daemons;
    struct cut cut = {daemons[from], to == DAEMONS ? NETWORK_ZOOKEEPER : daemons[to], bar,
                      clock_ms() + duration_ms};
    network_cut(damage->arena->network, cut.from, cut.to, bar);
    g_array_append_val(damage->cuts, cut);
}

void damage_zookeeper(struct damage *damage, int server, int duration_ms)
{
    ensemble_kill(damage->arena->cluster->ensemble, server);
    damage->zookeeper_until_ms = clock_ms() + duration_ms;
}

static bool daemon_repair(struct damage *damage, int daemon)
{
    struct instance *instance = damage->arena->daemons[daemon];
    enum condition condition = damage->daemons[daemon].condition;
    int64_t overdue_ms = clock_ms() - damage->daemons[daemon].until_ms;
    bool ended = process_wait(&instance->process, 0), stopping = condition == CONDITION_STOPPING;
    if (ended && condition != CONDITION_DEAD && !(stopping && instance->process.status == 0))
        daemon_blame(damage, instance);
    if (stopping && !ended && overdue_ms > PATIENCE_MS)
        check_fail("%s does not stop on SIGTERM", arena_name(damage->arena, instance));
    if (condition == CONDITION_UP || overdue_ms < 0 || (stopping && !ended))
        return condition == CONDITION_UP;
    arena_note(damage->arena, "%s %s", ended ? "restart" : "thaw", arena_name(damage->arena, instance));
    if (ended)
        instance_spawn(instance);
    else
        instance_thaw(instance);
    damage->daemons[daemon].condition = CONDITION_UP;
    damage->daemons[daemon].until_ms = clock_ms() + STARTING_MS;
    return true;
}

bool damage_repair(struct damage *damage)
{
    struct arena *arena = damage->arena;
    bool whole = true;
    for (int i = 0; i < DAEMONS; i++)
        whole &= daemon_repair(damage, i);
    for (unsigned i = damage->cuts->len; i--;) {
        const struct cut *cut = &g_array_index(damage->cuts, struct cut, i);
        if (clock_ms() < cut->until_ms)
            continue;
        arena_note(arena, "mend %s to %s", arena_name(arena, cut->from), arena_name(arena, cut->to));
        network_mend(arena->network, cut->from, cut->to, cut->bar);
        g_array_remove_index_fast(damage->cuts, i);
    }
    if (damage->zookeeper_until_ms && clock_ms() >= damage->zookeeper_until_ms) {
        arena_note(arena, "restart ZooKeeper");
        ensemble_spawn(arena->cluster->ensemble);
        check_forget_logs(arena->cluster->ensemble->folder);
        damage->zookeeper_until_ms = 0;
    }
    return whole && !damage->cuts->len && !damage->zookeeper_until_ms;
}
