/* Acting on what an agent reports about its peers: joins, failovers and its own leaving. */
#include "directory/plan/copies.h"
#include "directory/ops/commands.h"
#include "directory/ops/operation.h"

struct report {
    const struct map *map;
    uint64_t version;
    bool leaving;
    struct hearing hearing;
    /* By slot, the latest term that an entry covers; 0 for none. */
    uint64_t *joined;
    uint64_t *voided;
    uint64_t all_voided;
    bool *fit; /* by slot: it could take over from the reporter */
    uint32_t *leads;
};

struct tally {
    uint32_t changed;
    uint32_t handed_over;
    uint32_t fell_behind;
    uint32_t joined;
};

static void report_clear(struct report *report)
{
    hearing_clear(&report->hearing);
    g_free(report->joined);
    g_free(report->voided);
    g_free(report->fit);
    g_free(report->leads);
}

static uint16_t slot_of(GHashTable *slots, const char *id)
{
    void *slot;
    return g_hash_table_lookup_extended(slots, id, NULL, &slot) ? GPOINTER_TO_UINT(slot) : NO_AGENT;
}

/* `anyone` takes the entries that name no agent, or is NULL to pass over them. */
static bool entries_read(json_t *body, const char *name, GHashTable *slots, uint64_t *by_slot,
                         uint64_t *anyone, struct error *error)
{
    json_t *entries = json_object_get(body, name), *entry;
    if (entries && !json_is_array(entries))
        return error_set(error, ERR_BAD_REQUEST, "\"%s\" must be an array", name);
    size_t index;
    json_array_foreach (entries, index, entry) {
        const char *id = NULL;
        int64_t version = 0;
        if (!json_field_text(entry, "agent", &id, error) ||
            !json_field_int(entry, "version", 0, VERSION_MAX, &version, error))
            return error_prefix(error, "%s[%zu]", name, index);
        uint64_t *covered = !id                              ? anyone
                            : slot_of(slots, id) != NO_AGENT ? &by_slot[slot_of(slots, id)]
                                                             : NULL;
        if (covered)
            *covered = MAX(*covered, (uint64_t)version);
    }
    return true;
}

static bool views_read(json_t *views, GHashTable *slots, struct hearing *hearing, struct error *error)
{
    if (views && !json_is_object(views))
        return error_set(error, ERR_BAD_REQUEST, "\"views\" must be an object");
    const char *id, *peer;
    json_t *view, *silent_ms;
    json_object_foreach (views, id, view) {
        uint16_t listener = slot_of(slots, id);
        if (!json_is_object(view))
            return error_set(error, ERR_BAD_REQUEST, "each of \"views\" must be an object");
        if (listener == NO_AGENT)
            continue;
        hearing->known[listener] = true;
        json_object_foreach (view, peer, silent_ms)
            if (slot_of(slots, peer) != NO_AGENT)
                hearing_add(hearing, listener, slot_of(slots, peer), json_integer_value(silent_ms));
    }
    return true;
}

/* Clear the report afterwards, whatever the result. */
static bool report_read(struct report *report, const struct map *map, uint16_t reporter, json_t *body,
                        struct error *error)
{
    uint16_t count = map->agents->count;
    *report = (struct report){map,
                              .leaving = json_is_true(json_object_get(body, "leaving")),
                              .joined = g_new0(uint64_t, count),
                              .voided = g_new0(uint64_t, count),
                              .fit = g_new0(bool, count),
                              .leads = plan_count_leads(map)};
    hearing_init(&report->hearing, map, reporter);
    g_autoptr(GHashTable) slots = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint16_t slot = 0; slot < count; slot++)
        if (map_agent(map, slot))
            g_hash_table_insert(slots, (void *)map_agent(map, slot)->owner.id, GUINT_TO_POINTER(slot));
    int64_t version = 0;
    if (!json_field_int(body, "version", 0, VERSION_MAX, &version, error) ||
        !entries_read(body, "joined", slots, report->joined, NULL, error) ||
        !entries_read(body, "void", slots, report->voided, &report->all_voided, error) ||
        !views_read(json_object_get(body, "views"), slots, &report->hearing, error))
        return false;
    report->version = (uint64_t)version;
    for (uint16_t slot = 0; slot < count; slot++)
        report->fit[slot] = plan_is_candidate(map_agent(map, slot), STORE_BUILTIN) &&
                            !hearing_lists(&report->hearing, reporter, slot);
    return true;
}

/* True if the partition needs a new term. A join that is also voided does not count: its leader may have
 * stopped waiting for that copy. */
static bool joins_take(const struct report *report, const struct partition *partition, struct partition *next)
{
    bool settled = false;
    for (unsigned i = partition_synced(partition); i < partition_copies(partition); i++) {
        uint16_t slot = partition_copy(partition, i);
        if (partition->term <= MAX(report->all_voided, report->voided[slot]))
            settled = true;
        else if (partition->term <= report->joined[slot])
            settled = partition_set_standing(next, slot, COPY_FOLLOWER);
    }
    return settled;
}

static bool partition_judge(const struct report *report, const struct partition *partition,
                            struct partition *next)
{
    uint16_t reporter = report->hearing.reporter;
    bool changed = partition->leader == reporter && joins_take(report, partition, next);
    if (partition->term > report->version)
        return changed;
    changed |= plan_survivors(report->map, &report->hearing, next, report->leads);
    if (report->leaving && partition_in_sync(next, reporter))
        changed |= plan_withdraw(report->map, next, reporter, COPY_BEHIND, plan_flagged(next, report->fit),
                                 report->leads);
    return changed;
}

static void tally_add(struct tally *tally, const struct partition *before, const struct partition *after)
{
    tally->changed++;
    tally->handed_over += before->leader != after->leader;
    for (unsigned i = 0; i < partition_copies(before); i++) {
        bool was = i < partition_synced(before), is = partition_in_sync(after, partition_copy(before, i));
        tally->fell_behind += was && !is;
        tally->joined += is && !was;
    }
}

bool decide_copies(struct draft *draft, const struct command *command, struct outcome *outcome,
                   struct error *error)
{
    (void)outcome;
    const char *id = "";
    if (!json_field_text(command->body, "agent", &id, error))
        return false;
    uint16_t reporter = map_agent_slot(draft->map, slice_text(id));
    if (reporter == NO_AGENT)
        return true;
    __attribute__((cleanup(report_clear))) struct report report;
    if (!report_read(&report, draft->map, reporter, command->body, error))
        return false;

    struct tally tally = {0};
    const struct table *table;
    const struct partition *partition;
    PAGED_EACH (table, draft->map->tables) {
        PAGED_EACH (partition, table->def.store == STORE_BUILTIN ? table->partitions : NULL) {
            struct partition next = *partition;
            if (partition_in_sync(partition, reporter) && partition_judge(&report, partition, &next)) {
                draft_set_copies(draft, table, &next);
                tally_add(&tally, partition, &next);
            }
        }
    }
    if (!tally.changed)
        return true;
    g_autofree char *detail =
        g_strdup_printf("%s %s on %u partitions: %u changed leader, %u copies fell behind, %u caught up", id,
                        report.leaving ? "is stopping, and reported" : "reported", tally.changed,
                        tally.handed_over, tally.fell_behind, tally.joined);
    draft_record(draft, command, &(struct history){"copies", .detail = detail});
    moves_admit(draft, NULL);
    return true;
}
