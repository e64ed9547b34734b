#include "tests/support/desk.h"

#include "directory/ops/import.h"
#include "directory/ops/spec.h"

void desk_open(struct desk *desk, unsigned agents)
{
    *desk = (struct desk){roster_new(), .ledger = ledger_new(), g_hash_table_new(g_str_hash, g_str_equal),
                          g_rand_new_with_seed(1)};
    desk->map = map_new(desk->roster, (struct mark){.cluster = 0x1234});
    for (unsigned i = 1; i <= agents; i++) {
        g_autofree char *id = g_strdup_printf("a%u", i);
        desk_agent(desk, id, WEIGHT_UNIT);
    }
}

void desk_close(struct desk *desk)
{
    shared_unref(desk->map);
    roster_free(desk->roster);
    ledger_free(desk->ledger);
    g_hash_table_unref(desk->registered);
    g_rand_free(desk->random);
    json_decref(desk->outcome.preview);
    buf_free(&desk->frame);
}

void desk_register(struct desk *desk, const struct agent *agent)
{
    g_hash_table_remove(desk->registered, agent->owner.id);
    if (agent->weight) {
        AUTO_BUF encoded = {0};
        agent_put(&encoded, agent);
        agent = roster_intern(desk->roster, buf_slice(&encoded), &desk->error);
        g_hash_table_insert(desk->registered, (void *)agent->owner.id, (void *)agent);
    }
    assert_true(desk_commit(desk, (struct command){decide_membership}, NULL));
}

void desk_agent(struct desk *desk, const char *id, uint32_t weight)
{
    desk_register(desk, &(struct agent){{id, "127.0.0.1:1", .live = true}, STORE_NONE, weight});
}

bool desk_commit(struct desk *desk, struct command command, const struct buf *change)
{
    struct draft draft;
    draft_open(&draft, desk->map, desk->ledger);
    draft.registered = desk->registered;
    draft.wall_ms = desk->wall_ms;
    draft.random = desk->random;
    json_decref(desk->outcome.preview);
    desk->outcome = (struct outcome){0};
    desk->frame.len = 0;
    command.actor = "test";
    command.rate = desk->rate;

    draft.moves_max = 2;
    draft.prepared = change ? buf_slice(change) : (struct slice){0};
    bool accepted = command.decide(&draft, &command, &desk->outcome, &desk->error);
    draft_settle(&draft);
    if (draft.prepared_applied) {
        assert_int_equal(draft.change.len, 0);
        buf_add(&draft.change, draft.prepared.data, draft.prepared.len);
    }
    if (draft.broken)
        fail_msg("an accepted change did not apply: %s", draft.breakage.message);
    if (draft.change.len || draft.notes.len) {
        assert_true(accepted || desk->outcome.postponed);
        struct slice bytes = buf_slice(&draft.change);
        draft.map->mark = change_mark(desk->map->mark, 7, bytes);
        change_frame_put_header(&desk->frame,
                                &(struct change_frame){desk->map->mark, draft.map->mark, 7, bytes});
        buf_add(&desk->frame, bytes.data, bytes.len);
        assert_true(ledger_apply(desk->ledger, buf_slice(&draft.notes), &desk->error));
        shared_unref(desk->map);
        desk->map = shared_ref(draft.map);
    }
    draft_close(&draft);
    return desk->outcome.postponed ? desk_commit(desk, command, change) : accepted;
}

static json_t *body_of(const char *text)
{
    struct error error;
    g_autofree char *json = g_strdelimit(g_strdup(text ? text : "{}"), "'", '"');
    json_t *body = json_read_object(slice_text(json), &error);
    assert_non_null(body);
    return body;
}

bool desk_create(struct desk *desk, const char *table, const char *body)
{
    g_autoptr(json_t) json = body_of(body);
    struct table_spec spec;
    bool ok =
        spec_parse(slice_text(table), json, desk->map->mark.cluster, &spec, &desk->error) &&
        desk_commit(desk, (struct command){decide_create_table, .name = slice_text(table), .prepared = &spec},
                    NULL);
    spec_clear(&spec);
    return ok;
}

bool desk_key(struct desk *desk, command_decide *decide, const char *table, const char *key, const char *body)
{
    g_autoptr(json_t) json = body_of(body);
    return desk_commit(
        desk, (struct command){decide, .name = slice_text(table), .key = slice_text(key), .body = json},
        NULL);
}

bool desk_partition(struct desk *desk, command_decide *decide, const char *table, uint64_t id,
                    const char *body, ...)
{
    va_list args;
    va_start(args, body);
    g_autofree char *text = g_strdup_vprintf(body, args);
    va_end(args);
    g_autoptr(json_t) json = body_of(text);
    return desk_commit(desk, (struct command){decide, .name = slice_text(table), .id = id, .body = json},
                       NULL);
}

bool desk_import(struct desk *desk, const char *table, const char *file)
{
    struct import import;
    bool ok = import_read(&import, desk->map, slice_text(table), slice_text(file),
                          &(struct pinfile_options){0}, &desk->error) &&
              import_plan(&import, desk->map, &desk->error) &&
              desk_commit(desk, (struct command){decide_import, .prepared = &import}, &import.change);
    import_clear(&import);
    return ok;
}

const struct table *desk_table(const struct desk *desk, const char *name)
{
    const struct table *table = map_table(desk->map, slice_text(name));
    assert_non_null(table);
    return table;
}

uint32_t desk_place(const struct desk *desk, const char *table, const char *key)
{
    return table_place(desk_table(desk, table), slice_text(key)).partition;
}

const char *desk_leader(const struct desk *desk, const char *table, uint32_t partition)
{
    return map_leader(desk->map, table_partition(desk_table(desk, table), partition))->owner.id;
}

void snapshot_encode(const struct map *map, struct buf *out)
{
    for (struct snapshot_writer writer = {map}; snapshot_write(&writer, out);)
        ;
}

struct map *snapshot_decode(struct roster *roster, struct slice bytes, size_t piece, struct error *error)
{
    struct snapshot_reader reader = {roster};
    AUTO_BUF pending = {0};
    for (size_t at = 0; at < bytes.len; at += piece)
        if (!frames_feed(&pending, slice_of(bytes.data + at, MIN(piece, bytes.len - at)), snapshot_read,
                         &reader, error))
            break;
    return snapshot_finish(&reader);
}
