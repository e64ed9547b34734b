#include "directory/ops/spec.h"

#include "common/labels/labels.h"

#define HASH_PARTITIONS 256
#define SPLIT_BYTES_MIN (1 << 20)

#define EVERY_SCHEME "scheme, key_type, store, " CHANGEABLE_FIELDS ", "
static const char *const scheme_fields[SCHEME_COUNT] = {
    [SCHEME_HASH] = EVERY_SCHEME "partitions, hash",
    [SCHEME_MODULO] = EVERY_SCHEME "partitions, hash",
    [SCHEME_RANGE] = EVERY_SCHEME "splits",
    [SCHEME_LIST] = EVERY_SCHEME "lists, default",
    [SCHEME_DIRECTORY] = EVERY_SCHEME "partitions, assign",
};

/* The first choice is the default. */
static bool field_choice(json_t *body, const char *name, const char *const *choices, size_t count, int *out,
                         struct error *error)
{
    const char *text = choices[0];
    return json_field_text(body, name, &text, error) &&
           choice_parse(name, slice_text(text), choices, count, out, error);
}

bool redundancy_parse(json_t *body, struct redundancy *out, struct error *error)
{
    int64_t replicas = 0, min_in_sync = 0;
    bool ok = json_field_int(body, "replicas", 1, REPLICAS_MAX, &replicas, error) &&
              json_field_int(body, "min_in_sync", 1, REPLICAS_MAX, &min_in_sync, error);
    *out = (struct redundancy){(uint8_t)replicas, (uint8_t)min_in_sync, (uint8_t)min_in_sync};
    return ok;
}

bool policy_parse(json_t *body, struct policy *policy, char **labels, struct error *error)
{
    json_t *automatic = json_object_get(body, "auto_balance"), *asked = json_object_get(body, "labels");
    int64_t split_bytes =
        json_is_null(json_object_get(body, "split_bytes")) ? 0 : (int64_t)policy->split_bytes;
    if (automatic && !json_is_boolean(automatic) && !json_is_null(automatic))
        return error_set(error, ERR_BAD_REQUEST, "\"auto_balance\" must be true or false");
    if (!json_field_int(body, "split_bytes", SPLIT_BYTES_MIN, VERSION_MAX, &split_bytes, error) ||
        (asked && !labels_from_json(asked, labels, error)))
        return false;
    *policy = (struct policy){asked ? *labels : policy->labels, (uint64_t)split_bytes,
                              json_is_boolean(automatic) ? json_is_false(automatic) : policy->manual,
                              policy->settings};
    return true;
}

static bool definition_parse(json_t *body, struct table_spec *spec, struct error *error)
{
    int scheme, hash, key_type, assign;
    const char *store = json_object_get(body, "postgres") ? "postgres"
                        : json_object_get(body, "exec")   ? "exec"
                                                          : NULL;
    if (!field_choice(body, "scheme", scheme_names, SCHEME_COUNT, &scheme, error))
        return false;
    if (!json_field_text(body, "store", &store, error) ||
        (store && !store_parse(store, &spec->def.store, error)))
        return false;
    if (!json_only_fields(body, scheme_fields[scheme], error))
        return error_prefix(error, "in a %s table", scheme_names[scheme]);
    if (!field_choice(body, "hash", hash_names, HASH_KIND_COUNT, &hash, error) ||
        !field_choice(body, "key_type", key_type_names, KEY_TYPE_COUNT, &key_type, error) ||
        !field_choice(body, "assign", assign_names, ASSIGN_COUNT, &assign, error) ||
        !redundancy_parse(body, &spec->def.copies, error))
        return false;
    if (!hash_is_wide(hash) && scheme != SCHEME_MODULO)
        return error_set(error, ERR_BAD_REQUEST, "hash \"%s\" is only for the modulo scheme",
                         hash_names[hash]);
    if (hash == HASH_IDENTITY && key_type != KEY_INT)
        return error_set(error, ERR_BAD_REQUEST, "hash \"identity\" needs \"key_type\":\"int\"");
    spec->store_given = store;
    spec->def.scheme = scheme;
    spec->def.hash = hash;
    spec->def.key_type = key_type;
    spec->def.assign = assign;
    return true;
}

static bool splits_parse(json_t *splits, struct table_spec *spec, struct error *error)
{
    if (splits && !json_is_null(splits) &&
        (!json_is_array(splits) || json_array_size(splits) >= PARTITIONS_MAX))
        return error_set(error, ERR_BAD_REQUEST, "\"splits\" must be an array of fewer than %d keys",
                         PARTITIONS_MAX);
    AUTO_BUF scratch = {0};
    size_t index, previous_len = 0;
    json_t *split;
    json_array_foreach (splits, index, split) {
        struct key_room room;
        struct slice text, stored;
        if (!json_read_stored_key(split, spec->def.key_type, &scratch, &room, &text, &stored, error))
            return error_prefix(error, "splits[%zu]", index);
        if (index &&
            slice_compare(slice_of(spec->splits.data + spec->splits.len - previous_len, previous_len),
                          stored) >= 0)
            return error_set(
                error, ERR_BAD_REQUEST,
                "\"splits\" must be sorted in ascending %s order without repeats, but splits[%zu], %s, "
                "is not above the one before",
                spec->def.key_type == KEY_INT ? "numeric" : "byte", index, quote(text).text);
        wire_put_bytes(&spec->splits, stored);
        previous_len = stored.len;
        if (spec->splits.failed)
            return error_no_memory(error);
    }
    spec->partitions = (uint32_t)json_array_size(splits) + 1;
    return true;
}

static bool list_parse(json_t *list, uint32_t partition, struct table_spec *spec, struct error *error)
{
    if (!json_is_array(list))
        return error_set(error, ERR_BAD_REQUEST, "lists[%u] must be an array of keys", partition);
    AUTO_BUF scratch = {0};
    size_t index;
    json_t *key;
    json_array_foreach (list, index, key) {
        struct key_room room;
        struct slice text, stored;
        if (!json_read_stored_key(key, spec->def.key_type, &scratch, &room, &text, &stored, error) ||
            !pinset_add(&spec->lists, stored, partition, partition, error))
            return error_prefix(error, "lists[%u][%zu]", partition, index);
    }
    return true;
}

static bool lists_parse(json_t *body, struct table_spec *spec, struct error *error)
{
    json_t *lists = json_object_get(body, "lists");
    if (!json_array_size(lists) || json_array_size(lists) > PARTITIONS_MAX)
        return error_set(error, ERR_BAD_REQUEST, "a list table needs \"lists\": from 1 to %d arrays of keys",
                         PARTITIONS_MAX);
    spec->partitions = (uint32_t)json_array_size(lists);
    for (uint32_t i = 0; i < spec->partitions; i++)
        if (!list_parse(json_array_get(lists, i), i, spec, error))
            return false;
    struct pin_clash clash;
    struct key_room room;
    if (!pinset_finish(&spec->lists, &clash))
        return error_set(error, ERR_BAD_REQUEST, "the lists overlap: key %s is in lists[%u] and lists[%u]",
                         quote(key_text(spec->def.key_type, clash.key, &room)).text, clash.first,
                         clash.second);
    int64_t fallback = PARTDIR_NO_PARTITION;
    bool ok = json_field_int(body, "default", 0, spec->partitions - 1, &fallback, error);
    spec->fallback = (uint32_t)fallback;
    return ok;
}

static bool count_parse(json_t *body, struct table_spec *spec, struct error *error)
{
    int64_t count = spec->def.scheme == SCHEME_HASH ? HASH_PARTITIONS : 0;
    if (!json_field_int(body, "partitions", 1, PARTITIONS_MAX, &count, error))
        return false;
    spec->partitions = (uint32_t)count;
    return count || spec->def.scheme != SCHEME_MODULO ||
           error_set(error, ERR_BAD_REQUEST, "a modulo table needs \"partitions\"");
}

/* Stored with the table: a change here would make a repeated request a conflict. The store and replicas
 * depend on the cluster, and are compared by themselves. */
static uint64_t digest_of(const struct table_spec *spec)
{
    const struct definition *def = &spec->def;
    const uint64_t fields[] = {def->scheme, def->hash,        def->key_type, def->assign,
                               1,           spec->partitions, spec->fallback};
    AUTO_BUF all = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        wire_put_number(&all, fields[i]);
    buf_add(&all, spec->splits.data, spec->splits.len);
    spec_put_lists(spec, &all);
    return hash_text(HASH_XXH3, buf_slice(&all));
}

void spec_put_lists(const struct table_spec *spec, struct buf *entries)
{
    for (size_t i = 0; i < pinset_count(&spec->lists); i++) {
        struct pin pin = pinset_at(&spec->lists, i);
        pin_put(entries, &pin);
    }
}

bool spec_parse(struct slice name, json_t *body, uint64_t cluster, struct table_spec *out,
                struct error *error)
{
    *out = (struct table_spec){.fallback = PARTDIR_NO_PARTITION, .lists = {cluster}};
    if (!name_check("table name", name, error) || !definition_parse(body, out, error))
        return false;
    memcpy(out->def.name, name.data, name.len);
    bool ok = out->def.scheme == SCHEME_RANGE  ? splits_parse(json_object_get(body, "splits"), out, error)
              : out->def.scheme == SCHEME_LIST ? lists_parse(body, out, error)
                                               : count_parse(body, out, error);
    out->policy = json_incref(body);
    out->def.digest = ok ? digest_of(out) : 0;
    return ok;
}

void spec_clear(struct table_spec *spec)
{
    json_decref(spec->policy);
    buf_free(&spec->splits);
    pinset_clear(&spec->lists);
}
