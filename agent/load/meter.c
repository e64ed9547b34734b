#include "agent/load/meter.h"

#include <stdatomic.h>

#include "common/load/shifts.h"

#define LANES 32
#define LANE_SAMPLES 128
/* A counter is kept for this many drains after its last use, so that steady traffic allocates nothing. */
#define IDLE_DRAINS 40

struct counter {
    struct meter_count count;
    unsigned idle;
};

struct tray {
    GHashTable *counters;
    uint64_t seen;
    struct meter_sample samples[LANE_SAMPLES];
};

/* One tray is filled while the other is drained. */
struct lane {
    GMutex lock;
    unsigned filling;
    uint64_t random;
    struct tray trays[2];
};

struct meter {
    struct lane lanes[LANES];
};

static void counter_free(void *context)
{
    g_autofree struct counter *counter = context;
    buf_free(&counter->count.highest);
}

struct meter *meter_new(void)
{
    return g_new0(struct meter, 1);
}

void meter_free(struct meter *meter)
{
    for (struct lane *lane = meter->lanes; lane < meter->lanes + LANES; lane++) {
        for (struct tray *tray = lane->trays; tray < lane->trays + 2; tray++) {
            g_clear_pointer(&tray->counters, g_hash_table_unref);
            for (size_t i = 0; i < LANE_SAMPLES; i++)
                buf_free(&tray->samples[i].key);
        }
    }
    g_free(meter);
}

static struct lane *lane_of(struct meter *meter)
{
    static atomic_uint threads;
    static _Thread_local unsigned number;
    if (!number)
        number = ++threads;
    return &meter->lanes[number % LANES];
}

static struct meter_count *count_of(struct tray *tray, uint32_t table, uint32_t partition)
{
    if (!tray->counters)
        tray->counters = g_hash_table_new_full(partition_key_hash, NULL, NULL, counter_free);
    struct counter *counter = g_hash_table_lookup(tray->counters, partition_key(table, partition));
    if (!counter) {
        counter = g_memdup2(&(struct counter){{table, partition}}, sizeof *counter);
        g_hash_table_insert(tray->counters, partition_key(table, partition), counter);
    }
    counter->idle = 0;
    return &counter->count;
}

/* Reservoir sampling. GRand would cost more than all the rest, so this is Knuth's MMIX generator. */
static struct meter_sample *sample_draw(struct lane *lane, struct tray *tray)
{
    uint64_t index = tray->seen++;
    if (index >= LANE_SAMPLES) {
        lane->random = lane->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        index = (lane->random >> 32) * tray->seen >> 32;
    }
    return index < LANE_SAMPLES ? &tray->samples[index] : NULL;
}

static void group_count(struct lane *lane, const struct table *table, bool writing,
                        const struct row_group *group)
{
    bool failed = group->verdict == ROW_FAILED;
    bool answered = group->verdict == ROW_DONE || (failed && group->code == ERR_PRECONDITION);
    struct key_room room;
    struct slice stored;
    if (!(answered || (failed && writing)) || !key_parse(table->def.key_type, group->key, &room, &stored))
        return;
    struct placement place = table_place_stored(table, stored);
    struct tray *tray = &lane->trays[lane->filling];
    struct meter_count *count = count_of(tray, table->id, place.partition);
    for (uint32_t i = 0; writing && i < group->count; i++) {
        count->changes++;
        count->changed_bytes += group->ops[i].value.len;
    }
    if (!answered)
        return;
    *(writing ? &count->writes : &count->reads) += group->count;
    if (writing && table->def.scheme == SCHEME_RANGE && !place.pinned &&
        slice_compare(stored, buf_slice(&count->highest)) > 0)
        buf_set(&count->highest, stored);
    struct meter_sample *sample = sample_draw(lane, tray);
    if (sample) {
        *sample = (struct meter_sample){table->id, place.partition, writing, group->count, sample->key};
        buf_set(&sample->key, stored);
    }
}

void meter_count(struct meter *meter, const struct map *map, const struct row_request *request)
{
    const struct table *table = request->table_id == ANY_TABLE ? map_table(map, request->table)
                                                               : map_table_by_id(map, request->table_id);
    if (!table)
        return;
    struct lane *lane = lane_of(meter);
    g_mutex_lock(&lane->lock);
    for (uint32_t i = 0; i < request->count; i++)
        group_count(lane, table, request->writing, &request->groups[i]);
    g_mutex_unlock(&lane->lock);
}

static gboolean counter_drain(void *key, void *value, void *context)
{
    (void)key;
    const struct meter_drain *drain = context;
    struct counter *counter = value;
    struct meter_count *count = &counter->count;
    if (counter->idle++)
        return counter->idle > IDLE_DRAINS;
    drain->count(drain->context, count);
    count->reads = count->writes = count->changes = count->changed_bytes = count->highest.len = 0;
    return false;
}

void meter_drain(struct meter *meter, const struct meter_drain *drain)
{
    for (struct lane *lane = meter->lanes; lane < meter->lanes + LANES; lane++) {
        g_mutex_lock(&lane->lock);
        struct tray *tray = &lane->trays[lane->filling];
        lane->filling ^= 1;
        g_mutex_unlock(&lane->lock);
        if (tray->counters)
            g_hash_table_foreach_remove(tray->counters, counter_drain, (void *)drain);
        size_t kept = MIN(tray->seen, LANE_SAMPLES);
        for (size_t i = 0; i < kept; i++) {
            tray->samples[i].weight *= (double)tray->seen / (double)kept;
            drain->sample(drain->context, &tray->samples[i]);
        }
        tray->seen = 0;
    }
}
