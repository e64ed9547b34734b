#include "directory/cli/analyze/mockup.h"

#include "directory/ops/spec.h"

struct table *mockup_new(json_t *definition)
{
    struct table_spec spec;
    struct error error;
    if (!spec_parse(slice_text("mockup"), definition, 0, &spec, &error))
        g_error("%s", error.message);
    g_autofree struct span *spans = g_new0(struct span, spec.partitions);
    g_autofree uint64_t *numbers = g_new(uint64_t, spec.partitions);
    struct wire splits = {buf_slice(&spec.splits)};
    bool hashed = spec.def.scheme == SCHEME_HASH;
    for (uint32_t i = 1; i < spec.partitions; i++) {
        uint64_t start = hashed ? (uint64_t)((((unsigned __int128)i << 64) - 1) / spec.partitions) + 1 : i;
        spans[i] =
            (struct span){spec.def.scheme == SCHEME_RANGE ? wire_bytes(&splits, PARTDIR_KEY_MAX)
                                                          : bound_of_number(start, (uint8_t *)&numbers[i]),
                          i};
    }
    struct table table = {.spans = spans_new(spans, spec.partitions, hashed, &error),
                          .def = spec.def,
                          .partition_count = spec.partitions};
    if (!table.spans)
        g_error("%s", error.message);
    spec_clear(&spec);
    return g_memdup2(&table, sizeof table);
}

void mockup_free(struct table *table)
{
    shared_unref(table->spans);
    g_free(table);
}

json_t *mockup_definition(enum scheme scheme, enum key_type type, uint32_t partitions)
{
    json_t *definition =
        json_pack("{s:s,s:s}", "scheme", scheme_names[scheme], "key_type", key_type_names[type]);
    if (partitions)
        json_object_set_new(definition, "partitions", json_integer(partitions));
    /* What users mean by modulo is id % N. */
    if (scheme == SCHEME_MODULO && type == KEY_INT)
        json_object_set_new(definition, "hash", json_string(hash_names[HASH_IDENTITY]));
    return definition;
}
