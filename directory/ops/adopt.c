#include "directory/ops/adopt.h"

#include "common/json/json.h"
#include "directory/ops/commands.h"

struct sighting {
    struct slice stored;
    uint16_t slot;
    json_int_t rows;
};

enum verdict { ADOPTED, REPINNED, UNCHANGED, MISPLACED, DUPLICATED, VERDICTS };
static const char *const verdict_names[VERDICTS] = {"adopted", "repinned", "unchanged", "misplaced",
                                                    "duplicated"};

/* What one agent's server holds, and the partitions that its tenants are dealt to. */
struct server {
    GArray *partitions;
    json_int_t tenants, rows, pinned;
};

struct sitting {
    const struct adoption *adoption;
    const struct map *map;
    const struct table *table;
    GArray *servers; /* by slot */
    uint32_t next_partition;
    struct buf partitions; /* the change that adds those from the table's next_partition on */
    json_int_t counts[VERDICTS];
};

static bool rest_check(const struct table *table, struct error *error)
{
    return !table_transfer_count(table) ||
           error_set(error, ERR_CONFLICT, "keys of table \"%s\" are moving; wait for that or cancel it",
                     table->def.name);
}

bool adoption_open(struct adoption *adoption, const struct map *map, const struct table *table,
                   struct error *error)
{
    *adoption = (struct adoption){map, table, .sightings = g_array_new(FALSE, FALSE, sizeof(struct sighting)),
                                  .keys = g_string_chunk_new(65536)};
    return rest_check(table, error);
}

bool adoption_add(struct adoption *adoption, uint16_t slot, json_t *tenants, struct error *error)
{
    AUTO_BUF scratch = {0};
    size_t index;
    json_t *tenant;
    json_array_foreach (tenants, index, tenant) {
        struct key_room room;
        struct slice text, stored;
        if (!json_read_stored_key(json_object_get(tenant, "key"), adoption->table->def.key_type, &scratch,
                                  &room, &text, &stored, error))
            return false;
        char *kept = g_string_chunk_insert_len(adoption->keys, (const char *)stored.data, (gssize)stored.len);
        struct sighting sighting = {slice_of(kept, stored.len), slot,
                                    json_integer_value(json_object_get(tenant, "rows"))};
        g_array_append_val(adoption->sightings, sighting);
    }
    return true;
}

static int sighting_compare(const void *a, const void *b)
{
    return slice_compare(((const struct sighting *)a)->stored, ((const struct sighting *)b)->stored);
}

void adoption_sort(struct adoption *adoption)
{
    g_array_sort(adoption->sightings, sighting_compare);
}

void adoption_clear(struct adoption *adoption)
{
    g_clear_pointer(&adoption->sightings, g_array_unref);
    g_clear_pointer(&adoption->keys, g_string_chunk_free);
    json_decref(adoption->report);
}

static void server_clear(void *server)
{
    g_array_unref(((struct server *)server)->partitions);
}

static GArray *servers_new(const struct map *map, const struct table *table)
{
    GArray *servers = g_array_new(FALSE, FALSE, sizeof(struct server));
    g_array_set_clear_func(servers, server_clear);
    while (servers->len < map->agents->count)
        g_array_append_vals(servers, &(struct server){g_array_new(FALSE, FALSE, sizeof(uint32_t))}, 1);
    const struct partition *partition;
    PAGED_EACH (partition, table->partitions)
        if (!partition->rules.solo && !partition->rules.labels)
            g_array_append_val(g_array_index(servers, struct server, partition->leader).partitions,
                               partition->id);
    return servers;
}

/* A key that has changed hands since the servers were read may have rows that nobody saw. */
static bool has_stayed(const struct sitting *sitting, struct slice stored, struct placement now)
{
    struct placement then = table_place_stored(sitting->adoption->table, stored);
    if (then.status != PARTDIR_OK)
        return false;
    char old[ETAG_MAX], new[ETAG_MAX];
    etag_write(old, sitting->adoption->table, then);
    etag_write(new, sitting->table, now);
    return g_str_equal(old, new);
}

static enum verdict tenant_judge(const struct sitting *sitting, const struct sighting *seen, size_t count)
{
    struct placement placement = table_place_stored(sitting->table, seen->stored);
    if (count > 1)
        return DUPLICATED;
    if (placement.status != PARTDIR_OK)
        return ADOPTED;
    if (table_partition(sitting->table, placement.partition)->leader == seen->slot)
        return UNCHANGED;
    return sitting->adoption->repin && has_stayed(sitting, seen->stored, placement) ? REPINNED : MISPLACED;
}

static uint32_t partition_deal(struct sitting *sitting, uint16_t slot)
{
    struct server *server = &g_array_index(sitting->servers, struct server, slot);
    if (!server->partitions->len) {
        struct partition added = {.id = sitting->next_partition++, .leader = slot};
        change_partition(&sitting->partitions, sitting->table->id, &added);
        g_array_append_val(server->partitions, added.id);
    }
    return g_array_index(server->partitions, uint32_t, server->pinned++ % server->partitions->len);
}

static json_t *conflict_json(const struct sitting *sitting, enum verdict verdict, const struct sighting *seen,
                             size_t count)
{
    const struct table *table = sitting->table;
    const struct partition *home = table_partition(table, table_place_stored(table, seen->stored).partition);
    json_t *agents = json_array(), *rows = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(agents, json_string(map_agent(sitting->map, seen[i].slot)->owner.id));
        json_array_append_new(rows, json_integer(seen[i].rows));
    }
    struct key_room room;
    return json_pack("{s:o,s:s,s:s?,s:o,s:o}", "key",
                     json_key(key_text(table->def.key_type, seen->stored, &room)), "problem",
                     verdict_names[verdict], "owner", home ? map_leader(sitting->map, home)->owner.id : NULL,
                     "found_on", agents, "rows", rows);
}

static void tenants_judge(struct sitting *sitting, struct buf *pins, json_t *conflicts)
{
    const GArray *sightings = sitting->adoption->sightings;
    for (size_t first = 0, count; first < sightings->len; first += count) {
        const struct sighting *seen = &g_array_index(sightings, struct sighting, first);
        for (count = 0; first + count < sightings->len && !sighting_compare(seen, seen + count); count++) {
            struct server *server = &g_array_index(sitting->servers, struct server, seen[count].slot);
            server->tenants++;
            server->rows += seen[count].rows;
        }
        enum verdict verdict = tenant_judge(sitting, seen, count);
        sitting->counts[verdict]++;
        if (verdict < UNCHANGED)
            pin_put(pins, &(struct pin){seen->stored, partition_deal(sitting, seen->slot)});
        else if (verdict > UNCHANGED)
            json_array_append_new(conflicts, conflict_json(sitting, verdict, seen, count));
    }
}

static json_t *report_new(const struct sitting *sitting, json_t *conflicts)
{
    json_t *report = json_pack("{s:s}", "table", sitting->table->def.name), *servers = json_array();
    for (enum verdict verdict = 0; verdict < VERDICTS; verdict++)
        json_object_set_new(report, verdict_names[verdict], json_integer(sitting->counts[verdict]));
    for (uint16_t slot = 0; slot < sitting->map->agents->count; slot++) {
        const struct server *server = &g_array_index(sitting->servers, struct server, slot);
        if (server->tenants)
            json_array_append_new(servers,
                                  json_pack("{s:s,s:I,s:I,s:I}", "agent",
                                            map_agent(sitting->map, slot)->owner.id, "tenants",
                                            server->tenants, "rows", server->rows, "pinned", server->pinned));
    }
    json_object_set_new(report, "servers", servers);
    json_object_set(report, "conflicts", conflicts);
    return report;
}

static bool agents_remain(const struct map *before, const struct map *now)
{
    for (uint16_t slot = 0; slot < before->agents->count; slot++) {
        const struct agent *old = map_agent(before, slot), *new = map_agent(now, slot);
        if (old && (!new || !g_str_equal(old->owner.id, new->owner.id)))
            return false;
    }
    return true;
}

bool decide_adopt(struct draft *draft, const struct command *command, struct outcome *outcome,
                  struct error *error)
{
    (void)outcome;
    struct adoption *adoption = (struct adoption *)command->prepared;
    const struct table *table = map_table_by_id(draft->map, adoption->table->id);
    if (!table || !agents_remain(adoption->base, draft->map))
        return error_set(error, ERR_CONFLICT,
                         "the table or an agent was removed while the servers were read");
    if (!rest_check(table, error))
        return false;
    g_autoptr(GArray) servers = servers_new(draft->map, table);
    g_autoptr(json_t) conflicts = json_array();
    struct sitting sitting = {adoption, draft->map, table, servers, table->next_partition};
    AUTO_BUF pins = {0};
    tenants_judge(&sitting, &pins, conflicts);
    AUTO_BUF partitions = sitting.partitions;
    json_decref(adoption->report);
    adoption->report = report_new(&sitting, conflicts);

    uint64_t total = table->pins.count + (uint64_t)(sitting.counts[ADOPTED] + sitting.counts[REPINNED]);
    if (pins.failed || partitions.failed)
        return error_no_memory(error);
    if (total > PINS_MAX || sitting.next_partition > PARTITION_ID_MAX + 1 ||
        table->partition_count + sitting.next_partition - table->next_partition > PARTITIONS_MAX)
        return error_set(error, ERR_CONFLICT, "a table holds at most %d pins and %d partitions", PINS_MAX,
                         PARTITIONS_MAX);
    if (!pins.len)
        return true;
    /* The partitions' rules stay as they are: nobody chose these places, so balancing may change them. */
    buf_add(&draft->change, partitions.data, partitions.len);
    change_pins(&draft->change, table->id, total, buf_slice(&pins));
    g_autofree char *detail = g_strdup_printf("%lld keys adopted, %lld repinned", sitting.counts[ADOPTED],
                                              sitting.counts[REPINNED]);
    draft_record(draft, command, &(struct history){"adopt", table->def.name, .detail = detail});
    return true;
}
