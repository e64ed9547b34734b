/* Table handles and routing. */
#include <search.h>
#include <stdlib.h>

#include "router/feed/express.h"
#include "router/feed/router.h"
#include "router/map/marks.h"

/* Up to here XXH3 takes so few registers that a route saves none. */
#define SHORT_KEY 16

static int handle_compare(const void *a, const void *b)
{
    uint32_t x = ((const struct partdir_table *)a)->id, y = ((const struct partdir_table *)b)->id;
    return (x > y) - (x < y);
}

enum partdir_status partdir_table(struct partdir_router *router, const char *name, struct partdir_table **out)
{
    if (!router || !name || !out)
        return PARTDIR_INVALID;
    *out = NULL;
    AUTO_MAP map = cell_acquire(&router->cell);
    const struct table *table = map ? map_table(map, slice_text(name)) : NULL;
    if (!table)
        return map ? PARTDIR_NOT_FOUND : PARTDIR_FORKED;
    struct partdir_table *handle = malloc(sizeof *handle);
    if (!handle)
        return PARTDIR_NO_MEMORY;
    *handle = (struct partdir_table){router, table->id, table_is_plain_hash(table) ? SHORT_KEY : 0,
                                     table->def.key_type};
    memcpy(handle->name, table->def.name, sizeof handle->name);
    pthread_mutex_lock(&router->lock);
    struct partdir_table **kept = tsearch(handle, &router->handles, handle_compare);
    *out = kept ? *kept : NULL;
    pthread_mutex_unlock(&router->lock);
    if (*out != handle)
        free(handle);
    return *out ? PARTDIR_OK : PARTDIR_NO_MEMORY;
}

/* Enters the cell whatever the result. */
static inline enum partdir_status enter(const struct partdir_table *handle, const struct map **map,
                                        const struct table **table)
{
    *map = cell_enter(&handle->router->cell);
    *table = *map ? map_table_by_id(*map, handle->id) : NULL;
    return *table ? PARTDIR_OK : *map ? PARTDIR_DROPPED : PARTDIR_FORKED;
}

_Static_assert(offsetof(struct partdir_route, mark) == offsetof(struct partdir_route, stale) + 1,
               "one store sets both");

/* Also clears the mark, in the same store. */
static inline void stale_write(const struct partdir_router *router, struct partdir_route *out)
{
    uint16_t both = htole16(atomic_load_explicit(&router->stale, memory_order_relaxed));
    memcpy((char *)out + offsetof(struct partdir_route, stale), &both, sizeof both);
}

static inline void route_fill(const struct partdir_table *handle, const struct map *map,
                              const struct table *table, struct placement placement,
                              struct partdir_route *out)
{
    const struct partition *partition =
        placement.status == PARTDIR_OK ? paged_at(table->partitions, placement.partition) : NULL;
    out->owner = partition ? &map_leader(map, partition)->owner : NULL;
    out->epoch = partition ? partition->epoch : 0;
    out->version = map ? map->mark.version : 0;
    out->partition = placement.partition;
    stale_write(handle->router, out);
    out->status = placement.status;
    out->pinned = placement.pinned;
}

static inline void routes_fill(const struct partdir_table *handle, const struct map *map,
                               const struct table *table, const struct partdir_key *keys, size_t count,
                               struct partdir_route *out)
{
    for (size_t done = 0; done < count; done += PLACE_BATCH) {
        struct placement placements[PLACE_BATCH];
        size_t group = count - done < PLACE_BATCH ? count - done : PLACE_BATCH;
        table_place_batch(table, keys + done, group, placements);
        for (size_t i = 0; i < group; i++)
            route_fill(handle, map, table, placements[i], &out[done + i]);
    }
}

/* For a table that is not in map->unmarked: it has marks, or is gone. */
__attribute__((noinline)) static enum partdir_status routes_with_marks(const struct partdir_table *handle,
                                                                       const struct partdir_key *keys,
                                                                       size_t count,
                                                                       struct partdir_route *out)
{
    const struct map *map;
    const struct table *table;
    enum partdir_status status = enter(handle, &map, &table);
    if (table)
        routes_fill(handle, map, table, keys, count, out);
    for (size_t i = 0; i < count; i++) {
        if (table)
            out[i].mark = key_mark_of(table, slice_of(keys[i].data, keys[i].len));
        else
            route_fill(handle, map, NULL, (struct placement){PARTDIR_NO_PARTITION, status}, &out[i]);
    }
    cell_leave();
    return status;
}

__attribute__((noinline)) static enum partdir_status
route_with_mark(const struct partdir_table *table, const void *key, size_t key_len, struct partdir_route *out)
{
    routes_with_marks(table, &(struct partdir_key){key, key_len}, 1, out);
    return out->status;
}

__attribute__((flatten, noinline)) static enum partdir_status
route_any(const struct partdir_table *table, const void *key, size_t key_len, struct partdir_route *out)
{
    const struct map *map = cell_enter(&table->router->cell);
    const struct table *current = map ? paged_get(map->unmarked, table->id) : NULL;
    if (__builtin_expect(!current, 0)) {
        cell_leave();
        return route_with_mark(table, key, key_len, out);
    }
    struct placement placement = table_place(current, slice_of(key, key_len));
    route_fill(table, map, current, placement, out);
    cell_leave();
    return out->status;
}

static inline void express_write(const struct partdir_router *router, const struct map *map,
                                 const struct express *express, struct slice key, struct partdir_route *out)
{
    out->version = map->mark.version;
    out->status = PARTDIR_OK;
    out->pinned = false;
    stale_write(router, out);
    uint32_t id = spans_hash_partition(express->spans, XXH3_64bits(key.data, key.len));
    out->owner = express->routes[id].owner;
    out->epoch = express->routes[id].epoch;
    out->partition = id;
}

static inline enum partdir_status route_express(const struct partdir_table *table, const void *key,
                                                size_t key_len, struct partdir_route *out)
{
    const struct map *map = cell_enter(&table->router->cell);
    const struct express *express = map ? paged_get(map->express, table->id) : NULL;
    if (__builtin_expect(!express, 0)) {
        cell_leave();
        return route_any(table, key, key_len, out);
    }
    express_write(table->router, map, express, slice_of(key, key_len), out);
    cell_leave();
    return PARTDIR_OK;
}

__attribute__((flatten, noinline)) static enum partdir_status
route_other(const struct partdir_table *table, const void *key, size_t key_len, struct partdir_route *out)
{
    return table->short_key && key_len - 1 < PARTDIR_KEY_MAX ? route_express(table, key, key_len, out)
                                                             : route_any(table, key, key_len, out);
}

/* The same code twice: in this copy the compiler knows that nothing needs a call. */
__attribute__((flatten)) enum partdir_status partdir_route(const struct partdir_table *table, const void *key,
                                                           size_t key_len, struct partdir_route *out)
{
    if (__builtin_expect(key_len - 1 < (table->short_key & SHORT_KEY) && cell_knows_thread(), 1))
        return route_express(table, key, key_len, out);
    return route_other(table, key, key_len, out);
}

__attribute__((flatten)) enum partdir_status partdir_route_batch(const struct partdir_table *table,
                                                                 const struct partdir_key *keys, size_t count,
                                                                 struct partdir_route *out)
{
    const struct map *map = cell_enter(&table->router->cell);
    const struct table *current = map ? paged_get(map->unmarked, table->id) : NULL;
    if (__builtin_expect(!current, 0)) {
        cell_leave();
        return routes_with_marks(table, keys, count, out);
    }
    const struct express *express = paged_get(map->express, table->id);
    size_t done = 0;
    for (; express && done < count && keys[done].len - 1 < PARTDIR_KEY_MAX; done++)
        express_write(table->router, map, express, slice_of(keys[done].data, keys[done].len), &out[done]);
    if (done < count)
        routes_fill(table, map, current, keys + done, count - done, out + done);
    cell_leave();
    return PARTDIR_OK;
}

enum partdir_status partdir_followers(const struct partdir_table *table, uint32_t partition,
                                      const struct partdir_owner **out, size_t capacity, size_t *count)
{
    const struct map *map;
    const struct table *current;
    enum partdir_status status = enter(table, &map, &current);
    const struct partition *found = current ? table_partition(current, partition) : NULL;
    *count = found ? found->follower_count : 0;
    for (size_t i = 0; found && i < found->follower_count && i < capacity; i++)
        out[i] = &map_agent(map, found->followers[i])->owner;
    cell_leave();
    return current && !found ? PARTDIR_NOT_FOUND : status;
}
