#include "tests/support/crew.h"

#include "directory/ops/operation.h"

#define ID(letter) ((const char[]){(char)(letter), 0})

void crew_open(struct desk *desk, const char *zones)
{
    desk_open(desk, 0);
    for (size_t i = 0; zones[i]; i++) {
        const char id[] = {(char)('a' + i), 0}, zone[] = {zones[i], 0};
        desk_register(desk,
                      &(struct agent){{id, "127.0.0.1:1", .zone = *zone == '-' ? NULL : zone, .live = true},
                                      STORE_BUILTIN,
                                      WEIGHT_UNIT,
                                      1});
    }
}

void crew_stop(struct desk *desk, char agent)
{
    desk_agent(desk, ID(agent), 0);
}

void crew_start(struct desk *desk, char agent, bool wiped)
{
    struct agent record = *map_agent(desk->map, agent - 'a');
    record.owner.live = true;
    record.disk += wiped;
    desk_register(desk, &record);
}

static bool decide_set(struct draft *draft, const struct command *command, struct outcome *outcome,
                       struct error *error)
{
    (void)outcome;
    draft_set_copies(draft, table_find(draft->map, slice_text("t"), error), command->prepared);
    moves_admit(draft, NULL);
    return true;
}

void crew_set(struct desk *desk, uint32_t partition, const char *copies)
{
    struct partition value = {.id = partition, .leader = *copies - 'a'};
    for (enum standing standing = COPY_FOLLOWER; *++copies;) {
        if (*copies == '/')
            standing = COPY_BEHIND;
        else
            partition_set_standing(&value, *copies - 'a', standing);
    }
    assert_true(desk_commit(desk, (struct command){decide_set, .prepared = &value}, NULL));
}

const char *crew_copies(const struct desk *desk, uint32_t partition)
{
    static char text[FOLLOWERS_MAX + 3];
    const struct partition *value = table_partition(desk_table(desk, "t"), partition);
    char *next = text;
    for (enum standing standing = COPY_LEADER; value && standing; standing--) {
        if (standing == COPY_BEHIND && value->behind_count)
            *next++ = '/';
        for (uint16_t slot = 0; slot < desk->map->agents->count; slot++)
            if (partition_standing(value, slot) == standing)
                *next++ = (char)('a' + slot);
    }
    *next = 0;
    return text;
}

void crew_table(struct desk *desk, unsigned replicas, const char *copies)
{
    g_auto(GStrv) words = g_strsplit(copies, " ", -1);
    g_autoptr(GString) body = g_string_new(NULL);
    g_string_printf(body, "{'scheme':'range','replicas':%u,'splits':[", replicas);
    for (unsigned i = 1; words[i]; i++)
        g_string_append_printf(body, "%s'%u'", i > 1 ? "," : "", i);
    assert_true(desk_create(desk, "t", g_string_append(body, "]}")->str));
    for (unsigned i = 0; words[i]; i++)
        crew_set(desk, i, words[i]);
}

static bool commits(struct desk *desk, struct command command)
{
    if (!desk_commit(desk, command, NULL))
        fail_msg("%s", desk->error.message);
    return desk->frame.len;
}

bool crew_tell(struct desk *desk, char agent, const char *fields, ...)
{
    va_list args;
    va_start(args, fields);
    g_autofree char *text = g_strdup_vprintf(fields, args);
    va_end(args);
    g_autofree char *object = g_strdelimit(g_strdup_printf("{%s}", text), "'", '"');
    g_autoptr(json_t) body = json_loads(object, 0, NULL);
    assert_non_null(body);
    json_object_update_missing_new(
        body, json_pack("{s:s,s:I}", "agent", ID(agent), "version", (json_int_t)desk->map->mark.version));
    return commits(desk, (struct command){decide_copies, .body = body});
}

static json_t *operation_of(const struct desk *desk, uint64_t id)
{
    json_t *operation = ledger_operation(desk->ledger, id, &(bool){false});
    assert_non_null(operation);
    return operation;
}

const struct transfer *crew_transfer(const struct desk *desk, uint64_t operation)
{
    g_autoptr(json_t) json = operation_of(desk, operation);
    return operation_transfer(&(struct draft){desk->map}, json);
}

void crew_report(struct desk *desk, uint64_t operation, char agent, const char *state)
{
    const struct transfer *transfer = crew_transfer(desk, operation);
    assert_non_null(transfer);
    g_autoptr(json_t) body =
        json_pack("{s:i,s:i,s:I,s:s,s:s}", "table", desk_table(desk, "t")->id, "transfer", transfer->id,
                  "attempt", (json_int_t)transfer->attempt, "agent", ID(agent), "state", state);
    commits(desk, (struct command){decide_report, .body = body});
}

const char *crew_stage(const struct desk *desk, uint64_t operation)
{
    static char text[64];
    g_autoptr(json_t) json = operation_of(desk, operation);
    json_t *phase = json_object_get(json, "phase"), *sources = json_object_get(json, "sources"), *source;
    g_snprintf(text, sizeof text, "%s%s", json_string_value(phase ? phase : json_object_get(json, "state")),
               sources ? " " : "");
    const char *id;
    json_object_foreach (sources, id, source)
        g_strlcat(text, id, sizeof text);
    return text;
}

bool crew_tend(struct desk *desk)
{
    return commits(desk, (struct command){decide_advance});
}

void crew_finish(struct desk *desk)
{
    for (uint64_t version = 0; version != desk->map->mark.version;) {
        version = desk->map->mark.version;
        crew_tend(desk);
        g_autoptr(GPtrArray) running = ledger_list(desk->ledger, LEDGER_RUNNING);
        for (size_t i = 0; i < running->len; i++) {
            uint64_t id = ((const struct note *)running->pdata[i])->id;
            g_autofree char *stage = g_strdup(crew_stage(desk, id));
            for (const char *source = strchr(stage, ' '); source && *++source && crew_transfer(desk, id);)
                crew_report(desk, id, *source, "drained");
        }
    }
}

bool crew_repair(struct desk *desk, const char *overdue)
{
    g_auto(GStrv) ids = g_new0(char *, strlen(overdue) + 1);
    for (size_t i = 0; overdue[i]; i++)
        ids[i] = g_strndup(&overdue[i], 1);
    return commits(desk, (struct command){decide_repair, .prepared = ids});
}
