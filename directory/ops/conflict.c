/* Keeping operations from interleaving. */
#include "directory/ops/operation.h"

static void footprint_add(struct footprint *footprint, json_t *steps)
{
    size_t index, inner;
    json_t *step, *id;
    json_array_foreach (steps, index, step) {
        json_t *many = json_object_get(step, "partitions");
        footprint->everywhere |= json_is_null(many);
        footprint->exclusive |= name_is_listed("hand_over, add_copy, split, merge, move_range",
                                               json_string_value(json_object_get(step, "step")));
        json_array_foreach (many, inner, id)
            g_hash_table_add(footprint->ids, GSIZE_TO_POINTER(json_integer_value(id) + 1));
        for (const char *const *name = (const char *const[]){"partition", "with", "other", NULL}; *name;
             name++)
            if (json_is_integer(id = json_object_get(step, *name)))
                g_hash_table_add(footprint->ids, GSIZE_TO_POINTER(json_integer_value(id) + 1));
    }
}

static struct footprint footprint_of(json_t *steps)
{
    struct footprint footprint = {g_hash_table_new(NULL, NULL)};
    footprint_add(&footprint, steps);
    return footprint;
}

struct footprint footprint_of_running(const struct draft *draft, const struct table *table)
{
    struct footprint footprint = footprint_of(NULL);
    g_autoptr(GPtrArray) running = ledger_list(draft->ledger, LEDGER_RUNNING);
    for (size_t i = 0; i < running->len; i++) {
        g_autoptr(json_t) operation = note_json(running->pdata[i]);
        if (operation_table(draft, operation) == table)
            footprint_add(&footprint, json_object_get(operation, "steps"));
    }
    return footprint;
}

bool footprint_has(const struct footprint *footprint, uint32_t partition)
{
    return footprint->everywhere || g_hash_table_contains(footprint->ids, GSIZE_TO_POINTER(partition + 1));
}

void footprint_clear(struct footprint *footprint)
{
    g_hash_table_unref(footprint->ids);
}

static gboolean is_in(void *id, void *same, void *set)
{
    (void)same;
    return g_hash_table_contains(set, id);
}

bool conflict_check(const struct draft *draft, const struct table *table, json_t *steps, json_t *yielding,
                    struct error *error)
{
    g_autoptr(GPtrArray) running = ledger_list(draft->ledger, LEDGER_RUNNING);
    if (!running->len)
        return true;
    __attribute__((cleanup(footprint_clear))) struct footprint mine = footprint_of(steps);
    /* Without rows a key moves in one commit, and then follows its partition wherever that goes. */
    if (!mine.exclusive && table->def.store == STORE_NONE)
        return true;
    for (size_t i = 0; i < running->len; i++) {
        g_autoptr(json_t) other = note_json(running->pdata[i]);
        if (operation_table(draft, other) != table)
            continue;
        __attribute__((cleanup(footprint_clear))) struct footprint theirs =
            footprint_of(json_object_get(other, "steps"));
        if (!(mine.exclusive || theirs.exclusive) ||
            !(mine.everywhere || theirs.everywhere || g_hash_table_find(theirs.ids, is_in, mine.ids)))
            continue;
        if (yielding && operation_is(other, KIND_BALANCE))
            json_array_append(yielding, other);
        else
            return error_set(error, ERR_CONFLICT, "operation %lld is still running on the same partition",
                             number_of(other, "id"));
    }
    return true;
}

const struct transfer *transfer_of_key(const struct table *table, struct slice stored, struct pin *pin)
{
    for (uint32_t i = 0; i < table_transfer_count(table); i++)
        if (pins_find(&table->transfers->at[i]->keys, stored, pin))
            return table->transfers->at[i];
    return NULL;
}
