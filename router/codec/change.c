#include "router/codec/change.h"

#include <stdlib.h>

#include "router/map/edit.h"
#include "router/map/marks.h"

/* Stored: never renumber. Each record is its kind, an agent slot or table id, then its own fields. */
enum record {
    RECORD_AGENT = 1,
    RECORD_FORGET_AGENT = 2,
    RECORD_TABLE = 3,
    RECORD_DROP_TABLE = 4,
    RECORD_NEXT_TABLE = 5,
    RECORD_PARTITION = 6,
    RECORD_DROP_PARTITION = 7,
    RECORD_SPANS = 8,
    RECORD_MOVE_SPANS = 9,
    RECORD_MOVE_PINS = 10,
    RECORD_PINS = 11,
    RECORD_ASSIGN_CURSOR = 12,
    RECORD_AGENT_FLOOR = 13,
    RECORD_TRANSFER = 14,
    RECORD_TRANSFER_PHASE = 15,
    RECORD_ABORT_TRANSFER = 16,
    RECORD_APPLY_TRANSFER = 17,
    RECORD_NEXT_TRANSFER = 18,
    RECORD_SIGNATURE = 19,
    RECORD_REDUNDANCY = 20,
    RECORD_AGENT_CORDON = 21,
    RECORD_PAUSE = 22,
    RECORD_POLICY = 23,
    RECORD_RULES = 24,
    RECORD_KEY_MARKS = 25,
};

static void record_begin(struct buf *out, enum record kind, uint32_t subject)
{
    wire_put_number(out, kind);
    wire_put_number(out, subject);
}

void change_agent(struct buf *out, uint16_t slot, const struct agent *agent)
{
    AUTO_BUF encoded = {0};
    agent_put(&encoded, agent);
    record_begin(out, RECORD_AGENT, slot);
    wire_put_bytes(out, buf_slice(&encoded));
    out->failed |= encoded.failed;
}

static bool apply_agent(struct edit *edit, struct wire *in, uint16_t slot)
{
    const struct agent *agent = roster_intern(edit->map->roster, wire_bytes(in, SIZE_MAX), edit->error);
    return agent && edit_agent(edit, slot, agent);
}

static void record_number(struct buf *out, enum record kind, uint32_t subject, uint64_t number)
{
    record_begin(out, kind, subject);
    wire_put_number(out, number);
}

void change_signature(struct buf *out, struct signature signature)
{
    record_number(out, RECORD_SIGNATURE, 0, signature.version);
    wire_put_word(out, signature.writer);
}

static bool apply_signature(struct edit *edit, struct wire *in)
{
    struct signature signature = {wire_number(in, edit->map->mark.version)};
    signature.writer = wire_word(in);
    return lineage_sign(&edit->map->lineage, signature, edit->error);
}

void change_agent_floor(struct buf *out, uint16_t slot, uint64_t floor)
{
    record_number(out, RECORD_AGENT_FLOOR, slot, floor);
}

void change_agent_cordon(struct buf *out, uint16_t slot, bool cordoned)
{
    record_number(out, RECORD_AGENT_CORDON, slot, cordoned);
}

void change_pause(struct buf *out, bool paused)
{
    record_number(out, RECORD_PAUSE, 0, paused);
}

void change_forget_agent(struct buf *out, uint16_t slot)
{
    record_begin(out, RECORD_FORGET_AGENT, slot);
}

static void redundancy_put(struct buf *out, struct redundancy copies)
{
    wire_put_number(out, copies.replicas);
    wire_put_number(out, copies.min_in_sync);
    wire_put_number(out, copies.min_wanted);
}

static struct redundancy redundancy_read(struct wire *in)
{
    struct redundancy copies = {wire_number(in, REPLICAS_MAX)};
    copies.min_in_sync = wire_number(in, copies.replicas);
    copies.min_wanted = wire_number(in, copies.replicas);
    return copies;
}

void change_redundancy(struct buf *out, uint32_t table, struct redundancy copies)
{
    record_begin(out, RECORD_REDUNDANCY, table);
    redundancy_put(out, copies);
}

/* Stored: never renumber. */
enum { POLICY_MANUAL = 1, POLICY_HAS_SETTINGS = 2 };

void change_policy(struct buf *out, uint32_t table, struct policy policy)
{
    record_number(out, RECORD_POLICY, table, policy.split_bytes);
    wire_put_number(out, (policy.manual ? POLICY_MANUAL : 0) | (policy.settings ? POLICY_HAS_SETTINGS : 0));
    wire_put_text(out, policy.labels);
    if (policy.settings)
        wire_put_text(out, policy.settings);
}

static bool labels_read(struct edit *edit, struct wire *in, const char **out)
{
    return roster_intern_labels(edit->map->roster, wire_bytes(in, LABELS_MAX_LEN), out, edit->error);
}

static bool apply_policy(struct edit *edit, struct wire *in, struct policy *policy)
{
    policy->split_bytes = wire_number(in, INT64_MAX);
    unsigned flags = wire_number(in, POLICY_MANUAL | POLICY_HAS_SETTINGS);
    policy->manual = flags & POLICY_MANUAL;
    if (!labels_read(edit, in, &policy->labels))
        return false;
    struct slice settings = flags & POLICY_HAS_SETTINGS ? wire_bytes(in, SETTINGS_MAX_LEN) : slice_text("");
    return roster_intern_labels(edit->map->roster, settings, &policy->settings, edit->error);
}

void change_table(struct buf *out, uint32_t table, const struct definition *def, uint32_t next_partition)
{
    record_begin(out, RECORD_TABLE, table);
    wire_put_text(out, def->name);
    wire_put_number(out, def->scheme);
    wire_put_number(out, def->hash);
    wire_put_number(out, def->key_type);
    wire_put_number(out, def->assign);
    wire_put_number(out, def->store);
    redundancy_put(out, def->copies);
    wire_put_word(out, def->digest);
    wire_put_number(out, next_partition);
    if (def->policy.labels || def->policy.split_bytes || def->policy.manual || def->policy.settings)
        change_policy(out, table, def->policy);
}

static bool apply_table(struct edit *edit, struct wire *in, uint32_t id)
{
    struct definition def = {0};
    struct slice name = wire_bytes(in, NAME_MAX_LEN);
    memcpy(def.name, name.data, name.len);
    def.scheme = wire_number(in, SCHEME_COUNT - 1);
    def.hash = wire_number(in, HASH_KIND_COUNT - 1);
    def.key_type = wire_number(in, KEY_TYPE_COUNT - 1);
    def.assign = wire_number(in, ASSIGN_COUNT - 1);
    def.store = wire_number(in, STORE_COUNT - 1);
    def.copies = redundancy_read(in);
    def.digest = wire_word(in);
    uint32_t next_partition = wire_number(in, PARTITION_ID_MAX + 1);
    return !in->failed && name_check("table name", name, edit->error) &&
           edit_add_table(edit, id, &def, next_partition);
}

void change_drop_table(struct buf *out, uint32_t table)
{
    record_begin(out, RECORD_DROP_TABLE, table);
}

void change_next_table(struct buf *out, uint32_t table)
{
    record_begin(out, RECORD_NEXT_TABLE, table);
}

void change_partition(struct buf *out, uint32_t table, const struct partition *partition)
{
    record_begin(out, RECORD_PARTITION, table);
    wire_put_number(out, partition->id);
    wire_put_number(out, partition->epoch);
    wire_put_number(out, partition->leader_epoch);
    wire_put_number(out, partition->term);
    wire_put_number(out, partition->follower_count);
    wire_put_number(out, partition->behind_count);
    for (unsigned i = 0; i < partition_copies(partition); i++)
        wire_put_number(out, partition_copy(partition, i));
}

static bool apply_partition(struct edit *edit, struct wire *in, struct table *table)
{
    struct partition partition = {.id = wire_number(in, PARTITION_ID_MAX)};
    partition.epoch = wire_number(in, edit->map->mark.version);
    partition.leader_epoch = wire_number(in, partition.epoch);
    partition.term = wire_number(in, edit->map->mark.version);
    partition.follower_count = wire_number(in, FOLLOWERS_MAX);
    partition.behind_count = wire_number(in, FOLLOWERS_MAX - partition.follower_count);
    partition.leader = wire_number(in, AGENTS_MAX);
    for (unsigned i = 1; i < partition_copies(&partition); i++)
        partition.followers[i - 1] = wire_number(in, AGENTS_MAX);
    return !in->failed && edit_partition(edit, table, &partition);
}

void change_rules(struct buf *out, uint32_t table, uint32_t partition, struct rules rules)
{
    record_number(out, RECORD_RULES, table, partition);
    wire_put_number(out, rules.home);
    wire_put_number(out, rules.keys_chosen);
    wire_put_number(out, rules.solo);
    wire_put_text(out, rules.labels);
}

static bool apply_rules(struct edit *edit, struct wire *in, struct table *table)
{
    uint32_t id = wire_number(in, PARTITION_ID_MAX);
    struct rules rules = {.home = wire_number(in, AGENTS_MAX)};
    rules.keys_chosen = wire_number(in, true);
    rules.solo = wire_number(in, true);
    return labels_read(edit, in, &rules.labels) && !in->failed && edit_rules(edit, table, id, rules);
}

void change_drop_partition(struct buf *out, uint32_t table, uint32_t partition)
{
    record_number(out, RECORD_DROP_PARTITION, table, partition);
}

void change_spans(struct buf *out, uint32_t table, const struct span *list, uint32_t count)
{
    record_begin(out, RECORD_SPANS, table);
    wire_put_number(out, count);
    for (size_t i = 0; i < count; i++) {
        wire_put_bytes(out, list[i].from);
        wire_put_number(out, list[i].partition);
    }
}

static bool apply_spans(struct edit *edit, struct wire *in, struct table *table)
{
    uint32_t count = wire_number(in, in->rest.len < SPANS_MAX ? in->rest.len : SPANS_MAX);
    struct span *list = calloc(count + 1, sizeof *list);
    if (!list)
        return error_no_memory(edit->error);
    for (size_t i = 0; i < count; i++) {
        list[i].from = wire_bytes(in, PARTDIR_KEY_MAX);
        list[i].partition = wire_number(in, PARTITION_ID_MAX);
    }
    bool ok = !in->failed && edit_spans(edit, table, list, count);
    free(list);
    return ok;
}

static void record_move(struct buf *out, enum record kind, uint32_t table, uint32_t from, uint32_t to,
                        struct slice at)
{
    record_begin(out, kind, table);
    wire_put_number(out, from);
    wire_put_number(out, to);
    wire_put_bytes(out, at);
}

void change_move_spans(struct buf *out, uint32_t table, uint32_t from, uint32_t to, struct slice at)
{
    record_move(out, RECORD_MOVE_SPANS, table, from, to, at);
}

void change_move_pins(struct buf *out, uint32_t table, uint32_t from, uint32_t to, struct slice at)
{
    record_move(out, RECORD_MOVE_PINS, table, from, to, at);
}

static bool apply_move(struct edit *edit, struct wire *in, struct table *table, bool spans)
{
    uint32_t from = wire_number(in, PARTITION_ID_MAX), to = wire_number(in, PARTITION_ID_MAX);
    struct slice at = wire_bytes(in, PARTDIR_KEY_MAX);
    return !in->failed && (spans ? edit_move_spans(edit, table, from, to, at, (struct slice){0})
                                 : edit_move_pins(edit, table, from, to, at));
}

static void pins_begin(struct buf *out, uint32_t table, uint64_t expected, size_t size)
{
    record_begin(out, RECORD_PINS, table);
    wire_put_number(out, expected);
    wire_put_number(out, size);
}

void change_pins(struct buf *out, uint32_t table, uint64_t expected, struct slice entries)
{
    pins_begin(out, table, expected, entries.len);
    buf_add(out, entries.data, entries.len);
}

void change_pin(struct buf *out, uint32_t table, struct slice stored, uint32_t partition)
{
    struct pin pin = {stored, partition};
    pins_begin(out, table, 0, pin_size(&pin));
    pin_put(out, &pin);
}

static bool apply_pins(struct edit *edit, struct wire *in, struct table *table)
{
    uint64_t expected = wire_number(in, PINS_MAX);
    struct slice entries = wire_bytes(in, SIZE_MAX);
    return !in->failed && pins_reserve(&table->pins, expected, edit->error) &&
           edit_pins(edit, table, entries);
}

void change_key_marks(struct buf *out, uint32_t table, struct slice entries)
{
    record_begin(out, RECORD_KEY_MARKS, table);
    wire_put_bytes(out, entries);
}

void change_key_mark(struct buf *out, uint32_t table, struct slice stored, enum partdir_mark mark)
{
    struct pin entry = {stored, mark ? mark : PARTDIR_NO_PARTITION};
    record_number(out, RECORD_KEY_MARKS, table, pin_size(&entry));
    pin_put(out, &entry);
}

void change_assign_cursor(struct buf *out, uint32_t table, uint32_t partition)
{
    record_number(out, RECORD_ASSIGN_CURSOR, table, partition);
}

void change_transfer(struct buf *out, uint32_t table, const struct transfer *transfer, struct slice keys)
{
    record_number(out, RECORD_TRANSFER, table, transfer->id);
    wire_put_number(out, transfer->kind);
    wire_put_number(out, transfer->attempt);
    wire_put_number(out, transfer->rate);
    wire_put_number(out, transfer->partition);
    wire_put_number(out, transfer->into);
    wire_put_number(out, transfer->agent);
    wire_put_number(out, transfer->closing);
    wire_put_bytes(out, transfer->from);
    wire_put_bytes(out, transfer->to);
    wire_put_bytes(out, keys);
}

static bool apply_transfer(struct edit *edit, struct wire *in, struct table *table)
{
    struct transfer transfer = {.id = wire_number(in, UINT32_MAX)};
    transfer.kind = wire_number(in, TRANSFER_COPY);
    transfer.attempt = wire_number(in, edit->map->mark.version);
    transfer.rate = wire_number(in, INT64_MAX);
    transfer.partition = wire_number(in, PARTITION_ID_MAX);
    transfer.into = wire_number(in, PARTITION_ID_MAX);
    transfer.agent = wire_number(in, AGENTS_MAX);
    transfer.closing = wire_number(in, true);
    transfer.from = wire_bytes(in, PARTDIR_KEY_MAX);
    transfer.to = wire_bytes(in, PARTDIR_KEY_MAX);
    struct slice keys = wire_bytes(in, SIZE_MAX);
    return !in->failed && edit_add_transfer(edit, table, &transfer, keys);
}

void change_transfer_phase(struct buf *out, uint32_t table, uint32_t transfer, enum transfer_phase phase)
{
    record_number(out, RECORD_TRANSFER_PHASE, table, transfer);
    wire_put_number(out, phase);
}

static bool apply_phase(struct edit *edit, struct wire *in, struct table *table)
{
    uint32_t id = wire_number(in, UINT32_MAX);
    return edit_transfer_phase(edit, table, id, wire_number(in, PHASE_REOPENED));
}

void change_end_transfer(struct buf *out, uint32_t table, uint32_t transfer, bool apply)
{
    record_number(out, apply ? RECORD_APPLY_TRANSFER : RECORD_ABORT_TRANSFER, table, transfer);
}

void change_next_transfer(struct buf *out, uint32_t table, uint32_t transfer)
{
    record_number(out, RECORD_NEXT_TRANSFER, table, transfer);
}

static bool apply_to_table(struct edit *edit, struct wire *in, enum record kind, struct table *table)
{
    switch (kind) {
    case RECORD_PARTITION:
        return apply_partition(edit, in, table);
    case RECORD_DROP_PARTITION:
        return edit_drop_partition(edit, table, wire_number(in, PARTITION_ID_MAX));
    case RECORD_SPANS:
        return apply_spans(edit, in, table);
    case RECORD_MOVE_SPANS:
    case RECORD_MOVE_PINS:
        return apply_move(edit, in, table, kind == RECORD_MOVE_SPANS);
    case RECORD_PINS:
        return apply_pins(edit, in, table);
    case RECORD_KEY_MARKS:
        return key_marks_apply(table, wire_bytes(in, SIZE_MAX), edit->error);
    case RECORD_TRANSFER:
        return apply_transfer(edit, in, table);
    case RECORD_TRANSFER_PHASE:
        return apply_phase(edit, in, table);
    case RECORD_REDUNDANCY:
        table->def.copies = redundancy_read(in);
        return true;
    case RECORD_POLICY:
        return apply_policy(edit, in, &table->def.policy);
    case RECORD_RULES:
        return apply_rules(edit, in, table);
    case RECORD_ABORT_TRANSFER:
    case RECORD_APPLY_TRANSFER:
        return edit_end_transfer(edit, table, wire_number(in, UINT32_MAX), kind == RECORD_APPLY_TRANSFER);
    case RECORD_NEXT_TRANSFER:
        table->next_transfer = wire_number(in, UINT32_MAX);
        return true;
    case RECORD_ASSIGN_CURSOR:
        table->assign_cursor = wire_number(in, PARTITION_ID_MAX + 1);
        return true;
    default:
        return wire_fail(in);
    }
}

static bool apply_record(struct edit *edit, struct wire *in)
{
    enum record kind = wire_number(in, UINT8_MAX);
    bool of_agent = kind <= RECORD_FORGET_AGENT || kind == RECORD_AGENT_FLOOR || kind == RECORD_AGENT_CORDON;
    uint32_t subject = wire_number(in, of_agent ? AGENTS_MAX - 1 : TABLE_ID_MAX);
    if (in->failed)
        return false;
    switch (kind) {
    case RECORD_AGENT:
        return apply_agent(edit, in, subject);
    case RECORD_FORGET_AGENT:
        return edit_agent(edit, subject, NULL);
    case RECORD_SIGNATURE:
        return apply_signature(edit, in);
    case RECORD_AGENT_FLOOR:
        return edit_agent_floor(edit, subject, wire_number(in, edit->map->mark.version));
    case RECORD_AGENT_CORDON:
        return edit_agent_cordon(edit, subject, wire_number(in, true));
    case RECORD_PAUSE:
        edit->map->paused = wire_number(in, true);
        return true;
    case RECORD_TABLE:
        return apply_table(edit, in, subject);
    case RECORD_DROP_TABLE:
        return edit_drop_table(edit, subject);
    case RECORD_NEXT_TABLE:
        if (subject > edit->map->next_table)
            edit->map->next_table = subject;
        return true;
    default: {
        struct table *table = edit_table(edit, subject);
        return table && apply_to_table(edit, in, kind, table);
    }
    }
}

bool change_apply(struct map *draft, struct slice change, bool loading, struct error *error)
{
    struct edit edit = {draft, loading, error};
    struct wire in = {change};
    uint32_t id = draft->next_table;
    bool ok = true;
    while (ok && in.rest.len)
        ok = apply_record(&edit, &in);
    if (in.failed)
        return error_set(error, ERR_CORRUPT, "a change is malformed, or from a newer release");
    for (const struct table *table; ok && (table = paged_next(draft->tables, &id)); id++)
        if (scheme_has_positions(table->def.scheme) && !table->spans)
            return error_set(error, ERR_CORRUPT, "table %s has no spans", table->def.name);
    return ok;
}

struct mark change_mark(struct mark previous, uint64_t nonce, struct slice change)
{
    return (struct mark){previous.cluster, previous.version + 1,
                         XXH3_64bits_withSeed(change.data, change.len, previous.hash ^ nonce)};
}
