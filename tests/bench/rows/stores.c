/* Row 10: durable writes to one copy. */
#include "tests/bench/harness/depot.h"
#include "tests/bench/harness/machine.h"
#include "tests/bench/harness/report.h"
#include "tests/bench/peers/bare_rocks.h"
#include "tests/bench/peers/valkeys.h"
#include "tests/bench/rows/ways.h"

/* A disk's speed drifts, so contenders change places often. */
#define TURNS_PER_REPEAT 2
#define TURN_SHARE 0.25

enum { OURS, VALKEY, STORES };

struct store {
    struct series rate;
    const struct dialect *dialect;
    uint16_t port;
    pid_t pid;
    GArray *writes;
    struct series cpu_us; /* per write */
};

static void store_time(struct store *store, double seconds)
{
    struct load *load = load_open(store->port, LOAD_CLIENTS);
    load_run(load, store->writes, seconds / 10);
    double start = seconds_now(), used = cpu_seconds(store->pid);
    double rate = load_run(load, store->writes, seconds);
    series_add(&store->cpu_us, (cpu_seconds(store->pid) - used) * 1e6 / (rate * (seconds_now() - start)));
    series_add(&store->rate, rate);
    load_close(load);
}

static void stores_report(const struct store *stores, const struct series *floor)
{
    report_ours(10, UNIT_PER_SECOND, &stores[OURS].rate);
    report_against(&stores[VALKEY].rate, 1);
    report_against(floor, NO_TARGET);
    const struct series *theirs = &stores[VALKEY].cpu_us;
    report_note("Row 10, the server's processor time for a write: partdir %.1f us%s.",
                series_median(&stores[OURS].cpu_us),
                theirs->count ? textf(", Valkey %.1f us", series_median(theirs)) : "");
}

void measure_stores(const struct scale *scale)
{
    size_t rows = scale->written_rows;
    struct site site = depot_start(rows, NULL);
    const struct instance *owner = site_agent(&site, 0);
    struct peer valkey;
    size_t contenders = durable_valkey_start(&valkey) ? STORES : VALKEY;
    struct bare_rocks *rocks = bare_rocks_open(rows);
    struct series floor = {textf("floor: RocksDB, %d a sync", BARE_ROCKS_SYNC_WRITES)};
    struct store stores[STORES] = {
        [OURS] = {{textf("Durable writes from %d clients", LOAD_CLIENTS)},
                  &http_rows,
                  owner->port,
                  owner->process.pid},
        [VALKEY] = {{"Valkey, appendfsync always"}, &valkey_rows, valkey.ports[0], valkey.process.pid},
    };
    if (contenders > VALKEY)
        rows_send(valkey.ports[0], valkey_rows.write, valkey_rows.depth, 0, rows);
    for (size_t i = 0; i < contenders; i++)
        stores[i].writes = rows_script(stores[i].dialect->write, 0, rows);

    site_settle(&site);
    double seconds = scale->seconds * TURN_SHARE;
    for (unsigned turn = 0; turn < scale->repeats * TURNS_PER_REPEAT; turn++) {
        series_add(&floor, bare_rocks_write(rocks, seconds));
        bare_rocks_settle(rocks);
        store_time(&stores[OURS], seconds);
        depot_settle(&site);
        if (contenders > VALKEY) {
            store_time(&stores[VALKEY], seconds);
            durable_valkey_settle(&valkey);
        }
    }
    for (const struct store *store = stores; store < stores + contenders; store++) {
        rows_send(store->port, store->dialect->read, store->dialect->depth, 0, rows);
        g_array_unref(store->writes);
    }
    bare_rocks_close(rocks);
    peer_free(&valkey);
    stores_report(stores, &floor);
    ways_report(&site, scale);
    site_stop(&site);
}
