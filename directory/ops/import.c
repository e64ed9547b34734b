#include "directory/ops/import.h"

#include <inttypes.h>

#include "directory/ops/operation.h"

/* A target is a partition id, or this plus an index into import->agents. */
#define TARGET_AGENT (UINT32_C(1) << 30)

struct reading {
    struct import *import;
    const struct map *map;
    const struct table *table;
    GHashTable *targets; /* agent id to its target, or to NULL while no row has named it */
};

static bool target_read(struct reading *reading, const struct pinfile_row *row, uint32_t *target,
                        struct error *error)
{
    char id[NAME_MAX_LEN + 1] = "";
    void *known = NULL, *name = NULL;
    uint64_t number = 0;
    /* Data frames write a column of whole numbers as 3.0. */
    struct slice digits = row->target;
    digits.len -= digits.len > 2 && memcmp(digits.data + digits.len - 2, ".0", 2) == 0 ? 2 : 0;
    bool is_number = row->kind != PINFILE_AGENT && number_parse(digits, INT64_MAX, &number);
    bool is_agent = row->kind != PINFILE_PARTITION && row->target.len < sizeof id &&
                    strlen(memcpy(id, row->target.data, row->target.len)) == row->target.len &&
                    g_hash_table_lookup_extended(reading->targets, id, &name, &known);
    if (is_number && is_agent)
        return error_set(error, ERR_BAD_FILE,
                         "%s could be a partition or an agent; name the column one or the other",
                         quote(row->target).text);
    if (is_number) {
        *target = (uint32_t)number;
        return partition_find(reading->table, number, error);
    }
    if (!is_agent)
        return error_set(error, ERR_BAD_FILE, "%s is not %s", quote(row->target).text,
                         row->kind == PINFILE_PARTITION ? "a partition number"
                         : row->kind == PINFILE_AGENT   ? "a known agent"
                                                        : "a partition number or a known agent");
    if (!known) {
        uint16_t slot;
        if (!target_find(reading->map, reading->table, row->target, &slot, error))
            return false;
        known = GUINT_TO_POINTER(TARGET_AGENT + reading->import->agents->len);
        g_ptr_array_add(reading->import->agents, name);
        g_hash_table_insert(reading->targets, name, known);
    }
    *target = GPOINTER_TO_UINT(known);
    return true;
}

static bool row_read(const struct pinfile_row *row, void *context, struct error *error)
{
    struct reading *reading = context;
    struct key_room room;
    struct slice stored;
    uint32_t target;
    if (!key_check(reading->table->def.key_type, row->key, &room, &stored, error))
        return false;
    if (target_read(reading, row, &target, error))
        return pinset_add(&reading->import->pins, stored, target, (uint32_t)row->line, error);
    /* The request's table exists; it is the file that is wrong. */
    if (error->code == ERR_NOT_FOUND)
        error->code = ERR_BAD_FILE;
    return false;
}

static void import_init(struct import *import, const struct map *map, const char *kind)
{
    *import = (struct import){.kind = kind,
                              .pins = {map->mark.cluster},
                              .agents = g_ptr_array_new(),
                              .involved = g_hash_table_new(NULL, NULL),
                              .slots = g_array_new(FALSE, FALSE, sizeof(uint16_t)),
                              .created = g_array_new(FALSE, FALSE, sizeof(struct partition))};
}

bool import_keys(struct import *import, const struct map *map, struct slice name, json_t *body,
                 struct error *error)
{
    import_init(import, map, "move");
    const struct table *table = table_find(map, name, error);
    uint32_t target;
    uint16_t slot;
    if (!table || !json_only_fields(body, "keys, partition, agent", error) ||
        !destination_read(map, table, body, &target, &slot, error))
        return false;
    import->table = table->id;
    if (target == PARTDIR_NO_PARTITION) {
        target = TARGET_AGENT;
        g_ptr_array_add(import->agents, (void *)map_agent(map, slot)->owner.id);
    }
    json_t *keys = json_object_get(body, "keys"), *key;
    if (!json_array_size(keys))
        return error_set(error, ERR_BAD_REQUEST, "\"keys\" must be an array that is not empty");
    AUTO_BUF scratch = {0};
    size_t index;
    json_array_foreach (keys, index, key) {
        struct key_room room;
        struct slice text, stored;
        if (!json_read_stored_key(key, table->def.key_type, &scratch, &room, &text, &stored, error) ||
            !pinset_add(&import->pins, stored, target, (uint32_t)index, error))
            return error_prefix(error, "keys[%zu]", index);
    }
    return pinset_finish(&import->pins, &(struct pin_clash){0});
}

bool import_read(struct import *import, const struct map *map, struct slice table, struct slice file,
                 const struct pinfile_options *options, struct error *error)
{
    import_init(import, map, "import");
    g_autoptr(GHashTable) targets = g_hash_table_new(g_str_hash, g_str_equal);
    struct reading reading = {import, map, table_find(map, table, error), targets};
    if (!reading.table)
        return false;
    import->table = reading.table->id;
    for (uint16_t slot = 0; slot < map->agents->count; slot++)
        if (map_agent(map, slot))
            g_hash_table_insert(targets, (void *)map_agent(map, slot)->owner.id, NULL);
    if (!pinfile_read(file, options, row_read, &reading, error))
        return false;
    struct pin_clash clash;
    struct key_room room;
    return pinset_finish(&import->pins, &clash) ||
           error_set(error, ERR_BAD_FILE, "key %s has one target on line %u and another on line %u",
                     quote(key_text(reading.table->def.key_type, clash.key, &room)).text, clash.first,
                     clash.second);
}

/* The partitions over which the keys for one agent are dealt. */
struct spread {
    uint16_t slot;
    GArray *partitions;
    size_t dealt;
};

static void spread_clear(void *spread)
{
    g_clear_pointer(&((struct spread *)spread)->partitions, g_array_unref);
}

static bool spreads_fill(struct import *import, const struct table *table, GArray *spreads,
                         struct error *error)
{
    const struct map *map = import->base;
    g_autofree GArray **by_slot = g_new0(GArray *, map->agents->count + 1);
    for (size_t i = 0; i < spreads->len; i++) {
        struct spread *spread = &g_array_index(spreads, struct spread, i);
        if (!target_find_open(map, table, NULL, slice_text(import->agents->pdata[i]), &spread->slot, error))
            return false;
        g_array_append_val(import->slots, spread->slot);
        by_slot[spread->slot] = spread->partitions = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    }
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions)
        if (by_slot[partition->leader])
            g_array_append_val(by_slot[partition->leader], partition->id);

    uint32_t next = table->next_partition;
    for (uint16_t slot = 0; slot < map->agents->count; slot++) {
        if (!by_slot[slot] || by_slot[slot]->len)
            continue;
        if (table->partition_count + (next - table->next_partition) >= PARTITIONS_MAX ||
            next > PARTITION_ID_MAX)
            return error_set(error, ERR_CONFLICT, "a table has at most %d partitions", PARTITIONS_MAX);
        struct partition created;
        if (!partition_place(map, table, next, slot, &created, error))
            return false;
        change_partition(&import->change, table->id, &created);
        g_array_append_val(import->created, created);
        g_array_append_val(by_slot[slot], next);
        next++;
    }
    return true;
}

/* A key that is already on its agent stays in its partition. */
static uint32_t spread_choose(struct spread *spread, const struct table *table, struct slice stored)
{
    const struct partition *current = table_partition(table, table_place_stored(table, stored).partition);
    if (current && current->leader == spread->slot)
        return current->id;
    return g_array_index(spread->partitions, uint32_t, spread->dealt++ % spread->partitions->len);
}

static const struct partition *target_of(const struct import *import, const struct table *table, uint32_t id)
{
    return id < table->next_partition
               ? table_partition(table, id)
               : &g_array_index(import->created, struct partition, id - table->next_partition);
}

enum choice { CHOICE_NONE, CHOICE_PARTITION, CHOICE_AGENT };

/* `choices` is by partition id. */
static void choices_put(struct import *import, const struct table *table, const uint8_t *choices)
{
    for (uint32_t id = 0; id < table->next_partition + import->created->len; id++) {
        const struct partition *target = choices[id] ? target_of(import, table, id) : NULL;
        if (target && !rules_equal(target->rules, rules_with_keys(target, choices[id] == CHOICE_AGENT)))
            change_rules(&import->change, table->id, id,
                         rules_with_keys(target, choices[id] == CHOICE_AGENT));
    }
}

static void key_involve(struct import *import, const struct table *table, const struct pin *pin)
{
    const struct partition *source = table_partition(table, table_place_stored(table, pin->key).partition);
    const struct partition *target = target_of(import, table, pin->partition);
    uint16_t receivers[FOLLOWERS_MAX + 1];
    if (source && source != target) {
        import->reroutes = true;
        import->copied += leg_receivers((struct leg){source, target, NO_AGENT}, receivers) > 0;
    }
    g_hash_table_add(import->involved, GSIZE_TO_POINTER(pin->partition + 1));
    if (source)
        g_hash_table_add(import->involved, GSIZE_TO_POINTER(source->id + 1));
}

bool import_plan(struct import *import, const struct map *map, struct error *error)
{
    shared_unref(import->base);
    import->base = shared_ref(map);
    import->change.len = import->added = import->moved = import->unchanged = import->copied = 0;
    g_hash_table_remove_all(import->involved);
    g_array_set_size(import->slots, 0);
    g_array_set_size(import->created, 0);
    import->reroutes = false;
    const struct table *table = map_table_by_id(map, import->table);
    if (!table)
        return error_set(error, ERR_CONFLICT, "the table was dropped during the import");
    g_autoptr(GArray) spreads = g_array_new(FALSE, TRUE, sizeof(struct spread));
    g_array_set_clear_func(spreads, spread_clear);
    if (!spreads_fill(import, table, g_array_set_size(spreads, import->agents->len), error))
        return false;

    AUTO_BUF entries = {0};
    g_autofree uint8_t *choices = g_malloc0(table->next_partition + import->created->len + 1);
    for (size_t i = 0; i < pinset_count(&import->pins); i++) {
        struct pin pin = pinset_at(&import->pins, i), old;
        struct spread *spread = pin.partition >= TARGET_AGENT
                                    ? &g_array_index(spreads, struct spread, pin.partition - TARGET_AGENT)
                                    : NULL;
        if (spread)
            pin.partition = spread_choose(spread, table, pin.key);
        else if (!table_partition(table, pin.partition))
            return error_set(error, ERR_CONFLICT, "partition %u was merged away during the import",
                             pin.partition);
        choices[pin.partition] = MAX(choices[pin.partition], spread ? CHOICE_AGENT : CHOICE_PARTITION);
        bool had = pins_find(&table->pins, pin.key, &old), same = had && old.partition == pin.partition;
        ++*(same ? &import->unchanged : had ? &import->moved : &import->added);
        if (same)
            continue;
        pin_put(&entries, &pin);
        if (table->def.store != STORE_NONE)
            key_involve(import, table, &pin);
    }
    choices_put(import, table, choices);
    if (import->reroutes)
        change_transfer(&import->change, table->id,
                        &(struct transfer){.kind = TRANSFER_KEYS, .rate = import->rate}, buf_slice(&entries));
    else
        change_pins(&import->change, table->id, MIN(table->pins.count + import->added, PINS_MAX),
                    buf_slice(&entries));
    return !(entries.failed || import->change.failed) || error_no_memory(error);
}

void import_clear(struct import *import)
{
    pinset_clear(&import->pins);
    g_clear_pointer(&import->agents, g_ptr_array_unref);
    g_clear_pointer(&import->involved, g_hash_table_unref);
    g_clear_pointer(&import->slots, g_array_unref);
    g_clear_pointer(&import->created, g_array_unref);
    shared_unref(import->base);
    buf_free(&import->change);
}

static bool is_other_key(void *import, const struct pin *before, const struct pin *after)
{
    return !pinset_holds(&((struct import *)import)->pins, (after ? after : before)->key);
}

/* Whether the new partitions would still get full sets of live copies. */
static bool created_hold(const struct import *import, const struct map *map, const struct table *table)
{
    for (size_t i = 0; i < import->created->len; i++) {
        const struct partition *partition = &g_array_index(import->created, struct partition, i);
        if (partition_synced(partition) != table->def.copies.replicas)
            return false;
        for (unsigned j = 0; j < partition->follower_count; j++)
            if (map_agent(map, partition->followers[j]) != map_agent(import->base, partition->followers[j]))
                return false;
    }
    return true;
}

static bool plan_holds(struct import *import, const struct map *map, const struct table *now)
{
    const struct table *planned = map_table_by_id(import->base, import->table);
    if (now->next_partition != planned->next_partition || now->spans != planned->spans ||
        !created_hold(import, map, now))
        return false;
    for (size_t i = 0; i < import->agents->len; i++) {
        struct error ignored;
        uint16_t slot;
        if (!target_find_open(map, now, NULL, slice_text(import->agents->pdata[i]), &slot, &ignored) ||
            slot != g_array_index(import->slots, uint16_t, i))
            return false;
    }
    for (uint32_t id = 0; paged_next_difference(planned->partitions, now->partitions, &id); id++) {
        const struct partition *a = table_partition(planned, id), *b = table_partition(now, id);
        if (!a || !b || (import->agents->len && a->leader != b->leader) || !rules_equal(a->rules, b->rules))
            return false;
    }
    return pins_diff(&planned->pins, &now->pins, is_other_key, import);
}

static bool overlap_check(const struct import *import, const struct table *table, struct error *error)
{
    for (uint32_t i = 0; i < table_transfer_count(table); i++) {
        struct pin_cursor cursor = {&table->transfers->at[i]->keys};
        struct key_room room;
        for (struct pin pin; pins_next(&cursor, &pin);)
            if (pinset_holds(&import->pins, pin.key))
                return error_set(error, ERR_CONFLICT,
                                 "key %s is being moved; wait for that operation or cancel it",
                                 quote(key_text(table->def.key_type, pin.key, &room)).text);
    }
    return true;
}

bool decide_import(struct draft *draft, const struct command *command, struct outcome *outcome,
                   struct error *error)
{
    struct import *import = (struct import *)command->prepared;
    const struct table *table = map_table_by_id(draft->map, import->table);
    import->outdated = !table || !plan_holds(import, draft->map, table);
    if (import->outdated)
        return error_set(error, ERR_CONFLICT,
                         "its keys or partitions kept changing during the import; try again");
    if (table->pins.count + import->added > PINS_MAX)
        return error_set(error, ERR_CONFLICT, "a table holds at most %d pins", PINS_MAX);
    if (!overlap_check(import, table, error))
        return false;
    g_autoptr(json_t) steps =
        json_pack("[o]", step_move_keys(import->added + import->moved, import->involved));
    g_autofree char *detail =
        g_strdup_printf("%" PRIu64 " keys added, %" PRIu64 " moved", import->added, import->moved);
    return operation_start(draft, command, table, steps, &(struct history){import->kind, .detail = detail},
                           outcome, error);
}
