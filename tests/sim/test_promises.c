/* Clients read and write while keys move and things go wrong. Each commit and each answer is checked against
 * the disks as it comes. At the end the cluster must come to rest, whole, and the calls must be linearizable.
 * One run in five has no faults, only moves and gentle restarts, and there no call may fail.
 *
 *     test_promises [SEEDS [FIRST]]      one seed is traced; the scenes are played if SEEDS is left out, or 0
 */
#include <inttypes.h>
#include <signal.h>

#include "tests/sim/world.h"

enum { WARM_MS = 600, ACTIVE_MS = 4000 };

static const char *const definitions[] = {
    "'scheme':'hash','partitions':3",
    "'scheme':'range','splits':['k3','k7']",
    "'scheme':'directory'",
    "'scheme':'list','lists':[['k1','k10'],['k2'],[]],'default':2",
    "'scheme':'modulo','partitions':4",
};
static const char *const redundancies[] = {
    "", "", "", ",'min_in_sync':1", ",'replicas':2,'min_in_sync':1", ",'replicas':1"};

static uint32_t seeds = 1000, first_seed, seed;
static struct world world;

/* The linker puts it in place of the daemons' log. */
G_GNUC_PRINTF(2, 3) void log_traced(const char *level, const char *format, ...);
void log_traced(const char *level, const char *format, ...)
{
    FORMATTED(text, format);
    world_trace(&world, "%s: %s", level, text);
}

static void disturb(bool calm)
{
    uint32_t commands = 1 << world_pick(&world, 4), faults = 1 << world_pick(&world, 3);
    for (int64_t end_ms = world.now_ms + ACTIVE_MS; world.now_ms < end_ms;
         world_run(&world, 1 + world_pick(&world, 40))) {
        const struct table *table = world_table(&world);
        bool spare = table->def.copies.replicas > table->def.copies.min_wanted;
        if (world_pick(&world, 40) < commands)
            command_random(&world, !calm || seed % 2);
        if (seed % 3 == 0 && !world_pick(&world, 15))
            command_passing_table(&world);
        if (!calm && world_pick(&world, 60) < faults)
            fault_random(&world);
        if (calm && seed % 2 == 0 && spare && is_healthy(&world) && !world_pick(&world, 20))
            restart_gently(&world);
    }
}

static void run(void)
{
    bool calm = seed % 5 == 4;
    world_open(&world, seed, 3 + seed / 5 % 3, seeds == 1);
    g_autofree char *body =
        g_strdup_printf("{%s%s}", definitions[world_pick(&world, G_N_ELEMENTS(definitions))],
                        redundancies[world_pick(&world, G_N_ELEMENTS(redundancies))]);
    world_trace(&world, "%s", body);
    assert_true(desk_create(&world.desk, "t", body));
    world_committed(&world);
    /* Only the wall clock keeps versions rising across the unmapping of a key. */
    for (unsigned i = 0; i < world.node_count && world_table(&world)->spans; i++)
        world.nodes[i].skew_ms = world_pick(&world, 5000);
    world_run(&world, WARM_MS);
    g_autofree struct clients *clients = clients_start(&world, calm);
    world.lossy = !calm;
    world.balancing = !world_pick(&world, 3);
    disturb(calm);
    world.lossy = world.balancing = false;
    for (unsigned i = 0; i < world.node_count; i++)
        world.nodes[i].disk->mishap = NULL;
    clients_rest(clients);
    come_to_rest(&world);
    for (clients_read_back(clients); clients_are_busy(clients);)
        world_step(&world);
    come_to_rest(&world);
    g_autofree char *violation = history_check(world.history);
    if (violation)
        fail_msg("%s", violation);
}

static void the_promises_hold(void **state)
{
    (void)state;
    struct tally sum = {0};
    for (seed = first_seed; seed < first_seed + seeds; seed++) {
        run();
        sum = (struct tally){sum.answers + world.tally.answers, sum.unknown + world.tally.unknown,
                             sum.faults + world.tally.faults,   sum.failovers + world.tally.failovers,
                             sum.moves + world.tally.moves,     sum.planned + world.tally.planned};
        world_close(&world);
    }
    print_message("%u runs: %" PRIu64 " faults, %" PRIu64 " failovers, %" PRIu64 " moves, %" PRIu64
                  " planned operations, %" PRIu64 " answers, %" PRIu64 " unknown outcomes\n",
                  seeds, sum.faults, sum.failovers, sum.moves, sum.planned, sum.answers, sum.unknown);
    assert_true(seeds < 100 || (sum.failovers > seeds / 2 && sum.moves > seeds && sum.planned > seeds / 2 &&
                                sum.answers > 100 * (uint64_t)seeds));
}

static int seed_print(void **state)
{
    (void)state;
    if (seed < first_seed + seeds)
        print_error("failed with seed %u\n", seed);
    return 0;
}

static void on_abort(int number)
{
    (void)number;
    seed_print(NULL);
}

int main(int argc, char **argv)
{
    seeds = argc > 1 ? (uint32_t)g_ascii_strtoull(argv[1], NULL, 10) : seeds;
    first_seed = argc > 2 ? (uint32_t)g_ascii_strtoull(argv[2], NULL, 10) : 0;
    const struct CMUnitTest tests[] = {cmocka_unit_test_teardown(the_promises_hold, seed_print)};
    int failed = argc > 1 && seeds ? 0 : scenes_play();
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort}, NULL);
    return failed + cmocka_run_group_tests(tests, NULL, NULL);
}
