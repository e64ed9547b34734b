/* Row 7: making new pins durable, in bulk and one by one. */
#include "tests/bench/harness/load.h"
#include "tests/bench/harness/machine.h"
#include "tests/bench/harness/report.h"
#include "tests/bench/harness/site.h"
#include "tests/bench/peers/znodes.h"
#include "tests/bench/rows/rows.h"

#define TABLE "new"
#define PIN_BYTES (SAMPLE_KEY_LEN + sizeof(uint32_t))
#define CHUNK_BYTES (512 * 1024)

enum { IMPORT, ZNODES, ASSIGN, BARE, WRITERS };

/* Writes to an empty TABLE or under `node`, and gives the keys per second. */
typedef double writer(const struct site *site, const struct scale *scale, const char *node);

static double import_rate(const struct site *site, const struct scale *scale, const char *node G_GNUC_UNUSED)
{
    double seconds = site_import(site, TABLE, 0, scale->few_pins);
    struct partdir_router *router = site_router(site);
    table_require_samples(router_table(router, TABLE), scale->few_pins);
    partdir_close(router);
    return (double)scale->few_pins / seconds;
}

static double assign_rate(const struct site *site, const struct scale *scale, const char *node G_GNUC_UNUSED)
{
    g_autoptr(GArray) script = script_new();
    for (size_t i = 0; i < scale->new_keys; i++) {
        struct sample_key key = sample_key(i);
        script_add_http(script, textf("POST /v1/tables/" TABLE "/keys/%s", key.text), "", key.text);
    }
    double seconds = load_once(site->directory->port, LOAD_CLIENTS, script);
    site_require_pins(site, TABLE, scale->new_keys);
    return (double)scale->new_keys / seconds;
}

static double znodes_rate(const struct site *site, const struct scale *scale, const char *node)
{
    return znodes_create_samples(site->zookeeper->hosts, node, scale->new_keys);
}

/* The floor: as many bytes as the imported pins take, with nothing to parse or index. */
static double bare_rate(const struct site *site, const struct scale *scale, const char *node)
{
    static const uint8_t chunk[CHUNK_BYTES];
    zhandle_t *session = session_open(site->zookeeper->hosts);
    double start = seconds_now();
    size_t total = scale->few_pins * PIN_BYTES;
    for (size_t done = 0; done < total; done += CHUNK_BYTES)
        znode_create(session, textf("%s-%zu", node, done), slice_of(chunk, MIN(CHUNK_BYTES, total - done)));
    double seconds = seconds_now() - start;
    zookeeper_close(session);
    return (double)scale->few_pins / seconds;
}

static void wide_table_report(const struct site *site, const struct scale *scale)
{
    struct series create = {textf("Create %s partitions", count_text(scale->partitions))};
    struct series list = {"... and list them"};
    struct rest *api = site->directory->api;
    for (unsigned i = 0; i < scale->repeats; i++) {
        site_settle(site);
        double start = seconds_now();
        rest_ok(api, "PUT /v1/tables/" TABLE " {'scheme':'hash','partitions':%u}", scale->partitions);
        series_add(&create, seconds_now() - start);

        REQUIRE(length_at(rest_ok(api, "GET /v1/tables/" TABLE "/partitions"), "partitions") ==
                scale->partitions);
        /* libcurl's own clock leaves out our parsing of the reply. */
        double seconds;
        REQUIRE(curl_easy_getinfo(api->curl, CURLINFO_TOTAL_TIME, &seconds) == CURLE_OK);
        series_add(&list, seconds);
        rest_ok(api, "DELETE /v1/tables/" TABLE);
    }
    report_ours(7, UNIT_SECONDS, &create);
    report_ours(7, UNIT_SECONDS, &list);
}

void measure_writes(const struct scale *scale)
{
    writer *const writers[WRITERS] = {
        [IMPORT] = import_rate, [ZNODES] = znodes_rate, [ASSIGN] = assign_rate, [BARE] = bare_rate};
    struct series rates[WRITERS] = {
        [IMPORT] = {textf("Import %s pins", count_text((double)scale->few_pins))},
        [ZNODES] = {"a ZooKeeper node per key"},
        [ASSIGN] = {textf("Assign keys from %d clients", LOAD_CLIENTS)},
        [BARE] = {"floor: the bytes alone"},
    };
    struct site site = site_start(SITE_AGENTS, NULL);
    for (unsigned turn = 0; turn < (scale->repeats + 1) * WRITERS; turn++) {
        site_create(&site, TABLE);
        site_settle(&site);
        double rate = writers[turn % WRITERS](&site, scale, textf("/turn-%u", turn));
        rest_ok(site.directory->api, "DELETE /v1/tables/" TABLE);
        /* The first round only lets Java compile ZooKeeper's code. */
        if (turn >= WRITERS)
            series_add(&rates[turn % WRITERS], rate);
    }
    report_ours(7, UNIT_PER_SECOND, &rates[IMPORT]);
    report_against(&rates[ZNODES], 30);
    report_against(&rates[BARE], NO_TARGET);
    report_ours(7, UNIT_PER_SECOND, &rates[ASSIGN]);
    report_against(&rates[ZNODES], 2);
    wide_table_report(&site, scale);
    site_stop(&site);
}
