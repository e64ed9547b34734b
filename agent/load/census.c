#include "agent/load/census.h"

#include <time.h>

/* Reading is charged as if the disk gave this many bytes a microsecond, and waiting at a quarter. */
#define DISK_BYTES_PER_US 500
#define WAITING_DISCOUNT 4
/* Bounds the memory of the extents that are built together. */
#define PINS_AT_ONCE 250000

struct stopwatch {
    int64_t cpu_us;
    int64_t wall_us;
};

static struct stopwatch stopwatch_start(void)
{
    struct timespec cpu;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    return (struct stopwatch){cpu.tv_sec * 1000000 + cpu.tv_nsec / 1000, g_get_monotonic_time()};
}

static int64_t stopwatch_cost(struct stopwatch start, uint64_t scanned)
{
    struct stopwatch now = stopwatch_start();
    int64_t disk_us =
        MAX((now.wall_us - start.wall_us) / WAITING_DISCOUNT, (int64_t)scanned / DISK_BYTES_PER_US);
    return MAX(now.cpu_us - start.cpu_us, disk_us);
}

/* Takes orders of one table from `first` on, since one pass over its spans and pins serves them all. */
static void table_run(struct census *census, struct storage *storage, size_t first, bool *taken)
{
    const struct table *table = map_table_by_id(census->map, census->orders[first].table);
    struct census_order *orders[CENSUS_ORDERS_MAX];
    uint32_t ids[CENSUS_ORDERS_MAX];
    size_t count = 0;
    for (size_t i = first, pins = 0; i < census->count && pins < PINS_AT_ONCE; i++) {
        if (census->orders[i].table != table->id)
            continue;
        taken[i] = true;
        orders[count] = &census->orders[i];
        ids[count] = orders[count]->partition;
        pins += table_partition(table, ids[count++])->pin_count;
    }
    struct stopwatch start = stopwatch_start();
    g_autofree struct extent *extents = g_new(struct extent, count);
    extents_of_partitions(extents, table, ids, count);
    /* Otherwise a table with many pins would spend each allowance on that pass alone. */
    int64_t pass_us = stopwatch_cost(start, 0), overdraft_us = 2 * pass_us;
    census->allowance_us -= pass_us;
    for (size_t i = 0; i < count; i++) {
        if (census->allowance_us + overdraft_us > 0) {
            struct error error;
            start = stopwatch_start();
            orders[i]->done = size_measure(&orders[i]->size, storage, table, ids[i], &extents[i], &error);
            orders[i]->cost_us = stopwatch_cost(start, orders[i]->size.scanned);
            census->allowance_us -= orders[i]->cost_us;
        }
        extent_clear(&extents[i]);
    }
}

void census_run(struct census *census, struct storage *storage)
{
    bool taken[CENSUS_ORDERS_MAX] = {0};
    for (size_t i = 0; i < census->count && census->allowance_us > 0; i++)
        if (!taken[i])
            table_run(census, storage, i, taken);
}

void census_release(struct census *census)
{
    for (size_t i = 0; i < census->count; i++)
        size_clear(&census->orders[i].size);
    shared_unref(census->map);
    g_free(census);
}
