/* Row 11: how long writes stop when their leader fails, and what watching for that costs. */
#include <signal.h>

#include "tests/bench/harness/callers.h"
#include "tests/bench/harness/depot.h"
#include "tests/bench/harness/machine.h"
#include "tests/bench/harness/report.h"
#include "tests/bench/peers/valkeys.h"
#include "tests/bench/rows/rows.h"

#define FEW_PARTITIONS 10
#define ROWS 200
/* Several, since a leader's partitions need not all fail over at once. */
#define PROBES 8
/* Of scale->seconds: the least quiet time before a fault. */
#define QUIET_SHARE 0.5

enum fault { KILLED, FROZEN, FAULTS };

struct victim {
    size_t index;
    size_t rows[PROBES]; /* that it leads */
};

/* What one kind of table scored. */
struct scores {
    unsigned partitions;
    struct series direct[FAULTS], library[FAULTS], idle;
};

/* Writes every row on the way. */
static struct victim victim_choose(const struct herd *herd)
{
    struct victim victim = {herd_write(herd, 0)};
    size_t found = 0;
    for (size_t row = 0; row < ROWS; row++)
        if (herd_write(herd, row) == victim.index && found < PROBES)
            victim.rows[found++] = row;
    REQUIRE(found == PROBES);
    return victim;
}

/* Of random length, so that faults fall anywhere between two heartbeats. Gives a server's share of a core. */
static double quiet_pass(const struct herd *herd, const struct scale *scale)
{
    double start = seconds_now(), used = herd_cpu_seconds(herd);
    g_usleep((gulong)((scale->seconds * QUIET_SHARE + g_random_double()) * G_USEC_PER_SEC));
    return (herd_cpu_seconds(herd) - used) / (seconds_now() - start) / (double)herd->count;
}

static struct process *victim_strike(struct herd *herd, const struct victim *victim, enum fault fault)
{
    struct process *process = herd_remove(herd, victim->index);
    process_signal(process, fault == KILLED ? SIGKILL : SIGSTOP);
    return process;
}

static void writes_await(const struct herd *survivors, const struct victim *victim)
{
    for (size_t i = 0; i < PROBES; i++)
        herd_write(survivors, victim->rows[i]);
}

static void valkey_trial(struct series *seconds, enum fault fault, const struct scale *scale)
{
    struct peer nodes[PAIRED_NODES];
    struct herd herd = paired_valkeys_start(nodes);
    if (!herd.count)
        return;
    struct victim victim = victim_choose(&herd);
    quiet_pass(&herd, scale);
    double start = seconds_now();
    victim_strike(&herd, &victim, fault);
    writes_await(&herd, &victim);
    series_add(seconds, seconds_now() - start);
    for (size_t i = 0; i < PAIRED_NODES; i++)
        peer_free(&nodes[i]);
}

static void our_trial(struct scores *scores, enum fault fault, const struct site *host,
                      const struct scale *scale)
{
    struct site site = depot_spread(scores->partitions, host);
    struct partdir_router *router = site_router(&site);
    struct herd herd = depot_herd(&site);
    struct victim victim = victim_choose(&herd);
    depot_settle(&site);
    site_settle(&site);
    int64_t version = instance_version(site.directory);
    series_add(&scores->idle, quiet_pass(&herd, scale));
    site_require_version(&site, version);

    double start = seconds_now();
    victim_strike(&herd, &victim, fault);
    struct lone_write *call = lone_write_start(router_table(router, SITE_TABLE), victim.rows[0]);
    writes_await(&herd, &victim);
    series_add(&scores->direct[fault], seconds_now() - start);
    series_add(&scores->library[fault], lone_write_finish(call) - start);

    instance_kill(site_agent(&site, victim.index));
    rows_send(site.directory->port, http_rows.read, http_rows.depth, 0, ROWS);
    partdir_close(router);
    site_stop(&site);
}

void measure_failovers(const struct scale *scale)
{
    const char *library = "... through libpartdir", *peer = "Valkey Cluster, 1 s timeout";
    const char *wide = textf("%s partitions", count_text(scale->copied_partitions));
    struct scores few = {FEW_PARTITIONS,
                         {{"Leader killed, until writes resume"}, {"Leader frozen, until writes resume"}},
                         {{library}, {library}},
                         {G_STRINGIFY(FEW_PARTITIONS) " partitions"}};
    struct scores many = {scale->copied_partitions,
                          {{textf("... with %s", wide)}, {textf("... with %s", wide)}},
                          .idle = {textf("An idle agent's core, %s", wide)}};
    struct series valkey[FAULTS] = {{peer}, {peer}};
    /* Only for its ZooKeeper, which is then warm. */
    struct site host = site_launch(0, NULL, false);
    for (unsigned turn = 0; turn < scale->repeats * FAULTS; turn++) {
        enum fault fault = turn % FAULTS;
        our_trial(&few, fault, &host, scale);
        our_trial(&many, fault, &host, scale);
        valkey_trial(&valkey[fault], fault, scale);
    }
    site_stop(&host);

    for (enum fault fault = 0; fault < FAULTS; fault++) {
        report_ours(11, UNIT_SECONDS, &few.direct[fault]);
        report_against(&valkey[fault], fault == KILLED ? 2 : 1);
        report_ours(11, UNIT_SECONDS, &few.library[fault]);
        report_ours(11, UNIT_SECONDS, &many.direct[fault]);
        few.direct[fault].name = few.idle.name;
        report_against(&few.direct[fault], SAME_TIME);
    }
    report_ours(11, UNIT_SHARE, &many.idle);
    report_against(&few.idle, NO_TARGET);
}
