/* Row 10: durable writes, to one copy and to three. */
#include "tests/bench/harness/depot.h"
#include "tests/bench/harness/machine.h"
#include "tests/bench/harness/report.h"
#include "tests/bench/peers/bare_rocks.h"
#include "tests/bench/peers/etcds.h"
#include "tests/bench/peers/valkeys.h"
#include "tests/bench/rows/ways.h"

/* A disk's speed drifts, so contenders change places often. */
#define TURNS_PER_REPEAT 2
#define TURN_SHARE 0.25

/* One that is not installed has an empty herd. */
struct store {
    struct series rate;
    struct herd herd;
    GArray *writes;
    struct series cpu_us; /* per write */
};

static void store_time(struct store *store, uint16_t port, const struct scale *scale)
{
    if (!store->writes)
        store->writes = rows_script(store->herd.dialect->write, 0, scale->written_rows);
    double seconds = scale->seconds * TURN_SHARE;
    struct load *load = load_open(port, LOAD_CLIENTS);
    load_run(load, store->writes, seconds / 10);
    double start = seconds_now(), used = herd_cpu_seconds(&store->herd);
    double rate = load_run(load, store->writes, seconds);
    used = herd_cpu_seconds(&store->herd) - used;
    series_add(&store->cpu_us, used * 1e6 / (rate * (seconds_now() - start)));
    series_add(&store->rate, rate);
    load_close(load);
}

static void store_fill(const struct store *store, size_t rows)
{
    const struct herd *herd = &store->herd;
    if (herd->count)
        rows_send(herd->ports[0], herd->dialect->write, herd->dialect->depth, 0, rows);
}

static void store_finish(struct store *store, size_t rows)
{
    const struct herd *herd = &store->herd;
    if (herd->count)
        rows_send(herd->ports[0], herd->dialect->read, herd->dialect->depth, 0, rows);
    g_clear_pointer(&store->writes, g_array_unref);
}

static void stores_report(const struct store *ours, const struct store *peer, const char *name, double target)
{
    report_ours(10, UNIT_PER_SECOND, &ours->rate);
    report_against(&peer->rate, target);
    report_note("Row 10, the servers' processor time for a write: partdir %.1f us%s.",
                series_median(&ours->cpu_us),
                peer->herd.count ? textf(", %s %.1f us", name, series_median(&peer->cpu_us)) : "");
}

static void one_copy_measure(const struct site *site, const struct scale *scale)
{
    size_t rows = scale->written_rows;
    struct peer server;
    struct store ours = {{textf("Durable writes from %d clients", LOAD_CLIENTS)}, depot_herd(site)};
    struct store valkey = {{"Valkey, appendfsync always"}, durable_valkey_start(&server)};
    struct bare_rocks *rocks = bare_rocks_open(rows);
    struct series floor = {textf("floor: RocksDB, %d a sync", BARE_ROCKS_SYNC_WRITES)};
    store_fill(&valkey, rows);

    site_settle(site);
    for (unsigned turn = 0; turn < scale->repeats * TURNS_PER_REPEAT; turn++) {
        series_add(&floor, bare_rocks_write(rocks, scale->seconds * TURN_SHARE));
        bare_rocks_settle(rocks);
        store_time(&ours, ours.herd.ports[0], scale);
        depot_settle(site);
        if (valkey.herd.count) {
            store_time(&valkey, server.ports[0], scale);
            durable_valkey_settle(&server);
        }
    }
    store_finish(&ours, rows);
    store_finish(&valkey, rows);
    bare_rocks_close(rocks);
    peer_free(&server);
    stores_report(&ours, &valkey, "Valkey", 1);
    report_against(&floor, NO_TARGET);
}

static void three_copies_measure(const struct site *site, const struct scale *scale)
{
    size_t rows = scale->written_rows;
    struct peer members[DEPOT_COPIES] = {0};
    struct store ours = {{"Durable writes, three copies"}, depot_herd(site)};
    struct store etcd = {{"etcd, three members"}, etcds_start(members, DEPOT_COPIES)};
    store_fill(&etcd, rows);

    site_settle(site);
    int64_t version = instance_version(site->directory);
    for (unsigned turn = 0; turn < scale->repeats * TURNS_PER_REPEAT; turn++) {
        herd_settle(&etcd.herd, site->cluster->folder);
        store_time(&ours, ours.herd.ports[0], scale);
        depot_settle(site);
        if (etcd.herd.count)
            store_time(&etcd, etcds_leader(&etcd.herd), scale);
    }
    /* Writes would have been cheaper while a follower was behind. */
    site_require_version(site, version);
    store_finish(&ours, rows);
    store_finish(&etcd, rows);
    for (size_t i = 0; i < DEPOT_COPIES; i++)
        peer_free(&members[i]);
    stores_report(&ours, &etcd, "etcd", 3);
}

void measure_stores(const struct scale *scale)
{
    struct site site = depot_start(scale->written_rows, 1, NULL);
    one_copy_measure(&site, scale);
    ways_report(&site, scale);
    site_stop(&site);

    site = depot_start(scale->written_rows, DEPOT_COPIES, NULL);
    three_copies_measure(&site, scale);
    site_stop(&site);
}
