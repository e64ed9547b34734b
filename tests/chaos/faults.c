#include "tests/chaos/faults.h"

#include <inttypes.h>
#include <signal.h>

#include "tests/chaos/power.h"

#define ZOOKEEPER DAEMONS
#define RACE_MS 450
#define RACE_CALL_MS 100
#define STRAND_MS 1000
#define DUEL_TRIES 8

struct faults {
    struct damage *damage;
    struct record *record;
    GRand *schedule; /* decides only what does not depend on timing, so that a seed repeats it */
    GRand *random;   /* seeded from that for each fault */
    int duration_ms; /* of the present fault */
    GArray *deck;
    int *counts;
    int wipes;
    uint64_t bytes_lost;
};

static int pick(struct faults *faults, int from, int end)
{
    return g_rand_int_range(faults->random, from, end);
}

static const char *name_of(const struct faults *faults, int daemon)
{
    const struct arena *arena = faults->damage->arena;
    return arena_name(arena, daemon == ZOOKEEPER ? NETWORK_ZOOKEEPER : arena->daemons[daemon]);
}

/* One in [from, end) that is up; it waits for one if need be. */
static int victim(struct faults *faults, int from, int end)
{
    int first = pick(faults, 0, end - from);
    for (int64_t deadline_ms = clock_ms() + 2 * PATIENCE_MS;; check_pause(deadline_ms, "a daemon to be up")) {
        damage_repair(faults->damage);
        for (int i = 0; i < end - from; i++) {
            int daemon = from + (first + i) % (end - from);
            if (faults->damage->daemons[daemon].condition == CONDITION_UP &&
                clock_ms() >= faults->damage->daemons[daemon].until_ms)
                return daemon;
        }
    }
}

static const char *afflict(struct faults *faults, int daemon, enum condition condition)
{
    damage_daemon(faults->damage, daemon, condition, faults->duration_ms);
    return name_of(faults, daemon);
}

static const char *agent_kill(struct faults *faults)
{
    return afflict(faults, victim(faults, 0, AGENTS), CONDITION_DEAD);
}

static const char *agent_freeze(struct faults *faults)
{
    return afflict(faults, victim(faults, 0, AGENTS), CONDITION_FROZEN);
}

static const char *agent_stop(struct faults *faults)
{
    return afflict(faults, victim(faults, 0, AGENTS), CONDITION_STOPPING);
}

static const char *directory_kill(struct faults *faults)
{
    return afflict(faults, victim(faults, AGENTS, DAEMONS), CONDITION_DEAD);
}

static const char *directory_freeze(struct faults *faults)
{
    return afflict(faults, victim(faults, AGENTS, DAEMONS), CONDITION_FROZEN);
}

static const char *unplug(struct faults *faults, int agent)
{
    const char *name = afflict(faults, agent, CONDITION_DEAD);
    faults->bytes_lost += power_lose(faults->damage->arena->daemons[agent]->data, faults->random);
    return name;
}

static const char *agent_unplug(struct faults *faults)
{
    return unplug(faults, victim(faults, 0, AGENTS));
}

static const char *agents_unplug(struct faults *faults)
{
    /* All at one instant, before any is waited for. */
    for (int i = 0; i < AGENTS; i++)
        process_signal(&faults->damage->arena->daemons[i]->process, SIGKILL);
    for (int i = 0; i < AGENTS; i++) {
        faults->duration_ms = pick(faults, 0, 1000);
        unplug(faults, i);
    }
    return "all";
}

static void link_cut(struct faults *faults, int from, int to, enum proxy_bar bar)
{
    if (from != ZOOKEEPER)
        damage_link(faults->damage, from, to, bar, faults->duration_ms);
}

/* Parts two sets of daemons, given as bits. */
static const char *sets_part(struct faults *faults, unsigned near, unsigned far, bool one_way)
{
    static const char *const bars[] = {"silent", "without replies", "refused"};
    enum proxy_bar bar = ONE_IN(faults->random, 4) ? PROXY_BAR_REFUSED : PROXY_BAR_SILENT;
    /* One way is either every packet in that direction, or only the calls. */
    bool packets = one_way && bar == PROXY_BAR_SILENT && ONE_IN(faults->random, 2);
    const char *names[2] = {"", ""};
    for (int a = 0; a <= ZOOKEEPER; a++) {
        if ((near | far) >> a & 1)
            names[far >> a & 1] = textf("%s %s", names[far >> a & 1], name_of(faults, a));
        for (int b = 0; near >> a & 1 && b <= ZOOKEEPER; b++) {
            if (far >> b & 1)
                link_cut(faults, a, b, bar);
            if (far >> b & 1 && (packets || !one_way))
                link_cut(faults, b, a, packets ? PROXY_BAR_REPLIES : bar);
        }
    }
    return textf("%s from%s to%s, %s", packets ? "packets" : "calls", names[0], names[1], bars[bar]);
}

#define ALL_AGENTS ((1U << AGENTS) - 1)
#define ALL_DIRECTORIES (((1U << DIRECTORIES) - 1) << AGENTS)
#define EVERYONE ((2U << ZOOKEEPER) - 1)

static unsigned some_agent(struct faults *faults, unsigned but)
{
    unsigned agent;
    do
        agent = 1U << pick(faults, 0, AGENTS);
    while (agent & but);
    return agent;
}

static const char *agents_part(struct faults *faults, bool one_way)
{
    unsigned near = some_agent(faults, 0),
             far = ONE_IN(faults->random, 2) ? ALL_AGENTS & ~near : some_agent(faults, near);
    return ONE_IN(faults->random, 2) ? sets_part(faults, near, far, one_way)
                                     : sets_part(faults, far, near, one_way);
}

static const char *cut_one_way(struct faults *faults)
{
    return agents_part(faults, true);
}

static const char *cut_two_way(struct faults *faults)
{
    return agents_part(faults, false);
}

static const char *agent_isolate(struct faults *faults)
{
    unsigned agent = some_agent(faults, 0);
    return sets_part(faults, agent, EVERYONE & ~agent, false);
}

/* A leader that is being deposed, and one of its keys. */
struct duel {
    int agent;
    struct place place;
    struct way *library;
    struct way *direct;
};

static void duel_clear(struct duel *duel)
{
    way_free(duel->library);
    way_free(duel->direct);
}

#define AUTO_DUEL __attribute__((cleanup(duel_clear))) struct duel

static bool still_leads(const struct faults *faults, const struct duel *duel)
{
    struct partdir_route route;
    const char *key = arena_key(duel->place.key);
    return partdir_route(duel->library->handle, key, strlen(key), &route) == PARTDIR_OK &&
           g_str_equal(route.owner->id, faults->damage->arena->daemons[duel->agent]->id);
}

/* Finds a quiet key that takes writes at its leader, if there is one, and cuts that off. Refusals bring a
 * failover well within the lease. */
static struct duel duel_begin(struct faults *faults)
{
    const struct arena *arena = faults->damage->arena;
    struct duel duel;
    for (int tries = 1;; tries++) {
        duel = (struct duel){victim(faults, 0, AGENTS), {pick(faults, 0, TABLES), KEYS}};
        const char *table = arena_tables[duel.place.table].name;
        duel.library = way_of_library(arena->router, table);
        duel.direct = way_through(arena->daemons[duel.agent], table);
        duel.library->library_timeout_ms = duel.direct->api->timeout_ms = RACE_CALL_MS;
        duel.direct->no_forwarding = true;
        while (--duel.place.key && !still_leads(faults, &duel))
            continue;
        if (tries == DUEL_TRIES ||
            record_write(faults->record, duel.direct, NULL, duel.place, HISTORY_PUT, 0).outcome ==
                HISTORY_DONE)
            break;
        duel_clear(&duel);
    }
    for (int other = 0; other <= ZOOKEEPER; other++) {
        if (other != duel.agent) {
            link_cut(faults, other, duel.agent, PROXY_BAR_REFUSED);
            link_cut(faults, duel.agent, other, PROXY_BAR_REFUSED);
        }
    }
    return duel;
}

static bool successor_writes(struct faults *faults, const struct duel *duel)
{
    return !still_leads(faults, duel) &&
           record_write(faults->record, duel->library, duel->library, duel->place, HISTORY_PUT, 0).outcome ==
               HISTORY_DONE;
}

/* Each write through the new leader is read from the old. */
static const char *agent_race(struct faults *faults)
{
    faults->duration_ms += RACE_MS;
    AUTO_DUEL duel = duel_begin(faults);
    /* A write that waited at the old leader would make it hold the key's reads. */
    for (int64_t end_ms = clock_ms() + RACE_MS; clock_ms() < end_ms; g_usleep(5000))
        if (successor_writes(faults, &duel))
            record_read(faults->record, duel.direct, duel.place, false);
    return name_of(faults, duel.agent);
}

/* The old leader is left with a write to pass on. Its successor reads that key as the cut is mended. */
static const char *agent_strand(struct faults *faults)
{
    faults->duration_ms = STRAND_MS;
    AUTO_DUEL duel = duel_begin(faults);
    int64_t end_ms = clock_ms() + STRAND_MS + RACE_MS;
    record_write(faults->record, duel.direct, NULL, duel.place, HISTORY_PUT, 0);
    for (bool written = false; clock_ms() < end_ms; g_usleep(20000)) {
        damage_repair(faults->damage);
        if (written)
            record_read(faults->record, duel.library, duel.place, false);
        else
            written = successor_writes(faults, &duel);
    }
    return name_of(faults, duel.agent);
}

static const char *cluster_split(struct faults *faults)
{
    unsigned minority = some_agent(faults, 0);
    minority |= some_agent(faults, minority) | 1U << pick(faults, AGENTS, DAEMONS);
    return sets_part(faults, minority, EVERYONE & ~minority, false);
}

static const char *cut_from_directories(struct faults *faults)
{
    unsigned agent = some_agent(faults, 0);
    return sets_part(faults, agent, ALL_DIRECTORIES, ONE_IN(faults->random, 2));
}

static const char *cut_from_zookeeper(struct faults *faults)
{
    return sets_part(faults, 1U << pick(faults, 0, DAEMONS), 1U << ZOOKEEPER, false);
}

static const char *servers_kill(struct faults *faults, int count)
{
    int first = pick(faults, 0, ENSEMBLE_MAX);
    for (int i = 0; i < count; i++)
        damage_zookeeper(faults->damage, (first + i) % ENSEMBLE_MAX, faults->duration_ms);
    return textf("%d from server %d on", count, first);
}

static const char *zookeeper_kill(struct faults *faults)
{
    return servers_kill(faults, 1);
}

static const char *quorum_kill(struct faults *faults)
{
    return servers_kill(faults, ENSEMBLE_MAX / 2 + 1);
}

static const struct kind {
    const char *name;
    const char *(*strike)(struct faults *faults); /* says whom it hit */
    int cards;
} kinds[] = {
    {"agent killed", agent_kill, 4},
    {"agent frozen", agent_freeze, 4},
    {"agent sent SIGTERM", agent_stop, 3},
    {"power lost by one agent", agent_unplug, 4},
    {"power lost by every agent", agents_unplug, 1},
    {"one-way cut between agents", cut_one_way, 4},
    {"two-way cut between agents", cut_two_way, 4},
    {"agent cut off from all", agent_isolate, 3},
    {"agent cut off, and raced by its successor", agent_race, 2},
    {"agent cut off with a write to pass on", agent_strand, 2},
    {"cluster cut in two", cluster_split, 1},
    {"agent cut off from directories", cut_from_directories, 2},
    {"daemon cut off from ZooKeeper", cut_from_zookeeper, 2},
    {"directory killed", directory_kill, 1},
    {"directory frozen", directory_freeze, 1},
    {"ZooKeeper server killed", zookeeper_kill, 1},
    {"ZooKeeper quorum lost", quorum_kill, 1},
};

struct faults *faults_new(struct damage *damage, struct record *record)
{
    struct faults faults = {damage,
                            record,
                            g_rand_new_with_seed(damage->arena->seed),
                            g_rand_new(),
                            .deck = g_array_new(false, false, sizeof(unsigned)),
                            .counts = g_new0(int, G_N_ELEMENTS(kinds))};
    return g_memdup2(&faults, sizeof faults);
}

void faults_free(struct faults *faults)
{
    g_rand_free(faults->schedule);
    g_rand_free(faults->random);
    g_array_unref(faults->deck);
    g_free(faults->counts);
    g_free(faults);
}

/* Most outlast the lease. A few end within it, and a few last until copies are replaced. */
static void fault_prepare(struct faults *faults)
{
    g_rand_set_seed(faults->random, g_rand_int(faults->schedule));
    int length = pick(faults, 0, 20);
    faults->duration_ms = length < 3    ? pick(faults, 20, 500)
                          : length < 19 ? pick(faults, 600, 1500)
                                        : pick(faults, 2000, 2 * REPLACE_AFTER_MS);
}

/* Kinds are dealt from a deck, so that even a short run has them all. */
void faults_strike(struct faults *faults)
{
    if (!faults->deck->len)
        for (unsigned kind = 0; kind < G_N_ELEMENTS(kinds); kind++)
            for (int i = 0; i < kinds[kind].cards; i++)
                g_array_append_val(faults->deck, kind);
    fault_prepare(faults);
    int card = pick(faults, 0, (int)faults->deck->len);
    unsigned kind = g_array_index(faults->deck, unsigned, card);
    g_array_remove_index_fast(faults->deck, card);
    const char *victims = kinds[kind].strike(faults);
    arena_note(faults->damage->arena, "FAULT %s, for %d ms: %s", kinds[kind].name, faults->duration_ms,
               victims);
    faults->counts[kind]++;
}

void faults_wipe(struct faults *faults)
{
    fault_prepare(faults);
    int agent = pick(faults, 0, AGENTS);
    afflict(faults, agent, CONDITION_DEAD);
    const char *data = faults->damage->arena->daemons[agent]->data;
    /* Moved first, since KEEP_TEST_FILES stops the removal. */
    const char *aside = textf("%s.wiped-%d", data, ++faults->wipes);
    REQUIRE(rename(data, aside) == 0);
    scratch_remove(aside);
    arena_note(faults->damage->arena, "FAULT disk wiped, for %d ms: %s", faults->duration_ms,
               name_of(faults, agent));
}

void faults_print(const struct faults *faults)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        printf("%8d  %s\n", faults->counts[i], kinds[i].name);
    printf("%8d  disk wiped\n%8" PRIu64 "  unsynced bytes lost\n", faults->wipes, faults->bytes_lost);
}
