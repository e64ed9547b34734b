#include "directory/cli/analyze/advice.h"

#include <inttypes.h>

#define IMBALANCE_NOTED 0.15
#define ROWS_PER_AGENT_MIN 100
#define VALUES_PER_AGENT_MIN 10

static const char *const scheme_merits[SCHEME_COUNT] = {
    [SCHEME_HASH] = "A hash table needs no upkeep, and spreads new keys as evenly as these.",
    [SCHEME_MODULO] = "A modulo table can match a layout that you have, but its partitions cannot be split.",
    [SCHEME_RANGE] =
        "A range table keeps neighbouring keys together; these splits share out the sample's rows.",
    [SCHEME_LIST] = "There are so few values that lists can place them by size.",
    [SCHEME_DIRECTORY] = "A directory table deals keys out in turn, and keeps a pin for each.",
};

struct percent percent_of(double share)
{
    struct percent percent;
    if (share > 0 && share < 0.0005)
        g_strlcpy(percent.text, "<0.1%", sizeof percent.text);
    else if (share > 0.995 && share < 1 - 1e-9)
        g_strlcpy(percent.text, ">99%", sizeof percent.text);
    else
        g_snprintf(percent.text, sizeof percent.text, "%.*f%%", share > 0 && share < 0.0995, share * 100);
    return percent;
}

G_GNUC_PRINTF(2, 3) static void say(json_t *sentences, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    json_array_append_new(sentences, json_vsprintf(format, args));
    va_end(args);
}

json_t *advice_reasons(const GArray *ranking, bool has_queries)
{
    const struct contender *winner = &g_array_index(ranking, struct contender, 0);
    const struct candidate *candidate = winner->candidate;
    const struct pairing *best = &winner->pairings[winner->best];
    uint64_t distinct = candidate_distinct(candidate);
    json_t *reasons = json_array();
    if (has_queries)
        say(reasons, "Of your queries, %s ask one partition, %s a run of neighbours, and %s all.",
            percent_of(best->fanout.one).text, percent_of(best->fanout.some).text,
            percent_of(best->fanout.all).text);
    say(reasons, "It has %s%" PRIu64 " value%s, and the heaviest holds %s of the rows.",
        candidate_is_exact(candidate) ? "" : "about ", distinct, distinct == 1 ? "" : "s",
        percent_of((double)winner->heaviest / candidate->total.rows).text);
    say(reasons, "The fullest agent gets %.2f times the mean in rows, and %.2f in bytes.",
        best->evenness.agents.rows, best->evenness.agents.bytes);
    say(reasons, "%s", scheme_merits[best->trial.scheme]);
    return reasons;
}

static void spread_warn(json_t *warnings, const struct contender *winner)
{
    const struct candidate *candidate = winner->candidate;
    double agents = candidate->fixtures->agents, heaviest = (double)winner->heaviest / candidate->total.rows;
    if (winner->heaviest > 1 && heaviest * agents > 1)
        say(warnings,
            "One value holds %s of the rows, more than an agent's share, and a key is never split. Try a "
            "second field, as in --key '%s+FIELD'.",
            percent_of(heaviest).text, candidate->name);
    else if (ranking_imbalance(candidate, &winner->pairings[winner->best]) > IMBALANCE_NOTED)
        say(warnings, "The agents start out uneven, until partitions are moved by their size.");
    if (candidate->total.rows < ROWS_PER_AGENT_MIN * agents)
        say(warnings, "With so few rows, much of any skew is chance. Use a larger sample.");
    else if ((double)candidate_distinct(candidate) < VALUES_PER_AGENT_MIN * agents)
        say(warnings, "With so few values, more agents will soon stop helping.");
}

json_t *advice_warnings(const GArray *ranking, bool has_queries)
{
    const struct contender *winner = &g_array_index(ranking, struct contender, 0);
    const struct candidate *candidate = winner->candidate;
    const struct pairing *best = &winner->pairings[winner->best];
    json_t *warnings = json_array();
    spread_warn(warnings, winner);
    if (candidate_keyless(candidate))
        say(warnings,
            "Rows without a usable key: %" PRIu64
            ". They are in no figure, and partdir load refuses a file that has one.",
            candidate_keyless(candidate));
    if (candidate->scalars)
        say(warnings,
            "Keys that are JSON fractions or booleans: %" PRIu64
            ". Make them strings, or partdir load refuses the file.",
            candidate->scalars);
    if (winner->direction)
        say(warnings,
            "The key is %s along the file. If rows arrive in that order, a range table sends all new keys to "
            "one partition%s. A file that was exported in key order looks the same.",
            direction_names[winner->direction],
            best->trial.scheme == SCHEME_RANGE
                ? ", which no split cures; put another field first, or use hash"
                : "");
    if (winner->misordered && (has_queries || best->trial.scheme == SCHEME_RANGE))
        say(warnings, "Its numbers sort as text, 10 before 9, so a range of them is not together. Pad them "
                      "with zeros.");
    if (!has_queries)
        say(warnings, "This rests on spread alone. State your queries with --query: one that does not give "
                      "the key asks every partition.");
    else if (best->fanout.all >= 0.5)
        say(warnings, "At least half of your queries still ask every partition. A second table, keyed by "
                      "what they give, would serve them.");
    return warnings;
}

const char *advice_row_field(const GArray *ranking)
{
    for (size_t i = 1; i < ranking->len; i++) {
        const struct contender *other = &g_array_index(ranking, struct contender, i);
        if (other->heaviest == 1 && !other->candidate->fields[1] && !candidate_keyless(other->candidate))
            return other->candidate->name;
    }
    return NULL;
}
