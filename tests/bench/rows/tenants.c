/* Row 13: moving a tenant between two PostgreSQL servers, while it and its neighbours are written to. */
#include "tests/bench/harness/machine.h"
#include "tests/bench/harness/report.h"
#include "tests/bench/harness/site.h"
#include "tests/bench/rows/rows.h"
#include "tests/support/shop.h"

#define TURNS_MAX 3
#define ITEMS_PER_ORDER 3
#define SMALL_WRITES 2000
#define PAUSE_TARGET_SECONDS 0.05
#define PURGE_PATIENCE_MS 300000

/* Tenant 1 moves. Tenants 2 and 3 stay, one on each server. */
enum { MOVER = 1, TENANTS = 3 };
static const char *const tables[] = {"customers", "orders", "items"};

struct stage {
    struct scene *scene;
    size_t rows;
    size_t owner;
    struct clerk *clerks[TENANTS];
    struct series move, pipe, verify, purge, pause, pause_in_pipe, neighbour, neighbour_in_pipe;
};

static void server_prepare(struct scene *scene, size_t index)
{
    struct postgres *server = shop_open(index);
    postgres_run(server,
                 "CREATE TABLE items (id bigint PRIMARY KEY, tenant bigint NOT NULL, \"order\" bigint "
                 "NOT NULL REFERENCES orders, price numeric, note text); CREATE INDEX ON items "
                 "(tenant); CREATE INDEX ON items (\"order\"); CREATE SCHEMA bare");
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        postgres_run(server, "CREATE TABLE bare.%s (LIKE %s INCLUDING ALL)", tables[i], tables[i]);
    postgres_run(server, "ALTER SYSTEM SET log_line_prefix = '%%n '");
    REQUIRE(g_str_equal(postgres_run(server, "SELECT pg_reload_conf(); SHOW fsync"), "on"));
    shop_fill(server, MOVER + 1 + (int)index, MOVER + 1 + (int)index, 1000);
    scene_add(scene, shop_flags(server));
}

static void tenant_fill(size_t rows)
{
    struct postgres *server = shop_server(0);
    /* Checking a million references would take longer than a move. */
    postgres_run(server, "SET session_replication_role = replica");
    shop_fill(server, MOVER, MOVER, (int)(rows / (ITEMS_PER_ORDER + 1)));
    postgres_run(server,
                 "INSERT INTO items SELECT id * %d + n, tenant, id, n * 9.95, md5(note || n) FROM orders,"
                 " generate_series(1, %d) n WHERE tenant = %d ORDER BY 1; RESET session_replication_role",
                 ITEMS_PER_ORDER, ITEMS_PER_ORDER, MOVER);
}

static void clerks_start(struct stage *stage)
{
    for (size_t i = 0; i < 2; i++) {
        postgres_run(shop_server(i),
                     "SET session_replication_role = replica; DELETE FROM orders WHERE number "
                     "IS NOT NULL; UPDATE customers SET written = 0; RESET "
                     "session_replication_role; TRUNCATE bare.customers, bare.orders, bare.items");
        postgres_run(shop_server(i), "VACUUM ANALYZE customers, orders, items");
        postgres_run(shop_server(i), "CHECKPOINT");
    }
    for (int i = 0; i < TENANTS; i++)
        stage->clerks[i] = clerk_start(stage->scene, MOVER + i);
}

static void clerks_verify(struct stage *stage, struct series *tenant, struct series *neighbours)
{
    /* All stop first, so that checking one does not slow the others. */
    for (size_t i = 0; i < TENANTS; i++)
        clerk_finish(stage->clerks[i]);
    int64_t slowest_us = 0;
    for (size_t i = 0; i < TENANTS; i++) {
        struct clerk *clerk = stage->clerks[i];
        clerk_verify(stage->scene, clerk);
        REQUIRE(!clerk->errors && !clerk->doubtful && (clerk->tenant == MOVER || !clerk->refused));
        if (clerk->tenant != MOVER)
            slowest_us = MAX(slowest_us, clerk->longest_us);
    }
    series_add(tenant, (double)stage->clerks[0]->longest_us / G_USEC_PER_SEC);
    series_add(neighbours, (double)slowest_us / G_USEC_PER_SEC);
}

static void rows_require(const struct stage *stage, size_t server, const char *schema)
{
    REQUIRE(postgres_number(shop_server(server),
                            "SELECT (SELECT count(*) FROM %s.orders WHERE tenant = %d AND number IS NULL) +"
                            " (SELECT count(*) FROM %s.items WHERE tenant = %d)",
                            schema, MOVER, schema, MOVER) == (int64_t)stage->rows);
}

static void pipe_time(struct stage *stage)
{
    clerks_start(stage);
    double start = seconds_now();
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        const char *line = textf(
            "psql -Xq %s -c 'COPY (SELECT * FROM %s WHERE tenant = %d) TO STDOUT (FORMAT binary)' | "
            "psql -Xq %s -c 'COPY bare.%s FROM STDIN (FORMAT binary)'",
            shop_server(stage->owner)->url, tables[i], MOVER, shop_server(!stage->owner)->url, tables[i]);
        int status;
        REQUIRE(g_spawn_sync(NULL, (char *[]){"sh", "-c", (char *)line, NULL}, NULL, G_SPAWN_SEARCH_PATH,
                             NULL, NULL, NULL, NULL, &status, NULL) &&
                status == 0);
    }
    series_add(&stage->pipe, seconds_now() - start);
    clerks_verify(stage, &stage->pause_in_pipe, &stage->neighbour_in_pipe);
    rows_require(stage, !stage->owner, "bare");
}

/* The checksum begins with the move's second snapshot, which the source's server logs. */
static double checksum_start(const struct postgres *source)
{
    g_autofree char *log = NULL;
    REQUIRE(g_file_get_contents(textf("%s/postgres.log", source->folder), &log, NULL, NULL));
    char *last = g_strrstr(log, "exported logical decoding snapshot");
    REQUIRE(last);
    return g_ascii_strtod(g_strrstr_len(log, last - log, "\n") + 1, NULL);
}

static void move_time(struct stage *stage)
{
    struct rest *api = stage->scene->api;
    struct postgres *source = shop_server(stage->owner);
    stage->owner = !stage->owner;
    clerks_start(stage);
    double start = seconds_now();
    long status = rest_try(api, "PUT /v1/tables/t/keys/%d {'agent':'a%zu'}", MOVER, stage->owner + 1);
    if (status == 202) {
        const char *operation =
            textf("/v1/operations/%lld", json_integer_value(value_at(api->json, "operation")));
        REQUIRE(g_str_equal(end_of(api, operation), "done"));
    } else if (status != 200) {
        check_fail("the move failed: %s", buf_text(&api->body));
    }
    double switched = seconds_now(), wall = (double)g_get_real_time() / G_USEC_PER_SEC;
    series_add(&stage->move, switched - start);
    WAIT_WITHIN(PURGE_PATIENCE_MS, !postgres_leftovers(source));
    series_add(&stage->purge, seconds_now() - switched);
    series_add(&stage->verify, wall - checksum_start(source));
    clerks_verify(stage, &stage->pause, &stage->neighbour);
    rows_require(stage, stage->owner, "public");
}

/* With no wait for the disk, which would hide the difference. */
static void fence_report(const struct scale *scale)
{
    struct series costs[] = {{"One-row transaction, fenced"}, {"with no fence"}};
    g_autoptr(PGconn) connection = postgres_connect(shop_server(0));
    REQUIRE(!*postgres_try(connection, "SET synchronous_commit = off"));
    int id = TENANTS;
    for (unsigned turn = 0; turn < G_N_ELEMENTS(costs) * scale->repeats; turn++) {
        double start = seconds_now();
        for (unsigned i = 0; i < SMALL_WRITES; i++)
            REQUIRE(!*postgres_try(connection, "INSERT INTO %s.customers VALUES (%d, %d)",
                                   turn % 2 ? "bare" : "public", ++id, MOVER + 1));
        series_add(&costs[turn % 2], (seconds_now() - start) / SMALL_WRITES);
    }
    report_ours(13, UNIT_SECONDS, &costs[0]);
    report_against(&costs[1], NO_TARGET);
}

static void moves_report(const struct stage *stage)
{
    struct series longest = {stage->pause.name}, target = {"the target"};
    series_add(&longest, stage->pause.samples[stage->pause.count - 1]);
    series_add(&target, PAUSE_TARGET_SECONDS);
    report_ours(13, UNIT_SECONDS, &stage->move);
    report_against(&stage->pipe, 0.67);
    report_ours(13, UNIT_SECONDS, &stage->verify);
    report_ours(13, UNIT_SECONDS, &stage->purge);
    report_ours(13, UNIT_SECONDS, &longest);
    report_against(&target, 1);
    report_ours(13, UNIT_SECONDS,
                &(struct series){"... the median move's", 1, {series_median(&stage->pause)}});
    report_against(&stage->pause_in_pipe, NO_TARGET);
    report_ours(13, UNIT_SECONDS, &stage->neighbour);
    report_against(&stage->neighbour_in_pipe, NO_TARGET);
}

void measure_tenants(const struct scale *scale)
{
    struct site site = site_launch(0, NULL, false);
    struct scene *scene = g_new(struct scene, 1);
    *scene = (struct scene){site.cluster, site.directory, site.directory->api};
    struct stage stage = {scene,
                          scale->moved_rows,
                          .move = {textf("Move a tenant of %s rows", count_text((double)scale->moved_rows))},
                          .pipe = {"a bare COPY pipe"},
                          .verify = {"... of which verifying"},
                          .purge = {"... then purging"},
                          .pause = {"... its longest write pause"},
                          .pause_in_pipe = {"during the pipe"},
                          .neighbour = {"... a neighbour's slowest write"},
                          .neighbour_in_pipe = {"during the pipe"}};
    for (size_t i = 0; i < 2; i++)
        server_prepare(scene, i);
    tenant_fill(stage.rows);
    given_table(scene->api, "t",
                "{'scheme':'directory','key_type':'int','postgres':{'tables':['customers','orders','items'],"
                "'column':'tenant'}}");
    REQUIRE_SHAPE(rest_ok(scene->api, "POST /v1/tables/t/adopt"), "{'adopted':%d}", TENANTS);
    site_settle(&site);
    for (unsigned turn = 0; turn < MIN(scale->repeats, TURNS_MAX); turn++) {
        pipe_time(&stage);
        move_time(&stage);
    }
    moves_report(&stage);
    fence_report(scale);
    REQUIRE(scene_end((void **)&scene) == 0);
    ensemble_free(site.zookeeper);
    shop_servers_free();
}
