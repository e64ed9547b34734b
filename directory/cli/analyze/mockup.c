#include "directory/cli/analyze/mockup.h"

static struct table *mockup_new(struct definition def, const struct span *spans, uint32_t count)
{
    struct error error;
    struct table table = {.spans = spans_new(spans, count, def.scheme == SCHEME_HASH, &error),
                          .def = def,
                          .partition_count = count};
    if (!table.spans)
        g_error("%s", error.message);
    return g_memdup2(&table, sizeof table);
}

/* What users mean by modulo is id % N. */
static enum hash_kind hash_for(enum scheme scheme, enum key_type type)
{
    return scheme == SCHEME_MODULO && type == KEY_INT ? HASH_IDENTITY : HASH_XXH3;
}

struct table *mockup_hashed(enum scheme scheme, enum key_type type, uint32_t partitions)
{
    g_autofree struct span *spans = g_new0(struct span, partitions);
    g_autofree uint64_t *rooms = g_new(uint64_t, partitions);
    for (uint32_t i = 1; i < partitions; i++) {
        uint64_t start = scheme == SCHEME_HASH ? hash_start(i, partitions) : i;
        spans[i] = (struct span){bound_of_number(start, (uint8_t *)&rooms[i]), i};
    }
    return mockup_new((struct definition){scheme, hash_for(scheme, type), type}, spans, partitions);
}

struct table *mockup_ranged(enum key_type type, const json_t *splits)
{
    uint32_t count = (uint32_t)json_array_size(splits) + 1;
    g_autofree struct span *spans = g_new0(struct span, count);
    g_autofree struct key_room *rooms = g_new(struct key_room, count);
    AUTO_BUF scratch = {0};
    for (uint32_t i = 1; i < count; i++) {
        struct slice text;
        struct error error;
        spans[i].partition = i;
        if (!json_read_stored_key(json_array_get(splits, i - 1), type, &scratch, &rooms[i], &text,
                                  &spans[i].from, &error))
            g_error("%s", error.message);
    }
    return mockup_new((struct definition){SCHEME_RANGE, .key_type = type}, spans, count);
}

void mockup_free(struct table *table)
{
    shared_unref(table->spans);
    g_free(table);
}

json_t *mockup_definition(enum scheme scheme, enum key_type type)
{
    enum hash_kind hash = hash_for(scheme, type);
    return json_pack("{s:s,s:s,s:s*}", "scheme", scheme_names[scheme], "key_type", key_type_names[type],
                     "hash", hash == HASH_XXH3 ? NULL : hash_names[hash]);
}
