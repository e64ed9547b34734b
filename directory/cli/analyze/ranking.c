#include "directory/cli/analyze/ranking.h"

#include <math.h>

/* Costs. The unit is one agent that holds twice its share. */
#define COST_ASKING_ALL 2.0
#define COST_ASKING_SOME 0.3
#define COST_HOT_END 1.5
#define COST_HEAVIEST 0.5 /* a value that fills an agent by itself, since no split cures that */
#define COST_ANY_KEYLESS 0.1
#define COST_ALL_KEYLESS 10.0
#define COST_MEASUREMENT 0.3
#define COST_NOT_NAMED_ID 0.05
#define SKEW_TOLERATED 0.05

/* Hash needs no upkeep. Splits and lists fit this sample better than the rows to come, a directory keeps a
 * pin for each key, and a modulo table can never be split. */
static const double scheme_costs[SCHEME_COUNT] = {
    [SCHEME_RANGE] = 0.2, [SCHEME_LIST] = 0.15, [SCHEME_DIRECTORY] = 0.25, [SCHEME_MODULO] = 0.3};

double ranking_imbalance(const struct candidate *candidate, const struct pairing *pairing)
{
    double chance = 3 * sqrt((candidate->fixtures->agents - 1) / candidate->total.rows);
    double skew = fmax(pairing->evenness.agents.rows, pairing->evenness.agents.bytes);
    return fmax(skew - 1 - fmax(chance, SKEW_TOLERATED), 0);
}

/* What counts against a key under any scheme. */
static double key_cost(const struct contender *contender, double rows)
{
    const struct candidate *candidate = contender->candidate;
    double keyless = (double)candidate_keyless(candidate) / rows;
    bool named_id =
        g_regex_match_simple("((^|[^a-z])(?i:id|key|uuid|code|sku)|[a-z](Id|ID))$", candidate->name, 0, 0);
    return COST_HEAVIEST * (double)(contender->heaviest - 1) / candidate->total.rows *
               candidate->fixtures->agents +
           (keyless ? COST_ANY_KEYLESS + COST_ALL_KEYLESS * keyless : 0) +
           (candidate->scalars || trend_is_measurement(&candidate->trend) ? COST_MEASUREMENT : 0) +
           (named_id ? 0 : COST_NOT_NAMED_ID);
}

static struct pairing pairing_make(const struct contender *contender, enum scheme scheme,
                                   const struct ranking_terms *terms)
{
    const struct candidate *candidate = contender->candidate;
    struct pairing pairing = {trial_run(candidate, scheme, terms->partitions)};
    pairing.evenness =
        evenness_measure(pairing.trial.partitions, pairing.trial.count, candidate->fixtures->agents);
    pairing.fanout = workload_fanout(terms->queries, candidate->fields, scheme, !contender->misordered);
    pairing.cost = scheme_costs[scheme] + ranking_imbalance(candidate, &pairing) +
                   COST_ASKING_ALL * pairing.fanout.all + COST_ASKING_SOME * pairing.fanout.some +
                   (scheme == SCHEME_RANGE && contender->direction ? COST_HOT_END : 0);
    return pairing;
}

static struct contender contender_make(const struct candidate *candidate, double rows,
                                       const struct ranking_terms *terms)
{
    struct contender contender = {candidate, candidate_heaviest(candidate),
                                  trend_direction(&candidate->trend, candidate->type)};
    if (!candidate->total.rows)
        return contender;
    contender.misordered =
        candidate->type == KEY_STRING &&
        trend_misorders_numbers(&candidate->trend, candidate->fields[1] ? CANDIDATE_JOINT : '\0');
    double shared_cost = key_cost(&contender, rows);
    for (enum scheme scheme = 0; scheme < SCHEME_COUNT; scheme++) {
        if (!(terms->schemes >> scheme & 1) || !trial_suits(candidate, scheme))
            continue;
        struct pairing *pairing = &contender.pairings[contender.count++];
        *pairing = pairing_make(&contender, scheme, terms);
        pairing->cost += shared_cost;
        if (pairing->cost < contender.pairings[contender.best].cost)
            contender.best = contender.count - 1;
    }
    return contender;
}

static void contender_clear(void *element)
{
    struct contender *contender = element;
    for (size_t i = 0; i < contender->count; i++)
        trial_clear(&contender->pairings[i].trial);
}

/* Rounded, so that the file's order decides between keys that are as good as equal. */
static double contender_cost(const struct contender *contender)
{
    return contender->count ? round(contender->pairings[contender->best].cost * 100) : INFINITY;
}

static int contender_compare(const void *a, const void *b)
{
    return (contender_cost(a) > contender_cost(b)) - (contender_cost(a) < contender_cost(b));
}

GArray *ranking_make(const struct survey *survey, const struct ranking_terms *terms)
{
    GArray *ranking = g_array_new(false, false, sizeof(struct contender));
    g_array_set_clear_func(ranking, contender_clear);
    for (size_t i = 0; i < survey->candidates->len; i++) {
        struct contender contender = contender_make(survey->candidates->pdata[i], survey->total.rows, terms);
        g_array_append_val(ranking, contender);
    }
    /* It is stable. */
    g_array_sort(ranking, contender_compare);
    return ranking;
}
