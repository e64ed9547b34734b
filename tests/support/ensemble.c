#include "tests/support/ensemble.h"

#include <signal.h>

static void server_launch(struct ensemble *ensemble, size_t index)
{
    bool quick = ensemble->settings == ENSEMBLE_QUICK;
    struct zookeeper_config config = {.folder = textf("%s/%zu", ensemble->folder, index),
                                      .members = ensemble->ports,
                                      .member_count = ensemble->count,
                                      .index = index,
                                      .tick_ms = quick ? ENSEMBLE_QUICK_TICK_MS : 0,
                                      .no_sync = quick};
    struct error error;
    g_auto(GStrv) argv = zookeeper_prepare(&config, &error);
    const char *log = textf("%s/zookeeper-%zu.log", ensemble->folder, index);
    if (!argv || !process_start(&ensemble->servers[index], argv, NULL, log, &error))
        check_fail("%s", error.message);
    check_note_log(log);
}

void ensemble_spawn(struct ensemble *ensemble)
{
    for (size_t i = 0; i < ensemble->count; i++)
        if (!ensemble->servers[i].pid)
            server_launch(ensemble, i);
}

void ensemble_revive(struct ensemble *ensemble)
{
    ensemble_spawn(ensemble);
    for (size_t i = 0; i < ensemble->count; i++)
        WAIT_WITHIN(2 * PATIENCE_MS, zookeeper_ready(ensemble->ports[i].client));
    /* From here on its log would only bury those of the daemons. */
    check_forget_logs(ensemble->folder);
}

struct ensemble *ensemble_start(size_t count, enum ensemble_settings settings)
{
    REQUIRE(count >= 1 && count <= ENSEMBLE_MAX);
    uint16_t ports[ENSEMBLE_MAX][3];
    struct error error;
    if (!ports_pick((uint16_t *)ports, 3 * count, &error))
        check_fail("%s", error.message);

    struct ensemble *ensemble = g_new(struct ensemble, 1);
    *ensemble =
        (struct ensemble){.hosts = "", .folder = scratch_make(), .settings = settings, .count = count};
    for (size_t i = 0; i < count; i++) {
        ensemble->ports[i] = (struct zookeeper_ports){ports[i][0], ports[i][1], ports[i][2]};
        ensemble->hosts = textf("%s%s127.0.0.1:%u", ensemble->hosts, i ? "," : "", ports[i][0]);
    }
    ensemble_revive(ensemble);
    return ensemble;
}

void ensemble_kill(struct ensemble *ensemble, size_t index)
{
    process_signal(&ensemble->servers[index], SIGKILL);
    REQUIRE(process_wait(&ensemble->servers[index], PATIENCE_MS));
}

void ensemble_free(struct ensemble *ensemble)
{
    for (size_t i = 0; i < ensemble->count; i++)
        ensemble_kill(ensemble, i);
    scratch_remove(ensemble->folder);
    g_free(ensemble);
}

size_t ensemble_leader(const struct ensemble *ensemble)
{
    int64_t deadline_ms = clock_ms() + PATIENCE_MS;
    for (size_t i = 0;; i = (i + 1) % ensemble->count) {
        AUTO_BUF report = {0};
        if (ensemble->servers[i].pid && zookeeper_ask(ensemble->ports[i].client, "srvr", &report) &&
            strstr(buf_text(&report), "Mode: leader"))
            return i;
        check_pause(deadline_ms, "a ZooKeeper leader");
    }
}

const char *ensemble_data(const struct ensemble *ensemble, size_t index)
{
    return textf("%s/%zu/data/version-2", ensemble->folder, index);
}

int64_t ensemble_figure(const struct ensemble *ensemble, const char *name)
{
    AUTO_BUF report = {0};
    WAIT_UNTIL((report.len = 0, zookeeper_ask(ensemble->ports[0].client, "mntr", &report)));
    const char *line = strstr(buf_text(&report), textf("\n%s\t", name));
    if (!line)
        check_fail("ZooKeeper does not report %s", name);
    return g_ascii_strtoll(strchr(line, '\t'), NULL, 10);
}
