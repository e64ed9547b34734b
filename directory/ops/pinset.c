#include "directory/ops/pinset.h"

#define PREFETCH_AHEAD 16

struct item {
    uint64_t hash;
    uint32_t offset;
    uint32_t origin;
};

static struct item *items_of(const struct pinset *set)
{
    return (struct item *)set->index.data;
}

size_t pinset_count(const struct pinset *set)
{
    return set->index.len / sizeof(struct item);
}

static uint64_t hash_of(const struct pinset *set, struct slice stored)
{
    return pins_hash(&(struct pins){.seed = set->seed}, stored);
}

bool pinset_add(struct pinset *set, struct slice stored, uint32_t target, uint32_t origin,
                struct error *error)
{
    if (pinset_count(set) == PINS_MAX || set->entries.len > INT32_MAX)
        return error_set(error, ERR_TOO_LARGE, "a table holds at most %d pins", PINS_MAX);
    struct item item = {hash_of(set, stored), (uint32_t)set->entries.len, origin};
    pin_put(&set->entries, &(struct pin){stored, target});
    buf_add(&set->index, &item, sizeof item);
    return !(set->entries.failed || set->index.failed) || error_no_memory(error);
}

static struct pin item_pin(const struct pinset *set, const struct item *item)
{
    struct pin pin = {0};
    pin_next(&(struct slice){set->entries.data + item->offset, set->entries.len - item->offset}, &pin);
    return pin;
}

struct pin pinset_at(const struct pinset *set, size_t position)
{
    /* Callers go in order of hash, which is no order in memory. */
    if (position + PREFETCH_AHEAD < pinset_count(set))
        __builtin_prefetch(set->entries.data + items_of(set)[position + PREFETCH_AHEAD].offset);
    return item_pin(set, &items_of(set)[position]);
}

/* Keys are read only when hashes are equal, which nearly always means a repeat. */
static int key_order(const struct pinset *set, const struct item *a, const struct item *b)
{
    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    return slice_compare(item_pin(set, a).key, item_pin(set, b).key);
}

static int item_compare(const void *left, const void *right, void *set)
{
    const struct item *a = left, *b = right;
    int order = key_order(set, a, b);
    return order ? order : (a->origin > b->origin) - (a->origin < b->origin);
}

bool pinset_finish(struct pinset *set, struct pin_clash *clash)
{
    struct item *items = items_of(set);
    size_t count = pinset_count(set), kept = 0;
    *clash = (struct pin_clash){0};
    if (count)
        qsort_r(items, count, sizeof *items, item_compare, set);
    for (size_t i = 0; i < count; i++) {
        if (!kept || key_order(set, &items[kept - 1], &items[i]) != 0) {
            items[kept++] = items[i];
            continue;
        }
        struct pin pin = item_pin(set, &items[i]);
        if (pin.partition != item_pin(set, &items[kept - 1]).partition &&
            (!clash->key.data || items[i].origin < clash->second))
            *clash = (struct pin_clash){pin.key, items[kept - 1].origin, items[i].origin};
    }
    set->index.len = kept * sizeof *items;
    return !clash->key.data;
}

struct search {
    const struct pinset *set;
    uint64_t hash;
    struct slice key;
};

static int search_compare(const void *wanted, const void *candidate)
{
    const struct search *search = wanted;
    const struct item *item = candidate;
    if (search->hash != item->hash)
        return search->hash < item->hash ? -1 : 1;
    return slice_compare(search->key, item_pin(search->set, item).key);
}

bool pinset_holds(const struct pinset *set, struct slice stored)
{
    struct search search = {set, hash_of(set, stored), stored};
    return pinset_count(set) &&
           bsearch(&search, items_of(set), pinset_count(set), sizeof(struct item), search_compare);
}

void pinset_clear(struct pinset *set)
{
    buf_free(&set->entries);
    buf_free(&set->index);
}
