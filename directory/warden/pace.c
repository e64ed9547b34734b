#include "directory/warden/pace.h"

#include "directory/plan/plan.h"

/* A split must be measured before its parts are moved, so one bout takes several plans. */
#define ROUNDS_MAX 16
/* Load that keeps shifting is not chased: after this many bouts, each doubles the wait for the next. */
#define STREAK_FREE 2
#define DOUBLINGS_MAX 5
#define STREAK_MS 900000
#define HOUR_MS 3600000.0

static GHashTable *times_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

void pace_init(struct pace *pace, int64_t patience_ms, double budget)
{
    *pace = (struct pace){patience_ms, budget, times_new()};
}

void pace_clear(struct pace *pace)
{
    g_hash_table_unref(pace->troubled);
}

void pace_reset(struct pace *pace)
{
    g_hash_table_remove_all(pace->troubled);
    pace->rounds = 0;
    pace->eager = false;
}

/* A partition that has grown will not shrink back, so its split is not put off. */
static bool is_for_load(const struct move *move)
{
    return move->reason == REASON_TRAFFIC || (move->reason == REASON_BYTES && move->kind != MOVE_SPLIT);
}

bool pace_approves(struct pace *pace, const struct plan *plan, int64_t now_ms)
{
    if (now_ms - pace->acted_ms > STREAK_MS)
        pace->streak = 0;
    unsigned doublings = MIN(MAX(pace->streak + 1, STREAK_FREE) - STREAK_FREE, DOUBLINGS_MAX);
    g_autoptr(GHashTable) before = pace->troubled;
    pace->troubled = times_new();
    bool due = false, for_load = false, for_traffic = false;
    for (size_t i = 0; i < plan->moves->len; i++) {
        const struct move *move = plan_move(plan, i);
        /* Noise troubles one agent after another, and so never the same for long. */
        void *agent = GUINT_TO_POINTER(is_for_load(move) ? AGENTS_MAX + move->from : move->to);
        const int64_t *since = g_hash_table_lookup(before, agent);
        since = since ? since : &now_ms;
        if (!g_hash_table_contains(pace->troubled, agent))
            g_hash_table_insert(pace->troubled, agent, g_memdup2(since, sizeof *since));
        due |= now_ms - *since >= pace->patience_ms << (is_for_load(move) ? doublings : 0);
        for_load |= is_for_load(move);
        for_traffic |= move->reason == REASON_TRAFFIC;
    }
    if (!plan->moves->len || pace->rounds == ROUNDS_MAX) {
        pace_reset(pace);
        return false;
    }
    if (!due && !pace->rounds)
        return false;
    pace->streak += for_load && !pace->rounds;
    pace->acted_ms = for_load ? now_ms : pace->acted_ms;
    pace->rounds++;
    pace->eager |= for_traffic;
    return true;
}

int64_t pace_allowance(struct pace *pace, const struct map *map, int64_t now_ms)
{
    double hourly = 0;
    for (enum store store = STORE_BUILTIN; store < STORE_COUNT; store++)
        hourly += pace->budget * plan_count_candidates(map, store);
    pace->debt = MAX(pace->debt - hourly * (double)(now_ms - pace->paid_ms) / HOUR_MS, 0);
    pace->paid_ms = now_ms;
    return (int64_t)MIN(hourly - pace->debt, (double)VERSION_MAX);
}

void pace_spend(struct pace *pace, uint64_t bytes)
{
    pace->debt += (double)bytes;
}
