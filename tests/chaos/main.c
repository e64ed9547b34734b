/* The fault campaign: storms of faults on a real cluster under load, and then the verdict. */
#include <unistd.h>

#include "tests/chaos/admin.h"
#include "tests/chaos/audit.h"
#include "tests/chaos/clients.h"
#include "tests/chaos/faults.h"

/* The run in `make test`: one deck of faults, and its wipes. */
#define FAULTS_DEFAULT 42
#define STORM_FAULTS 21
#define GAP_MAX_MS 1200
#define TICK_US 10000
#define RECOVERY_MS (2 * PATIENCE_MS)
#define WRITES_PER_FAULT_MIN 5
#define FAULTS_PER_CHANGE_MAX 5
#define FAULTS_PER_FAILOVER_MAX 10

static struct arena *arena;
static struct record record;
static struct clients *clients;
static struct admin admin;
static struct damage damage;
static struct faults *faults;
static int struck;
static int failovers;
static int planned;
static int storm_writes; /* acknowledged while faults were striking */

static void load_stop(void)
{
    if (!clients)
        return;
    admin_stop(&admin);
    clients_stop(g_steal_pointer(&clients));
}

static int changes_done(void)
{
    int done = 0;
    for (int i = 0; i < CHANGES; i++)
        done += i == CHANGE_RELEASE ? 0 : admin.done[i];
    return done;
}

static void summary_print(void)
{
    printf("seed %u: %d faults in %d s\n", arena->seed, struck, (int)(arena_now(arena) / G_USEC_PER_SEC));
    faults_print(faults);
    printf("%8d  calls\n%8d  writes acknowledged, %d of them during storms\n%8d  conditions failed\n%8d  "
           "stale reads\n"
           "%8d  calls that failed and were not applied\n%8d  unknown outcomes\n%8d  changes of leader, %d "
           "of them failovers\n",
           record.calls, record.writes, storm_writes, record.outcomes[HISTORY_CONDITION_FAILED],
           record.stale_reads, record.outcomes[HISTORY_NOT_APPLIED], record.outcomes[HISTORY_UNKNOWN],
           g_atomic_int_get(&arena->leader_changes), failovers);
    for (int i = 0; i < CHANGES; i++)
        printf("%8d  %s done\n", admin.done[i], change_names[i]);
    if (planned)
        printf("%8d  of the latest operations were the planner's, and done\n", planned);
    printf("%8d  operations failed or cancelled\n", admin.abandoned);
}

/* Whatever failed, the history may show the cause. The daemons die with this process. */
static void evidence_keep(void)
{
    check_hook = NULL;
    const char *folder = arena->cluster->folder;
    arena_describe(arena);
    load_stop();
    for (int i = 0; i < TABLES * KEYS; i++) {
        const char *name = place_name((struct place){i / KEYS, i % KEYS});
        g_autofree char *calls = history_list(record.history, name),
                        *file = g_strdelimit(g_strdup(name), "/", '-');
        scratch_write(folder, textf("calls-%s", file), calls);
    }
    summary_print();
    g_autofree char *violation = history_check(record.history);
    printf("%s\nThe diary, calls, logs and data are in %s, and ZooKeeper's in %s\n",
           violation ? violation : "The calls so far are linearizable.", folder,
           arena->cluster->ensemble->folder);
    fflush(stdout);
    _exit(EXIT_FAILURE);
}

/* Repairs what is due, and tells whether nothing is left. */
static bool tend(void)
{
    const char *surprise = g_atomic_pointer_get(&record.surprise);
    if (surprise)
        check_fail("%s", surprise);
    return damage_repair(&damage);
}

static void health_await(void)
{
    /* Asking is not free, and the cluster needs the cores. */
    WAIT_WITHIN(RECOVERY_MS, (g_usleep(5 * TICK_US), tend() && arena_is_healthy(arena)));
}

/* The cluster must come back by itself, and take writes in every table. */
static void calm_await(void)
{
    WAIT_WITHIN(RECOVERY_MS, tend());
    arena_note(arena, "all is repaired");
    int before[TABLES];
    for (int i = 0; i < TABLES; i++)
        before[i] = g_atomic_int_get(&record.writes_to[i]);
    for (int i = 0; i < TABLES; i++)
        WAIT_WITHIN(RECOVERY_MS, tend() && g_atomic_int_get(&record.writes_to[i]) > before[i]);
    health_await();
    arena_note(arena, "all is healthy");
    failovers += arena_failovers(arena);
}

static void storm(int count, GRand *random)
{
    int before = g_atomic_int_get(&record.writes);
    for (int i = 0; i < count; i++, struck++) {
        if (i == 0)
            faults_wipe(faults);
        else
            faults_strike(faults);
        for (int64_t next_ms = clock_ms() + g_rand_int_range(random, 0, GAP_MAX_MS); clock_ms() < next_ms;
             g_usleep(TICK_US))
            tend();
    }
    storm_writes += g_atomic_int_get(&record.writes) - before;
}

static void verdict(void)
{
    load_stop();
    struct rest *api = arena->daemons[AGENTS]->api;
    WAIT_UNTIL(admin_reopen(arena, api));
    rest_await(api, "/v1/operations?state=running", "{'operations':[]}");
    health_await();
    planned = (int)shape_count(value_at(rest_ok(api, "GET /v1/operations?limit=1000"), "operations"),
                               "{'kind':'balance','state':'done'}");
    audit_run(&record);
    tend();
    g_autofree char *violation = history_check(record.history);
    if (violation)
        check_fail("the calls are not linearizable");
    if (admin.surprise)
        check_fail("%s", admin.surprise);
    if (storm_writes < struck * WRITES_PER_FAULT_MIN || changes_done() < struck / FAULTS_PER_CHANGE_MAX ||
        MIN(failovers, planned) < struck / FAULTS_PER_FAILOVER_MAX)
        check_fail("too little was done between the faults to prove anything");
}

static void campaign(int count, uint32_t seed)
{
    arena = arena_start(seed);
    record = (struct record){arena, history_new()};
    damage_open(&damage, arena);
    faults = faults_new(&damage, &record);
    check_hook = evidence_keep;
    clients = clients_start(&record);
    admin_start(&admin, arena);

    g_autoptr(GRand) random = g_rand_new_with_seed(seed + 1);
    for (calm_await(); struck < count; calm_await()) {
        if (struck)
            printf("%d faults, %d calls\n", struck, g_atomic_int_get(&record.calls));
        storm(MIN(STORM_FAULTS, count - struck), random);
    }
    verdict();
    summary_print();

    check_hook = NULL;
    faults_free(faults);
    damage_close(&damage);
    history_free(record.history);
    arena_stop(arena);
}

int main(int argc, char **argv)
{
    int count = FAULTS_DEFAULT, seed = g_random_int_range(1, INT32_MAX);
    const GOptionEntry flags[] = {
        {"faults", 0, 0, G_OPTION_ARG_INT, &count, "How many faults to inject", "N"},
        {"seed", 0, 0, G_OPTION_ARG_INT, &seed, "Repeat the faults of an earlier run", "N"},
        {0}};
    g_autoptr(GOptionContext) options = g_option_context_new(NULL);
    g_option_context_add_main_entries(options, flags, NULL);
    if (!g_option_context_parse(options, &argc, &argv, NULL) || argc != 1 || count < 1) {
        g_autofree char *help = g_option_context_get_help(options, true, NULL);
        fputs(help, stderr);
        return 2;
    }
    setlinebuf(stdout);
    descriptors_raise();
    /* tests/run counts these two lines. */
    printf("[ RUN      ] chaos --faults %d --seed %d\n", count, seed);
    campaign(count, seed);
    printf("[       OK ] chaos\n");
    return 0;
}
