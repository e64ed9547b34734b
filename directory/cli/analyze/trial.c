#include "directory/cli/analyze/trial.h"

#include <stdlib.h>

#include "directory/cli/analyze/evenness.h"

/* jq and JavaScript round larger numbers. */
#define JSON_SAFE_DIGITS 15

static json_t *key_json(enum key_type type, struct slice text)
{
    struct key_room room;
    struct slice stored;
    if (type == KEY_INT && text.len <= JSON_SAFE_DIGITS && key_parse(type, text, &room, &stored))
        return json_integer(key_int(stored));
    return json_key(text);
}

static void partitions_start(struct trial *trial, uint32_t count)
{
    trial->count = count;
    trial->partitions = g_new0(struct amount, count);
}

static void fixed_run(const struct candidate *candidate, struct trial *trial)
{
    enum fixture fixture = trial->scheme == SCHEME_HASH ? FIXTURE_HASH
                           : candidate->type == KEY_INT ? FIXTURE_IDENTITY
                                                        : FIXTURE_MODULO;
    trial->count = candidate->fixtures->partitions;
    trial->partitions = g_memdup2(candidate->routed[fixture], trial->count * sizeof(struct amount));
    trial->estimated = false;
    json_object_set_new(trial->definition, "partitions", json_integer(trial->count));
}

struct ranked {
    uint64_t head; /* the first bytes of the stored key, which settle most comparisons and all of ints */
    struct slice text;
    struct amount amount;
};

static int ranked_compare(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return a->head != b->head ? (a->head > b->head) - (a->head < b->head) : slice_compare(a->text, b->text);
}

static struct ranked *values_rank(const struct candidate *candidate)
{
    const struct counts *counts = candidate->counts;
    struct ranked *values = g_new(struct ranked, counts->count);
    for (uint32_t i = 0; i < counts->count; i++) {
        struct key_room room;
        struct slice text = counts_text(counts, &counts->values[i]), stored;
        key_parse(candidate->type, text, &room, &stored);
        values[i] = (struct ranked){bound_number(stored), text, counts->values[i].amount};
    }
    qsort(values, counts->count, sizeof *values, ranked_compare);
    return values;
}

/* Each partition aims at an equal part of the rows that are left, so a heavy value spoils only its own. */
static json_t *splits_choose(const struct ranked *values, uint32_t count, enum key_type type,
                             uint32_t partitions)
{
    json_t *splits = json_array();
    double left = 0, filled = 0;
    for (uint32_t i = 0; i < count; i++)
        left += values[i].amount.rows;
    for (uint32_t i = 0; i < count && partitions > 1; i++) {
        if (filled && (filled + values[i].amount.rows / 2 > left / partitions || count - i < partitions)) {
            json_array_append_new(splits, key_json(type, values[i].text));
            left -= filled;
            filled = 0;
            partitions--;
        }
        filled += values[i].amount.rows;
    }
    return splits;
}

static void range_run(const struct candidate *candidate, uint32_t partitions, struct trial *trial)
{
    uint32_t count = candidate->counts->count;
    g_autofree struct ranked *values = values_rank(candidate);
    json_object_set_new(trial->definition, "splits",
                        splits_choose(values, count, candidate->type, MIN(partitions, count)));
    struct table *table = mockup_ranged(candidate->type, json_object_get(trial->definition, "splits"));
    partitions_start(trial, table->partition_count);
    for (uint32_t i = 0; i < count; i++)
        amount_add(&trial->partitions[table_place(table, values[i].text).partition], values[i].amount);
    mockup_free(table);
}

/* The lightest partition of the lightest agent; or only an empty one. */
static uint32_t list_choose(const struct trial *trial, uint32_t agents, bool empty)
{
    g_autofree struct amount *sums = evenness_deal(trial->partitions, trial->count, agents);
    uint32_t best = trial->count;
    for (uint32_t i = 0; i < trial->count; i++) {
        if (empty && trial->partitions[i].rows)
            continue;
        double gain = best == trial->count ? 1 : sums[best % agents].rows - sums[i % agents].rows;
        if (gain > 0 || (gain == 0 && trial->partitions[i].rows < trial->partitions[best].rows))
            best = i;
    }
    return best;
}

static void list_run(const struct candidate *candidate, uint32_t partitions, struct trial *trial)
{
    const struct counted *values[TRIAL_LIST_VALUES];
    size_t count = counts_heaviest(candidate->counts, values, TRIAL_LIST_VALUES);
    partitions_start(trial, MIN(partitions, count));
    json_t *lists = json_array();
    for (uint32_t i = 0; i < trial->count; i++)
        json_array_append_new(lists, json_array());
    for (size_t i = 0, empty = trial->count; i < count; i++) {
        uint32_t partition = list_choose(trial, candidate->fixtures->agents, count - i == empty);
        empty -= !trial->partitions[partition].rows;
        amount_add(&trial->partitions[partition], values[i]->amount);
        json_array_append_new(json_array_get(lists, partition),
                              key_json(candidate->type, counts_text(candidate->counts, values[i])));
    }
    json_object_set_new(trial->definition, "lists", lists);
    /* A sample may lack some values, and they need a home. */
    json_object_set_new(trial->definition, "default",
                        json_integer(list_choose(trial, candidate->fixtures->agents, false)));
}

/* Each new key is pinned to the next partition in turn. */
static void directory_run(const struct candidate *candidate, uint32_t partitions, struct trial *trial)
{
    partitions_start(trial, partitions);
    for (uint32_t i = 0; i < candidate->counts->count; i++)
        amount_add(&trial->partitions[i % partitions], candidate->counts->values[i].amount);
    json_object_set_new(trial->definition, "partitions", json_integer(partitions));
    json_object_set_new(trial->definition, "assign", json_string(assign_names[ASSIGN_ROUND_ROBIN]));
}

bool trial_suits(const struct candidate *candidate, enum scheme scheme)
{
    return candidate->total.rows &&
           (scheme != SCHEME_LIST || candidate_distinct(candidate) <= TRIAL_LIST_VALUES);
}

struct trial trial_run(const struct candidate *candidate, enum scheme scheme, uint32_t partitions)
{
    struct trial trial = {scheme, mockup_definition(scheme, candidate->type),
                          .estimated = !candidate_is_exact(candidate)};
    if (scheme == SCHEME_RANGE)
        range_run(candidate, partitions, &trial);
    else if (scheme == SCHEME_LIST)
        list_run(candidate, partitions, &trial);
    else if (scheme == SCHEME_DIRECTORY)
        directory_run(candidate, partitions, &trial);
    else
        fixed_run(candidate, &trial);
    return trial;
}

void trial_clear(struct trial *trial)
{
    json_decref(trial->definition);
    g_free(trial->partitions);
}
