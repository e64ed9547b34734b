/* Rows 3 and 8: how soon a new process answers from a large map, and how much memory it then holds. */
#include <unistd.h>

#include "tests/bench/harness/machine.h"
#include "tests/bench/harness/report.h"
#include "tests/bench/harness/site.h"
#include "tests/bench/peers/servers.h"
#include "tests/bench/peers/tables.h"
#include "tests/bench/rows/rows.h"

/* Starts are slow and vary little. */
#define REPEATS_MAX 3
#define LOG_POLL_US 1000
#define CACHE_FILE "map.cache"

enum { DIRECTORY, ROUTER, CACHED_ROUTER, VALKEY, STARTERS };

struct starter {
    double empty_bytes;
    struct series seconds, bytes_per_pin;
};

struct stage {
    struct site site;
    struct peer application, valkey;
    size_t pins;
    struct starter starters[STARTERS];
};

static double bytes_per_pin(const struct stage *stage, size_t starter, pid_t pid)
{
    cpu_settle(pid);
    return (resident_bytes(pid) - stage->starters[starter].empty_bytes) / (double)stage->pins;
}

/* With no pins, notes what the process holds anyway. */
static void start_record(struct stage *stage, size_t index, double start, pid_t pid)
{
    struct starter *starter = &stage->starters[index];
    if (stage->pins) {
        series_add(&starter->seconds, seconds_now() - start);
        series_add(&starter->bytes_per_pin, bytes_per_pin(stage, index, pid));
    } else {
        cpu_settle(pid);
        starter->empty_bytes = resident_bytes(pid);
    }
}

static void directory_start(struct stage *stage)
{
    size_t last = stage->pins - 1;
    g_autoptr(GArray) ready = script_new();
    if (stage->pins)
        script_add_http(ready, textf("GET " SITE_KEYS "%s", sample_key(last).text), NULL,
                        textf("\"partition\":%u,", sample_partition(last)));
    else
        script_add_http(ready, "GET /v1/health", NULL, "ok");
    double start = seconds_now();
    struct instance *directory = stage->site.directory = cluster_launch(stage->site.cluster, NULL, NULL);
    load_await(directory->port, ready, &directory->process);
    start_record(stage, DIRECTORY, start, directory->process.pid);
    site_require_pins(&stage->site, SITE_TABLE, stage->pins);
}

static void application_run(struct stage *stage, const char *cache_file)
{
    struct peer *application = &stage->application;
    size_t last = stage->pins - 1;
    g_autofree char *program = g_shell_quote(build_path("tests/bench/application"));
    peer_run(application, "%s %s " SITE_TABLE " %s %s", program, stage->site.directory->url,
             sample_key(last).text, cache_file);
    for (int64_t deadline_ms = clock_ms() + 2 * PATIENCE_MS;; g_usleep(LOG_POLL_US)) {
        g_autofree char *said = file_contents(application->log);
        if (g_str_equal(said,
                        stage->pins ? textf("partition %u\n", sample_partition(last)) : "no partition\n"))
            return;
        REQUIRE(!strchr(said, '\n') && clock_ms() < deadline_ms);
    }
}

static void router_start(struct stage *stage, size_t starter)
{
    double start = seconds_now();
    application_run(stage, starter == CACHED_ROUTER ? CACHE_FILE : "");
    start_record(stage, starter, start, stage->application.process.pid);
    peer_kill(&stage->application);
}

static void cache_write(struct stage *stage)
{
    const char *path = textf("%s/" CACHE_FILE, stage->application.folder);
    unlink(path);
    application_run(stage, CACHE_FILE);
    WAIT_UNTIL(access(path, F_OK) == 0);
    process_stop(&stage->application.process, PATIENCE_MS);
}

static void valkey_start(struct stage *stage)
{
    if (!stage->valkey.folder)
        return;
    g_autoptr(GArray) ready = script_new();
    script_add_resp(ready, (const char *[]){"DBSIZE", NULL}, textf(":%zu\r", stage->pins));
    peer_kill(&stage->valkey);
    double start = seconds_now();
    valkey_run(&stage->valkey, ready);
    start_record(stage, VALKEY, start, stage->valkey.process.pid);
}

static void starts_repeat(struct stage *stage, unsigned repeats)
{
    cache_write(stage);
    for (unsigned i = 0; i < repeats; i++) {
        site_settle(&stage->site);
        instance_stop(stage->site.directory);
        router_start(stage, CACHED_ROUTER);
        valkey_start(stage);
        directory_start(stage);
        router_start(stage, ROUTER);
    }
}

static void stage_grow(struct stage *stage, const struct scale *scale, size_t pins)
{
    const char *size = count_text((double)pins);
    const char *names[STARTERS][2] = {
        [DIRECTORY] = {textf("Start a directory on %s pins", size), "... in a directory"},
        [ROUTER] = {"... a router, from a directory", textf("Memory per pin of %s, router", size)},
        [CACHED_ROUTER] = {"... a router, from its cache file"},
        [VALKEY] = {"Valkey loading its dump", "Valkey"},
    };
    struct starter *starters = stage->starters;
    for (size_t i = 0; i < STARTERS; i++)
        starters[i] = (struct starter){starters[i].empty_bytes, {names[i][0]}, {names[i][1]}};

    size_t held = stage->pins;
    stage->pins = pins;
    struct series imported = {"... in the importing directory"}, written = {"Valkey, as written"};
    site_import(&stage->site, SITE_TABLE, held, pins);
    series_add(&imported, bytes_per_pin(stage, DIRECTORY, stage->site.directory->process.pid));
    if (stage->valkey.folder) {
        valkey_save_samples(&stage->valkey, held, pins);
        series_add(&written, bytes_per_pin(stage, VALKEY, stage->valkey.process.pid));
    }
    starts_repeat(stage, MIN(scale->repeats, REPEATS_MAX));

    struct series bare = {"floor: bare table"};
    series_add(&bare, (double)bare_table_bytes(pins) / (double)pins);
    report_ours(3, UNIT_BYTES, &starters[ROUTER].bytes_per_pin);
    report_against(&starters[VALKEY].bytes_per_pin, 2);
    report_against(&bare, NO_TARGET);
    report_ours(3, UNIT_BYTES, &starters[DIRECTORY].bytes_per_pin);
    report_against(&starters[VALKEY].bytes_per_pin, 2);
    report_ours(3, UNIT_BYTES, &imported);
    report_against(&written, NO_TARGET);
}

static void export_report(const struct stage *stage)
{
    struct series seconds = {textf("Export %s pins", count_text((double)stage->pins))};
    struct rest *api = stage->site.directory->api;
    double start = seconds_now();
    REQUIRE(rest_try(api, "GET /v1/tables/" SITE_TABLE "/export") == 200);
    series_add(&seconds, seconds_now() - start);
    size_t lines = 0;
    for (size_t i = 0; i < api->body.len; i++)
        lines += api->body.data[i] == '\n';
    REQUIRE(lines == stage->pins + 1);
    report_ours(8, UNIT_SECONDS, &seconds);
}

void measure_starts(const struct scale *scale)
{
    struct stage stage = {.site = site_start(SITE_AGENTS, NULL)};
    REQUIRE(peer_prepare(&stage.application, build_path("tests/bench/application")));
    peer_prepare(&stage.valkey, "valkey-server");
    starts_repeat(&stage, 1);
    stage_grow(&stage, scale, scale->few_pins);
    stage_grow(&stage, scale, scale->many_pins);

    for (size_t i = 0; i < VALKEY; i++) {
        report_ours(8, UNIT_SECONDS, &stage.starters[i].seconds);
        report_against(&stage.starters[VALKEY].seconds, 2);
    }
    peer_free(&stage.application);
    peer_free(&stage.valkey);
    export_report(&stage);
    site_stop(&stage.site);
}
