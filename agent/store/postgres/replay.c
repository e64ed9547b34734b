#include "agent/store/postgres/replay.h"

#include "agent/store/postgres/phrases.h"

static void value_add(struct replay *replay, const struct column *column, struct cell cell)
{
    if (cell.kind == CELL_UNCHANGED) {
        g_string_append(replay->sql, column->name);
        return;
    }
    g_ptr_array_add(replay->parameters, cell.kind == CELL_TEXT ? (void *)cell.text.data : NULL);
    g_string_append_printf(replay->sql, "$%u::%s", replay->parameters->len, column->type);
}

static void where_add(struct replay *replay, const struct move *move, const struct cell *old)
{
    const struct relation *relation = replay->relation;
    const char *joint = " WHERE ";
    for (unsigned i = 0; i < relation->column_count; i++) {
        if (!relation->columns[i].key)
            continue;
        g_string_append_printf(replay->sql, "%s%s = ", joint, relation->columns[i].name);
        value_add(replay, &relation->columns[i], old[i]);
        joint = " AND ";
    }
    if (replay->certain)
        return;
    /* The change may be a neighbour's, whose key one of the target's own tenants also uses. */
    g_autofree char *key = phrase_key(move->tenants->type, relation->tenant);
    g_string_append_printf(replay->sql, " AND %s <@ (SELECT spans FROM partdir.moves WHERE number = %d)", key,
                           move->number);
}

static void insert_add(struct replay *replay, const struct cell *new)
{
    const struct relation *relation = replay->relation;
    g_string_append_printf(replay->sql, "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT ", relation->name,
                           relation->column_list);
    for (unsigned i = 0; i < relation->column_count; i++) {
        g_string_append(replay->sql, i ? ", " : "");
        value_add(replay, &relation->columns[i], new[i]);
    }
}

/* UPDATE cannot set an ALWAYS identity, so it serves only if each is known to be as it was. */
static bool updatable(const struct relation *relation, const struct cell *old, const struct cell *new)
{
    bool settable = false;
    for (unsigned i = 0; i < relation->column_count; i++) {
        const struct column *column = &relation->columns[i];
        if (column->always && !(column->key && slice_equal(old[i].text, new[i].text)))
            return false;
        settable |= !column->always;
    }
    return settable;
}

static void update_add(struct replay *replay, const struct move *move, const struct cell *old,
                       const struct cell *new)
{
    const struct relation *relation = replay->relation;
    if (!updatable(relation, old, new)) {
        g_string_append_printf(replay->sql, "WITH was AS (DELETE FROM %s", relation->name);
        where_add(replay, move, old);
        g_string_append(replay->sql, " RETURNING *) ");
        insert_add(replay, new);
        g_string_append(replay->sql, " FROM was");
        return;
    }
    g_string_append_printf(replay->sql, "UPDATE %s", relation->name);
    const char *joint = " SET ";
    for (unsigned i = 0; i < relation->column_count; i++) {
        if (relation->columns[i].always)
            continue;
        g_string_append_printf(replay->sql, "%s%s = ", joint, relation->columns[i].name);
        value_add(replay, &relation->columns[i], new[i]);
        joint = ", ";
    }
    where_add(replay, move, old);
}

bool replay_read(struct replay *replay, const struct move *move, enum record kind, struct wire *in)
{
    const struct relation *relation = &move->catalog->relations[wire_number(in, move->catalog->count - 1)];
    size_t count = relation->column_count;
    g_autofree struct cell *old = g_new0(struct cell, 2 * count);
    struct cell *new = old + count;
    for (size_t i = 0; kind != RECORD_INSERT && i < count; i++)
        if (relation->columns[i].key && (old[i] = cell_take(in)).kind != CELL_TEXT)
            return false;
    for (size_t i = 0; kind != RECORD_DELETE && i < count; i++)
        new[i] = cell_take(in);
    if (in->failed)
        return false;

    g_string_truncate(replay->sql, 0);
    g_ptr_array_set_size(replay->parameters, 0);
    replay->relation = relation;
    replay->certain = kind != RECORD_DELETE && new[relation->tenant_column].kind == CELL_TEXT;
    if (kind == RECORD_INSERT) {
        insert_add(replay, new);
    } else if (kind == RECORD_UPDATE) {
        update_add(replay, move, old, new);
    } else {
        g_string_append_printf(replay->sql, "DELETE FROM %s", relation->name);
        where_add(replay, move, old);
    }
    return true;
}
