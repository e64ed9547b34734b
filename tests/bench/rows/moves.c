/* Row 9: moving a partition that is being written to, and moving one small key out of it. */
#include "tests/bench/harness/depot.h"
#include "tests/bench/harness/machine.h"
#include "tests/bench/harness/report.h"
#include "tests/bench/harness/steady.h"
#include "tests/bench/peers/valkeys.h"
#include "tests/bench/rows/rows.h"

/* Low enough that either store keeps up with room to spare, so that a slow write is the move's doing. */
#define WRITES_PER_SECOND 5000
/* The load rewrites one row in this many. It rarely comes round in a move, which could hide a lost write. */
#define REWRITTEN_ONE_IN 20
/* Of scale->seconds: how long the load runs before the request, and after the switch. */
#define MARGIN_SHARE 0.25
/* Each takes many seconds, with its checks and the wait for compaction. */
#define MOVES_MAX 3
#define SMALL_PARTITION_ROWS 1000

enum { OURS, VALKEY, MOVERS };

struct mover {
    const struct dialect *dialect;
    struct series seconds, slowest, slowest_at_rest;
    uint16_t ports[2];
    struct process *processes[2];
    GArray *rewrites;
};

struct stage {
    const struct scale *scale;
    struct site site;
    struct shards shards;
    struct mover movers[MOVERS];
    size_t contenders;
    unsigned owner;
};

static void stage_settle(struct stage *stage, unsigned valkey_owner)
{
    depot_settle(&stage->site);
    if (stage->contenders > VALKEY)
        shards_settle(&stage->shards, valkey_owner, stage->scale->moved_rows);
}

static void partition_move(const struct site *site, unsigned target)
{
    REQUIRE(rest_try(site->directory->api,
                     "POST /v1/tables/" SITE_TABLE "/partitions/0/move?wait=false {'agent':'%s'}",
                     site_agent(site, target)->id) == 202);
}

static void move_time(struct stage *stage, size_t index)
{
    struct mover *mover = &stage->movers[index];
    unsigned target = !stage->owner;
    size_t last = stage->scale->moved_rows - 1;
    g_autoptr(GArray) probe = rows_script(mover->dialect->read, last, last + 1);
    gulong margin_us = stage->scale->seconds * MARGIN_SHARE * G_USEC_PER_SEC;

    struct steady *steady =
        steady_start(mover->ports[stage->owner], mover->ports[target], mover->rewrites, WRITES_PER_SECOND);
    /* The first writes wait for their connections to be accepted. */
    g_usleep(margin_us / 4);
    steady_lap(steady);
    g_usleep(margin_us);
    series_add(&mover->slowest_at_rest, steady_lap(steady));

    double start = seconds_now();
    if (index == OURS)
        partition_move(&stage->site, target);
    else
        shards_migrate(&stage->shards, target);
    load_await(mover->ports[target], probe, mover->processes[target]);
    series_add(&mover->seconds, seconds_now() - start);
    /* Deleting the old copy can hold up writes too. */
    g_usleep(margin_us);
    series_add(&mover->slowest, steady_stop(steady));
    rewrites_require(mover->ports[target], mover->dialect, mover->rewrites);
}

static void moves_report(const struct mover *movers)
{
    report_ours(9, UNIT_SECONDS, &movers[OURS].seconds);
    report_against(&movers[VALKEY].seconds, 2);
    report_ours(9, UNIT_SECONDS, &movers[OURS].slowest);
    report_against(&movers[VALKEY].slowest, 10);
    report_ours(9, UNIT_SECONDS, &movers[OURS].slowest_at_rest);
    report_against(&movers[VALKEY].slowest_at_rest, NO_TARGET);
}

static double key_move_time(const struct site *site, unsigned target, size_t number)
{
    struct instance *agent = site_agent(site, target);
    double start = seconds_now();
    json_t *reply = rest_ok(site->directory->api, "PUT " SITE_KEYS "%s {'agent':'%s'}",
                            sample_key(number).text, agent->id);
    double seconds = seconds_now() - start;
    REQUIRE_SHAPE(reply, "{'state':'done','owner':{'id':'%s'}}", agent->id);
    g_autoptr(GArray) read = rows_script(http_rows.read, number, number + 1);
    load_await(agent->port, read, &agent->process);
    return seconds;
}

static void key_moves_report(const struct stage *stage)
{
    const struct scale *scale = stage->scale;
    struct series large = {textf("Move one key out of %s rows", count_text((double)scale->moved_rows))};
    struct series small = {textf("out of %s rows", count_text(SMALL_PARTITION_ROWS))};
    /* Agents of its own, so that a cost that grows with the whole store shows too. */
    struct site little = depot_start(SMALL_PARTITION_ROWS, 1, &stage->site);
    depot_settle(&little);
    depot_settle(&stage->site);
    for (size_t i = 0; i <= scale->repeats * scale->changes; i++) {
        double from_large = key_move_time(&stage->site, !stage->owner, scale->moved_rows - 1 - i);
        double from_small = key_move_time(&little, 1, i);
        /* The first move also makes a partition on the target. */
        if (i) {
            series_add(&large, from_large);
            series_add(&small, from_small);
        }
    }
    site_stop(&little);
    report_ours(9, UNIT_SECONDS, &large);
    report_against(&small, SAME_TIME);
}

void measure_moves(const struct scale *scale)
{
    size_t rows = scale->moved_rows, rewritten = rows / REWRITTEN_ONE_IN / LOAD_CLIENTS * LOAD_CLIENTS;
    struct stage stage = {
        scale, depot_start(rows, 1, NULL),
        .movers = {[OURS] = {&http_rows,
                             {textf("Move %s rows under writes", count_text((double)rows))},
                             {"... its slowest write"},
                             {"... the slowest before it"}},
                   [VALKEY] = {&valkey_rows, {"Valkey slot migration"}, {"Valkey"}, {"Valkey"}}}};
    struct mover *movers = stage.movers;
    stage.contenders = shards_start(&stage.shards) ? MOVERS : VALKEY;
    for (unsigned i = 0; i < SHARDS; i++) {
        movers[OURS].ports[i] = site_agent(&stage.site, i)->port;
        movers[OURS].processes[i] = &site_agent(&stage.site, i)->process;
        movers[VALKEY].ports[i] = stage.shards.nodes[i].ports[0];
        movers[VALKEY].processes[i] = &stage.shards.nodes[i].process;
    }
    if (stage.contenders > VALKEY)
        rows_send(movers[VALKEY].ports[0], valkey_rows.write, valkey_rows.depth, 0, rows);
    for (size_t i = 0; i < stage.contenders; i++)
        movers[i].rewrites = rewrites_script(movers[i].dialect, rewritten);

    site_settle(&stage.site);
    for (unsigned turn = 0; turn < MIN(scale->repeats, MOVES_MAX); turn++, stage.owner = !stage.owner) {
        for (size_t i = 0; i < stage.contenders; i++) {
            stage_settle(&stage, stage.owner);
            move_time(&stage, i);
        }
    }
    stage_settle(&stage, stage.owner);
    /* Nothing has written these since the first move, so a row that any move lost is still missing. */
    for (const struct mover *mover = movers; mover < movers + stage.contenders; mover++) {
        rows_send(mover->ports[stage.owner], mover->dialect->read, mover->dialect->depth, rewritten, rows);
        g_array_unref(mover->rewrites);
    }
    shards_free(&stage.shards);
    moves_report(movers);
    key_moves_report(&stage);
    site_stop(&stage.site);
}
