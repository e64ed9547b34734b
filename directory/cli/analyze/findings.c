#include "directory/cli/analyze/findings.h"

#include <math.h>

#include "directory/cli/analyze/advice.h"

#define HEAVIEST_SHOWN 5
/* A built-in table keeps this many copies unless it is told otherwise. */
#define DEFAULT_REPLICAS 3

static json_t *whole(double number)
{
    return json_integer(llround(number));
}

static json_t *skew_json(struct amount skew)
{
    return json_pack("{s:f,s:f}", "rows", skew.rows, "bytes", skew.bytes);
}

static json_t *amounts_json(const struct amount *amounts, uint32_t count)
{
    json_t *list = json_array();
    for (uint32_t i = 0; i < count; i++)
        json_array_append_new(list, json_pack("{s:I,s:o,s:o}", "id", (json_int_t)i, "rows",
                                              whole(amounts[i].rows), "bytes", whole(amounts[i].bytes)));
    return list;
}

static json_t *pairing_json(const struct contender *contender, const struct pairing *pairing,
                            bool has_queries)
{
    const struct trial *trial = &pairing->trial;
    const struct evenness *evenness = &pairing->evenness;
    const struct fanout *fanout = &pairing->fanout;
    uint32_t agents = contender->candidate->fixtures->agents;
    json_t *definition = json_copy(trial->definition);
    if (agents < DEFAULT_REPLICAS)
        json_object_set_new(definition, "replicas", json_integer(agents));
    return json_pack(
        "{s:s,s:I,s:b,s:o,s:o,s:b,s:o?,s:{s:I,s:f,s:o},s:o}", "scheme", scheme_names[trial->scheme],
        "partitions", (json_int_t)trial->count, "estimated", trial->estimated, "partition_skew",
        skew_json(evenness->partitions), "agent_skew", skew_json(evenness->agents), "write_hot_spot",
        trial->scheme == SCHEME_RANGE && contender->direction, "queries",
        has_queries ? json_pack("{s:f,s:f,s:f}", "one", fanout->one, "some", fanout->some, "all", fanout->all)
                    : NULL,
        "growth", "partitions_moved", (json_int_t)evenness->moved_partitions, "moved", evenness->moved_share,
        "agent_skew", skew_json(evenness->agents_after), "definition", definition);
}

static json_t *heaviest_json(const struct candidate *candidate)
{
    const struct counted *values[HEAVIEST_SHOWN];
    size_t count = counts_heaviest(candidate->counts, values, HEAVIEST_SHOWN);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        double rows = (double)values[i]->seen;
        json_array_append_new(list, json_pack("{s:o,s:o,s:o,s:f}", "value",
                                              json_key(counts_text(candidate->counts, values[i])), "rows",
                                              whole(rows), "bytes",
                                              whole(values[i]->amount.bytes * rows / values[i]->amount.rows),
                                              "share", rows / candidate->total.rows));
    }
    return list;
}

static json_t *keyless_json(const struct candidate *candidate)
{
    static const char *const names[LACK_COUNT] = {"missing", "null", "empty", "too_long", "array"};
    json_t *keyless = json_object();
    for (enum lack lack = 0; lack < LACK_COUNT; lack++)
        json_object_set_new(keyless, names[lack], json_integer((json_int_t)candidate->lacking[lack]));
    return keyless;
}

static json_t *contender_json(const struct contender *contender, bool has_queries)
{
    const struct candidate *candidate = contender->candidate;
    json_t *schemes = json_object(), *fields = json_array();
    for (size_t i = 0; i < contender->count; i++)
        json_object_set_new(schemes, scheme_names[contender->pairings[i].trial.scheme],
                            pairing_json(contender, &contender->pairings[i], has_queries));
    for (char **field = candidate->fields; *field; field++)
        json_array_append_new(fields, json_string(*field));
    return json_pack(
        "{s:s,s:o,s:s,s:o,s:o,s:I,s:b,s:o,s:s,s:f,s:s?,s:o}", "key", candidate->name, "fields", fields,
        "key_type", key_type_names[candidate->type], "rows", whole(candidate->total.rows), "keyless",
        keyless_json(candidate), "distinct", (json_int_t)candidate_distinct(candidate), "estimated",
        !candidate_is_exact(candidate), "heaviest", heaviest_json(candidate), "trend",
        direction_names[contender->direction], "hash_mod_agents_moved",
        candidate->rehashed_bytes / fmax(candidate->total.bytes, 1), "best_scheme",
        contender->count ? scheme_names[contender->pairings[contender->best].trial.scheme] : NULL, "schemes",
        schemes);
}

static json_t *recommendation_json(const GArray *ranking, bool has_queries)
{
    const struct contender *winner = &g_array_index(ranking, struct contender, 0);
    const struct trial *trial = &winner->pairings[winner->best].trial;
    uint32_t agents = winner->candidate->fixtures->agents;
    g_autofree struct amount *sums = evenness_deal(trial->partitions, trial->count, agents);
    g_autoptr(json_t) pairing = pairing_json(winner, &winner->pairings[winner->best], has_queries);
    return json_pack("{s:s,s:s,s:O,s:s?,s:o,s:o,s:o,s:o}", "key", winner->candidate->name, "scheme",
                     scheme_names[trial->scheme], "definition", json_object_get(pairing, "definition"),
                     "row_field", winner->heaviest > 1 ? advice_row_field(ranking) : NULL, "reasons",
                     advice_reasons(ranking, has_queries), "warnings", advice_warnings(ranking, has_queries),
                     "agents", amounts_json(sums, agents), "partitions",
                     amounts_json(trial->partitions, trial->count));
}

static bool ranking_check(const GArray *ranking, struct error *error)
{
    const struct contender *all = (const struct contender *)ranking->data;
    if (ranking->len && all[0].count)
        return true;
    for (size_t i = 0; i < ranking->len; i++)
        if (all[i].candidate->total.rows)
            return error_set(
                error, ERR_BAD_REQUEST,
                "a list suits a key of up to %d values, and these have more; try another --scheme",
                TRIAL_LIST_VALUES);
    return error_set(error, ERR_BAD_FILE,
                     "no row has a usable key: %s missing, null, empty, an array or over %d bytes",
                     ranking->len == 1 ? "the field is always" : "every field is", PARTDIR_KEY_MAX);
}

json_t *findings_make(const struct survey *survey, const struct ranking_terms *terms, struct error *error)
{
    g_autoptr(GArray) ranking = ranking_make(survey, terms);
    if (!ranking_check(ranking, error))
        return NULL;
    json_t *candidates = json_array();
    for (size_t i = 0; i < ranking->len; i++)
        json_array_append_new(
            candidates, contender_json(&g_array_index(ranking, struct contender, i), terms->queries->len));
    const struct candidate *any = survey->candidates->pdata[0];
    return json_pack("{s:o,s:o,s:I,s:I,s:o,s:o}", "rows", whole(survey->total.rows), "bytes",
                     whole(survey->total.bytes), "agents", (json_int_t)any->fixtures->agents,
                     "fields_left_out", (json_int_t)survey->left_out, "candidates", candidates,
                     "recommendation", recommendation_json(ranking, terms->queries->len));
}
