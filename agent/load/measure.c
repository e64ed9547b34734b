#include "agent/load/measure.h"

#include "agent/load/halves.h"
#include "common/bytes/bytes.h"

#define STRETCH_BYTES (256 << 10)
#define STRATA 32
/* Where the extent is the whole table, most stretches belong to other partitions. */
#define STRATA_WHOLE_TABLE 1024
/* Each point of the middle weighs at most this fraction of what came before it, or is one key. */
#define POINT_SHARE 64
/* Longer than any run of 00 and ff that an int or uuid key has. */
#define PADDING_MAX 40

/* A stretch that was read, and the part after it that was skipped. */
struct stratum {
    size_t first_point;
    uint64_t rows;
    uint64_t scanned;
    uint64_t disk;
    uint64_t skipped; /* on disk */
};

struct measure {
    struct walk walk;
    struct storage *storage;
    const struct extent *extent;
    uint64_t *offsets; /* of each range, on a disk that held only the extent; then its whole size */
    uint32_t partition;

    struct buf key; /* the one that the walk is in */
    bool ours;
    bool pinned;
    bool unseen; /* it has had no row yet */
    struct buf highest;
    uint64_t bytes;
    uint64_t scanned;
    uint64_t pause_at;
    GArray *points;
    struct stratum stratum;
};

/* Keys of other partitions are read too, as they take their share of a stretch. */
static bool key_enter(struct walk *walk, struct slice stored)
{
    struct measure *measure = (struct measure *)walk;
    struct placement place = table_place_stored(walk->table, stored);
    measure->ours = place.partition == measure->partition;
    measure->pinned = place.pinned;
    measure->unseen = true;
    buf_set(&measure->key, stored);
    return true;
}

static void row_add(struct measure *measure, size_t bytes)
{
    GArray *points = measure->points;
    bool first = points->len == measure->stratum.first_point;
    if (first ||
        (measure->unseen &&
         g_array_index(points, struct point, points->len - 1).weight * POINT_SHARE >= (double)measure->bytes))
        points_add(points, measure->walk.table, buf_slice(&measure->key), 0);
    if (measure->unseen && !measure->pinned)
        buf_set(&measure->highest, buf_slice(&measure->key));
    measure->unseen = false;
    g_array_index(points, struct point, points->len - 1).weight += (double)bytes;
    measure->bytes += bytes;
    measure->stratum.rows++;
}

static bool record_add(struct walk *walk, const struct record *record)
{
    struct measure *measure = (struct measure *)walk;
    size_t bytes = record_size(record);
    if (measure->ours && record_is_row(record))
        row_add(measure, bytes);
    measure->stratum.scanned += bytes;
    return (measure->scanned += bytes) < measure->pause_at;
}

static uint64_t offset_of(const struct measure *measure, struct slice key)
{
    const struct extent *extent = measure->extent;
    size_t index = range_find(extent->ranges, extent->count, key);
    return measure->offsets[index] +
           (index < extent->count ? storage_size(measure->storage, extent->ranges[index].from, key) : 0);
}

/* Finds a place up to `slack` before the offset, a byte at a time. A large value may leave no such place, and
 * the search then ends up padding that value's key. */
static void place_at(const struct measure *measure, uint64_t offset, uint64_t slack, struct buf *place)
{
    uint64_t reached = 0;
    for (size_t padding = 0; reached + slack < offset && padding < PADDING_MAX && buf_reserve(place, 1);) {
        uint8_t byte = 0, *last = &place->data[place->len++];
        for (unsigned bit = 0x80; bit; bit >>= 1) {
            *last = (uint8_t)(byte | bit);
            uint64_t tried = offset_of(measure, buf_slice(place));
            if (tried <= offset) {
                byte = *last;
                reached = tried;
            }
        }
        *last = byte;
        padding = byte == 0 || byte == 0xff ? padding + 1 : 0;
    }
}

/* A stretch goes on until it covers enough of the disk, and the last is never skipped, so rows that are only
 * in memory as yet, at the end of a growing partition, are counted. */
static void strata_read(struct measure *measure, struct cursor *cursor, size_t wanted, GArray *strata)
{
    const struct extent *extent = measure->extent;
    uint64_t total = measure->offsets[extent->count], stride = total / wanted;
    for (uint64_t start = 0;;) {
        measure->pause_at = total <= MEASURE_EXACT_BYTES ? UINT64_MAX : measure->scanned + STRETCH_BYTES;
        if (walk_ranges(&measure->walk, cursor, extent->ranges, extent->count))
            break;
        uint64_t end = offset_of(measure, buf_slice(&measure->walk.resume));
        if (end < start + STRETCH_BYTES)
            continue;
        measure->stratum.disk = end - start;
        uint64_t next = MIN(start + stride, total - STRETCH_BYTES);
        AUTO_BUF place = {0};
        if (next > end + STRETCH_BYTES)
            place_at(measure, next, (next - end) / 4, &place);
        start = end;
        if (slice_compare(buf_slice(&place), buf_slice(&measure->walk.resume)) > 0) {
            buf_set(&measure->walk.resume, buf_slice(&place));
            start = offset_of(measure, buf_slice(&place));
        }
        measure->stratum.skipped = start > end ? start - end : 0;
        g_array_append_val(strata, measure->stratum);
        measure->stratum = (struct stratum){measure->points->len};
    }
    g_array_append_val(strata, measure->stratum);
}

static double stratum_density(const struct stratum *stratum)
{
    return (double)stratum->scanned / (double)MAX(stratum->disk, 1);
}

static int density_compare(const void *a, const void *b)
{
    return (stratum_density(a) > stratum_density(b)) - (stratum_density(a) < stratum_density(b));
}

/* A stretch that met many rows in memory looks denser than what it stands for, so it is held to twice the
 * median. */
static void strata_sum(const GArray *strata, GArray *points, struct size *out)
{
    g_autofree struct stratum *sorted = g_memdup2(strata->data, strata->len * sizeof *sorted);
    qsort(sorted, strata->len, sizeof *sorted, density_compare);
    double density_max = 2 * stratum_density(&sorted[strata->len / 2]), bytes = 0, rows = 0;
    size_t point = points->len;
    for (size_t i = strata->len; i--;) {
        const struct stratum *stratum = &g_array_index(strata, struct stratum, i);
        double scale = 1 + (double)stratum->skipped * MIN(stratum_density(stratum), density_max) /
                               (double)MAX(stratum->scanned, 1);
        rows += (double)stratum->rows * scale;
        while (point > stratum->first_point)
            bytes += g_array_index(points, struct point, --point).weight *= scale;
    }
    out->bytes = (uint64_t)bytes;
    out->rows = (uint64_t)rows;
}

bool size_measure(struct size *out, struct storage *storage, const struct table *table, uint32_t partition,
                  const struct extent *extent, struct error *error)
{
    *out = (struct size){0};
    if (!extent->count)
        return true;
    const struct range *ranges = extent->ranges;
    struct slice end = ranges[extent->count - 1].to;
    g_autofree uint64_t *offsets = g_new0(uint64_t, extent->count + 1);
    if (storage_size(storage, ranges->from, end) > MEASURE_EXACT_BYTES)
        for (size_t i = 0; i < extent->count; i++)
            offsets[i + 1] = offsets[i] + storage_size(storage, ranges[i].from, ranges[i].to);

    g_autoptr(GArray) points = points_new();
    g_autoptr(GArray) strata = g_array_new(FALSE, FALSE, sizeof(struct stratum));
    struct measure measure = {
        {table, key_enter, record_add}, storage, extent, offsets, partition, .points = points};
    struct cursor *cursor = cursor_open(storage, end);
    strata_read(&measure, cursor,
                extent_is_whole_table(table_partition(table, partition)) ? STRATA_WHOLE_TABLE : STRATA,
                strata);
    bool ok = walk_close(&measure.walk, cursor, error);
    strata_sum(strata, points, out);
    out->middle = points_halve(points);
    out->highest = measure.highest.len ? buf_to_bytes(&measure.highest) : NULL;
    out->scanned = measure.scanned;
    buf_free(&measure.key);
    buf_free(&measure.walk.resume);
    return ok;
}

void size_clear(struct size *size)
{
    g_bytes_unref(size->middle);
    g_bytes_unref(size->highest);
    *size = (struct size){0};
}
