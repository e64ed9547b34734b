/* Marking a key read-only or offline. */
#include "router/map/marks.h"

#include "directory/ops/commands.h"

static bool mark_read(json_t *body, enum partdir_mark *out, struct error *error)
{
    const char *name = NULL;
    if (!json_only_fields(body, "mark", error) || !json_field_text(body, "mark", &name, error))
        return false;
    for (*out = PARTDIR_MARK_READ_ONLY; *out <= PARTDIR_MARK_OFFLINE; (*out)++)
        if (g_strcmp0(name, key_mark_name(*out)) == 0)
            return true;
    return error_set(error, ERR_BAD_REQUEST, "\"mark\" must be read_only or offline");
}

bool decide_mark(struct draft *draft, const struct command *command, struct outcome *outcome,
                 struct error *error)
{
    (void)outcome;
    struct key_room room, text_room;
    struct slice stored;
    enum partdir_mark mark = PARTDIR_MARK_NONE;
    const struct table *table = table_find(draft->map, command->name, error);
    if (!table || !key_check(table->def.key_type, command->key, &room, &stored, error) ||
        (command->body && !mark_read(command->body, &mark, error)))
        return false;
    enum partdir_mark was = key_mark_of_stored(table, stored);
    if (mark == was)
        return true;
    if (!was && table->marks.count == MARKS_MAX)
        return error_set(error, ERR_CONFLICT,
                         "table \"%s\" has %d marks, which is the limit; remove one first", table->def.name,
                         MARKS_MAX);
    change_key_mark(&draft->change, table->id, stored, mark);
    g_autofree char *detail = g_strconcat(mark ? "" : "was ", key_mark_name(mark ? mark : was), NULL);
    draft_record(draft, command,
                 &(struct history){mark ? "mark" : "unmark", table->def.name,
                                   key_text(table->def.key_type, stored, &text_room), .detail = detail});
    return true;
}
