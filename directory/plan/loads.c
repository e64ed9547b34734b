#include "directory/plan/loads.h"

struct loads {
    GHashTable *gauges;
};

static void *gauge_key(uint64_t table, uint64_t partition)
{
    return GSIZE_TO_POINTER(table << 32 | partition);
}

static guint gauge_hash(const void *key)
{
    return (guint)(GPOINTER_TO_SIZE(key) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static void gauge_free(void *context)
{
    g_autofree struct gauge *gauge = context;
    g_bytes_unref(gauge->hot_key);
    g_bytes_unref(gauge->busy_middle);
    g_bytes_unref(gauge->size_middle);
}

struct loads *loads_new(void)
{
    struct loads loads = {g_hash_table_new_full(gauge_hash, NULL, NULL, gauge_free)};
    return g_memdup2(&loads, sizeof loads);
}

void loads_free(struct loads *loads)
{
    if (loads)
        g_hash_table_unref(loads->gauges);
    g_free(loads);
}

struct gauge *loads_add(struct loads *loads, uint32_t table, uint32_t partition)
{
    struct gauge *gauge = g_hash_table_lookup(loads->gauges, gauge_key(table, partition));
    if (!gauge)
        g_hash_table_insert(loads->gauges, gauge_key(table, partition), gauge = g_new0(struct gauge, 1));
    return gauge;
}

const struct gauge *loads_find(const struct loads *loads, uint32_t table, uint32_t partition)
{
    static const struct gauge none;
    const struct gauge *gauge =
        loads ? g_hash_table_lookup(loads->gauges, gauge_key(table, partition)) : NULL;
    return gauge ? gauge : &none;
}
