/* A JSON batch, as one group of writes for each key. */
#include "common/rows/gateway.h"

static struct slice keep(struct rows_job *job, struct slice bytes)
{
    void *copy = g_memdup2(bytes.data, bytes.len);
    g_ptr_array_add(job->owned, copy);
    return slice_of(copy, bytes.len);
}

static void *keep_array(struct rows_job *job, size_t count, size_t size)
{
    void *array = g_malloc0_n(count, size);
    g_ptr_array_add(job->owned, array);
    return array;
}

/* jansson writes a real with 17 digits, which would turn 0.1 into 0.10000000000000001. */
static void value_dump(json_t *value, struct buf *out)
{
    g_autofree char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    g_autoptr(json_t) again = text && strpbrk(text, ".e")
                                  ? json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL)
                                  : json_incref(value);
    if (text && json_equal(value, again))
        buf_add_text(out, text);
    else
        json_add(out, value);
}

static bool value_read(json_t *write, struct buf *out, struct error *error)
{
    static const char *const encodings[] = {"json", "text", "base64"};
    json_t *value = json_object_get(write, "value");
    const char *name = encodings[0];
    int encoding;
    if (!json_field_text(write, "encoding", &name, error) ||
        !choice_parse("encoding", slice_text(name), encodings, G_N_ELEMENTS(encodings), &encoding, error))
        return false;
    if (encoding && !json_is_string(value))
        return error_set(error, ERR_BAD_REQUEST, "with encoding \"%s\" the value must be a string", name);
    struct slice text = slice_of(json_string_value(value), json_string_length(value));
    if (encoding == 2)
        return base64_read(text, out, error);
    if (encoding)
        buf_add(out, text.data, text.len);
    else
        value_dump(value, out);
    return !out->failed || error_no_memory(error);
}

static bool condition_read(json_t *write, uint64_t *out, struct error *error)
{
    json_t *version = json_object_get(write, "if_version"), *exists = json_object_get(write, "if_exists");
    int64_t number = 0;
    if ((exists && !json_is_boolean(exists)) || (exists && version))
        return error_set(error, ERR_BAD_REQUEST, "give \"if_version\", or \"if_exists\" as true or false");
    bool ok = json_field_int(write, "if_version", 1, INT64_MAX, &number, error);
    *out = !exists ? (uint64_t)number : json_is_true(exists) ? PARTDIR_IF_PRESENT : PARTDIR_IF_ABSENT;
    return ok;
}

static bool write_read(struct rows_job *job, const struct table *table, json_t *write, struct slice *key,
                       struct row_op *op, struct error *error)
{
    AUTO_BUF scratch = {0};
    struct slice text, stored;
    struct key_room room, text_room;
    if (!json_is_object(write))
        return error_set(error, ERR_BAD_REQUEST, "a write is an object");
    /* A table that is not known here yet may have int keys; its owner checks them. */
    if (!json_only_fields(write, "key, row, value, encoding, delete, if_version, if_exists", error) ||
        !json_read_key(json_object_get(write, "key"), table ? table->def.key_type : KEY_INT, &scratch, &text,
                       error) ||
        !key_check(table ? table->def.key_type : KEY_STRING, text, &room, &stored, error))
        return false;
    *key = keep(job, table ? key_text(table->def.key_type, stored, &text_room) : text);
    json_t *row = json_object_get(write, "row"), *delete = json_object_get(write, "delete");
    if (row && !json_read_key(row, KEY_STRING, &scratch, &text, error))
        return error_set(error, ERR_BAD_REQUEST, "\"row\" must be a string, or {\"base64\":...}");
    op->row = row ? keep(job, text) : (struct slice){0};
    op->kind = json_is_true(delete) ? ROW_DELETE : ROW_PUT;
    if ((delete &&!json_is_boolean(delete)) ||
        (op->kind == ROW_DELETE) == (json_object_get(write, "value") != NULL))
        return error_set(error, ERR_BAD_REQUEST, "give either \"value\" or \"delete\":true");
    scratch.len = 0;
    if (op->kind == ROW_PUT && !value_read(write, &scratch, error))
        return false;
    op->value = keep(job, buf_slice(&scratch));
    return condition_read(write, &op->number, error) && row_op_check(op, true, error);
}

static unsigned key_hash(const void *key)
{
    return (unsigned)hash_text(HASH_XXH3, *(const struct slice *)key);
}

static gboolean key_equal(const void *a, const void *b)
{
    return slice_equal(*(const struct slice *)a, *(const struct slice *)b);
}

bool batch_read(struct rows_job *job, const struct table *table, struct error *error)
{
    g_autoptr(json_t) body = json_read_object(buf_slice(&job->request->body), error);
    if (!body || !json_only_fields(body, "writes, atomic", error))
        return false;
    json_t *writes = json_object_get(body, "writes"), *atomic = json_object_get(body, "atomic");
    size_t count = job->write_count = json_array_size(writes);
    if (!count || (atomic && !json_is_boolean(atomic)))
        return error_set(error, ERR_BAD_REQUEST,
                         "give \"writes\", an array that is not empty, and \"atomic\" as true or false");
    if (count > ROW_OPS_MAX)
        return error_set(error, ERR_TOO_LARGE, "a batch has at most %d writes", ROW_OPS_MAX);

    job->owned = g_ptr_array_new_with_free_func(g_free);
    job->group_of_write = keep_array(job, count, sizeof *job->group_of_write);
    struct row_group *groups = job->rows.groups = keep_array(job, count, sizeof *groups);
    g_autofree struct row_op *ops = g_new0(struct row_op, count);
    g_autoptr(GHashTable) by_key = g_hash_table_new(key_hash, key_equal);
    job->rows.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct slice key;
        if (!write_read(job, table, json_array_get(writes, i), &key, &ops[i], error))
            return error_prefix(error, "writes[%zu]", i);
        struct row_group *group = g_hash_table_lookup(by_key, &key);
        if (!group && job->rows.count && !json_is_false(atomic))
            return error_set(
                error, ERR_BAD_REQUEST,
                "a batch is atomic only within one key, as keys such as %s and %s may have different owners; "
                "make them rows of one key, or pass \"atomic\":false",
                quote(groups->key).text, quote(key).text);
        if (!group) {
            group = &groups[job->rows.count++];
            group->key = key;
            g_hash_table_insert(by_key, &group->key, group);
        }
        group->count++;
        job->group_of_write[i] = (uint32_t)(group - groups);
    }
    struct row_op *next = keep_array(job, count, sizeof *next);
    for (struct row_group *group = groups; group < groups + job->rows.count; group++) {
        group->ops = next;
        next += group->count;
        group->count = 0;
    }
    for (size_t i = 0; i < count; i++) {
        struct row_group *group = &groups[job->group_of_write[i]];
        group->ops[group->count++] = ops[i];
    }
    if (!json_is_false(atomic))
        job->reply = REPLY_WRITTEN;
    return true;
}
