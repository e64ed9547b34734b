/* Creating, changing and dropping tables. */
#include <inttypes.h>

#include "directory/ops/commands.h"
#include "directory/ops/operation.h"
#include "directory/ops/spec.h"
#include "directory/plan/balance.h"
#include "directory/plan/copies.h"

#define BUILTIN_REPLICAS 3
#define MIN_IN_SYNC 2

static void spans_put(struct buf *change, uint32_t table, const struct table_spec *spec)
{
    enum scheme scheme = spec->def.scheme;
    if (!scheme_has_positions(scheme)) {
        if (spec->fallback != PARTDIR_NO_PARTITION)
            change_spans(change, table, &(struct span){.partition = spec->fallback}, 1);
        return;
    }
    g_autofree struct span *spans = g_new0(struct span, spec->partitions);
    g_autofree uint8_t *rooms = g_malloc_n(spec->partitions, 8);
    struct wire splits = {buf_slice(&spec->splits)};
    for (uint32_t i = 1; i < spec->partitions; i++) {
        uint64_t number = scheme == SCHEME_HASH ? hash_start(i, spec->partitions) : i;
        spans[i].from = scheme == SCHEME_RANGE ? wire_bytes(&splits, PARTDIR_KEY_MAX)
                                               : bound_of_number(number, &rooms[8 * (size_t)i]);
        spans[i].partition = i;
    }
    change_spans(change, table, spans, spec->partitions);
}

/* The one store that the live agents run. */
static bool store_infer(const struct map *map, enum store *out, struct error *error)
{
    unsigned kinds = 0;
    for (enum store store = STORE_NONE; store < STORE_COUNT; store++) {
        if (plan_count_candidates(map, store)) {
            *out = store;
            kinds++;
        }
    }
    if (!kinds)
        return error_set(error, ERR_NO_AGENTS, "no agent is live; start a partdir-agent first");
    return kinds == 1 ||
           error_set(error, ERR_BAD_REQUEST, "the agents run several stores; choose one with \"store\"");
}

static uint8_t default_min(uint8_t replicas)
{
    return MIN(replicas, MIN_IN_SYNC);
}

/* Fills in the defaults, and checks the result. */
static bool redundancy_complete(enum store store, struct redundancy *copies, struct error *error)
{
    if (!copies->replicas)
        copies->replicas = store == STORE_BUILTIN ? BUILTIN_REPLICAS : 1;
    if (!copies->min_wanted)
        copies->min_wanted = default_min(copies->replicas);
    copies->min_in_sync = copies->min_wanted;
    if (store != STORE_BUILTIN && copies->replicas > 1)
        return error_set(error, ERR_UNSUPPORTED, "store \"%s\" keeps no copies, so \"replicas\" must be 1",
                         store_names[store]);
    return copies->min_wanted <= copies->replicas ||
           error_set(error, ERR_BAD_REQUEST,
                     "\"min_in_sync\" is %u, which is more than the %u of \"replicas\"", copies->min_wanted,
                     copies->replicas);
}

static bool policy_equal(struct policy a, struct policy b)
{
    return g_strcmp0(a.labels, b.labels) == 0 && a.split_bytes == b.split_bytes && a.manual == b.manual &&
           g_strcmp0(a.settings, b.settings) == 0;
}

bool decide_create_table(struct draft *draft, const struct command *command, struct outcome *outcome,
                         struct error *error)
{
    (void)outcome;
    const struct table_spec *spec = command->prepared;
    struct definition chosen = spec->def, *def = &chosen;
    const struct map *map = draft->map;
    const struct table *existing = map_table(map, command->name);
    g_autofree char *labels = NULL;
    g_autofree char *settings = NULL;
    if (existing && !spec->store_given)
        def->store = existing->def.store;
    else if (!spec->store_given && !store_infer(map, &def->store, error))
        return false;
    /* Nobody expects a tenant of their own database to move unasked. */
    def->policy = existing ? existing->def.policy : (struct policy){.manual = store_is_external(def->store)};
    bool comparable = !existing || (existing->def.store == def->store && existing->def.digest == def->digest);
    if (!policy_parse(spec->policy, &def->policy, &labels, error) ||
        (comparable && !settings_parse(spec->policy, def, &settings, error)))
        return false;
    if (existing)
        return (comparable && policy_equal(existing->def.policy, def->policy) &&
                (!def->copies.replicas || existing->def.copies.replicas == def->copies.replicas) &&
                (!def->copies.min_wanted || existing->def.copies.min_wanted == def->copies.min_wanted)) ||
               error_set(error, ERR_CONFLICT, "table \"%s\" exists with another definition", def->name);
    if (map->names->count == TABLES_MAX || map->next_table == TABLE_ID_MAX)
        return error_set(error, ERR_CONFLICT, "a cluster holds at most %d tables", TABLES_MAX);
    if (!redundancy_complete(def->store, &def->copies, error))
        return false;
    uint32_t agents = plan_count_open(map, demand_of(def, NULL)), id = map->next_table;
    if (!agents_suffice(map, demand_of(def, NULL), def->copies.replicas, error))
        return agents && error_set(error, error->code, "%s; start more, or give \"replicas\":%u",
                                   error->message, agents);

    uint32_t count = spec->partitions ? spec->partitions : agents;
    g_autofree struct partition *partitions = g_new(struct partition, count);
    plan_table(map, def, count, partitions);
    change_table(&draft->change, id, def, 0);
    for (uint32_t i = 0; i < count; i++)
        change_partition(&draft->change, id, &partitions[i]);
    spans_put(&draft->change, id, spec);
    AUTO_BUF entries = {0};
    spec_put_lists(spec, &entries);
    change_pins(&draft->change, id, pinset_count(&spec->lists), buf_slice(&entries));
    draft->change.failed |= entries.failed;

    g_autofree char *detail = g_strdup_printf("%s, %u partitions", scheme_names[def->scheme], count);
    draft_record(draft, command, &(struct history){"create_table", def->name, .detail = detail});
    return true;
}

static bool redundancy_change(const struct table *table, json_t *body, struct redundancy *next,
                              struct error *error)
{
    const struct redundancy now = table->def.copies;
    if (!redundancy_parse(body, next, error))
        return false;
    if (!next->replicas && !next->min_wanted) {
        *next = now;
        return true;
    }
    if (!next->replicas)
        next->replicas = now.replicas;
    if (!next->min_wanted && now.min_wanted != default_min(now.replicas) && now.min_wanted <= next->replicas)
        next->min_wanted = now.min_wanted;
    if (!redundancy_complete(table->def.store, next, error))
        return false;
    /* Raising it at once would stop writes until the new copies are made. */
    if (!plan_all_synced(table, next->min_wanted))
        next->min_in_sync = MIN(next->min_wanted, now.min_in_sync);
    return true;
}

/* Whether every partition could have its copies under this definition. */
static bool demands_check(const struct map *map, const struct table *table, const struct definition *def,
                          struct error *error)
{
    g_autoptr(GHashTable) checked = g_hash_table_new(NULL, NULL);
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions)
        if (g_hash_table_add(checked, (void *)partition->rules.labels) &&
            !agents_suffice(map, demand_of(def, partition), def->copies.replicas, error))
            return false;
    return true;
}

static bool rest_check(const struct table *table, struct error *error)
{
    return !table_transfer_count(table) ||
           error_set(error, ERR_CONFLICT, "table \"%s\" has moves under way; cancel them or wait",
                     table->def.name);
}

bool decide_change_table(struct draft *draft, const struct command *command, struct outcome *outcome,
                         struct error *error)
{
    (void)outcome;
    static const char fields[] = CHANGEABLE_FIELDS;
    const struct table *table = table_find(draft->map, command->name, error);
    if (!table || !json_only_fields(command->body, fields, error))
        return false;
    if (!json_object_size(command->body))
        return error_set(error, ERR_BAD_REQUEST, "give any of %s", fields);
    const struct definition *now = &table->def;
    struct definition next = *now;
    g_autofree char *labels = NULL;
    g_autofree char *settings = NULL;
    if (!redundancy_change(table, command->body, &next.copies, error) ||
        !policy_parse(command->body, &next.policy, &labels, error) ||
        !settings_parse(command->body, &next, &settings, error) ||
        (!settings_copy_alike(now->policy.settings, next.policy.settings) && !rest_check(table, error)))
        return false;
    if ((next.copies.replicas != now->copies.replicas ||
         (labels && g_strcmp0(labels, now->policy.labels) != 0)) &&
        !demands_check(draft->map, table, &next, error))
        return false;
    if (memcmp(&next.copies, &now->copies, sizeof next.copies) != 0) {
        change_redundancy(&draft->change, table->id, next.copies);
        g_autofree char *detail =
            g_strdup_printf("replicas %u, min_in_sync %u", next.copies.replicas, next.copies.min_wanted);
        draft_record(draft, command, &(struct history){"replicas", now->name, .detail = detail});
    }
    if (!policy_equal(next.policy, now->policy)) {
        change_policy(&draft->change, table->id, next.policy);
        g_autofree char *detail = g_strdup_printf(
            "labels %s, auto_balance %s, split_bytes %" PRIu64 "%s%.200s",
            next.policy.labels ? next.policy.labels : "none", next.policy.manual ? "false" : "true",
            policy_split_bytes(next.policy), settings ? ", " : "", settings ? settings : "");
        draft_record(draft, command, &(struct history){"policy", now->name, .detail = detail});
        operations_cancel_planned(draft, (struct selection){.table = table}, "the table's policy changed");
    }
    return true;
}

bool decide_drop_table(struct draft *draft, const struct command *command, struct outcome *outcome,
                       struct error *error)
{
    (void)outcome;
    const struct table *table = table_find(draft->map, command->name, error);
    if (!table)
        return false;
    /* Its agents could no longer tell which of two copies is the real one. */
    if (store_is_external(table->def.store) && !rest_check(table, error))
        return false;
    /* Each agent was asked at its own moment, so rows that moved meanwhile could have been missed. */
    const struct map *asked = command->prepared;
    if (table->def.store == STORE_BUILTIN && !command->confirmed &&
        (!asked || !map_table_by_id(asked, table->id) || asked->agents != draft->map->agents ||
         table_transfer_count(table)))
        return error_set(error, ERR_CONFLICT,
                         "table \"%s\" may hold rows; to delete them for good, add ?confirm=%s",
                         table->def.name, table->def.name);
    g_autofree char *detail =
        g_strdup_printf("%u partitions, %" PRIu64 " pins", table->partition_count, table->pins.count);
    change_drop_table(&draft->change, table->id);
    draft_record(draft, command, &(struct history){"drop_table", table->def.name, .detail = detail});
    return true;
}
