#include "router/map/marks.h"

enum partdir_mark key_mark_of_stored(const struct table *table, struct slice stored)
{
    struct pin entry;
    return pins_find(&table->marks, stored, &entry) ? entry.partition : PARTDIR_MARK_NONE;
}

enum partdir_mark key_mark_of(const struct table *table, struct slice text)
{
    struct key_room room;
    struct slice stored;
    return key_parse(table->def.key_type, text, &room, &stored) ? key_mark_of_stored(table, stored)
                                                                : PARTDIR_MARK_NONE;
}

bool key_mark_permits(const struct table *table, struct slice stored, bool writing, struct error *error)
{
    enum partdir_mark mark = key_mark_of_stored(table, stored);
    if (mark == PARTDIR_MARK_NONE || (mark == PARTDIR_MARK_READ_ONLY && !writing))
        return true;
    struct key_room room;
    return error_set(error, mark == PARTDIR_MARK_OFFLINE ? ERR_KEY_OFFLINE : ERR_KEY_READ_ONLY,
                     "key %s of table \"%s\" is marked %s",
                     quote(key_text(table->def.key_type, stored, &room)).text, table->def.name,
                     key_mark_name(mark));
}

static bool entry_check(void *context, const struct pin *entry, uint32_t was, struct error *error)
{
    (void)context, (void)was;
    return entry->partition == PARTDIR_MARK_READ_ONLY || entry->partition == PARTDIR_MARK_OFFLINE ||
           entry->partition == PARTDIR_NO_PARTITION ||
           error_set(error, ERR_CORRUPT, "a key's mark is unknown");
}

bool key_marks_apply(struct table *table, struct slice entries, struct error *error)
{
    struct pins_update update = {table->def.key_type, .changed = entry_check};
    return pins_apply(&table->marks, entries, &update, error) &&
           (table->marks.count <= MARKS_MAX ||
            error_set(error, ERR_CORRUPT, "table %s has too many marks", table->def.name));
}
