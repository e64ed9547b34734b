#include "router/map/spans.h"

#include <endian.h>
#include <stdlib.h>

#define CELL_BITS_MAX 20

uint64_t bound_number(struct slice bound)
{
    uint64_t word = 0;
    if (bound.len >= sizeof word) {
        memcpy(&word, bound.data, sizeof word);
        return be64toh(word);
    }
    for (size_t i = 0; i < bound.len; i++)
        word |= (uint64_t)bound.data[i] << (56 - 8 * i);
    return word;
}

struct slice bound_of_number(uint64_t number, uint8_t room[static 8])
{
    uint64_t word = htobe64(number);
    return slice_of(memcpy(room, &word, sizeof word), number ? sizeof word : 0);
}

static uint64_t head_of(const struct spans *spans, struct slice position)
{
    return bound_number(slice_of(position.data + spans->prefix, position.len - spans->prefix));
}

/* About 32 cells a span, so that few are mixed; fewer if every bound falls on a cell's edge. */
static unsigned cell_bits(const struct span *list, uint32_t count)
{
    uint64_t used = UINT64_C(1) << 63;
    for (uint32_t i = 1; i < count; i++)
        used |= bound_number(list[i].from);
    unsigned exact = 64 - (unsigned)__builtin_ctzll(used), ample = 37 - (unsigned)__builtin_clz(count);
    unsigned bits = exact < ample ? exact : ample;
    return bits < CELL_BITS_MAX ? bits : CELL_BITS_MAX;
}

static void cells_fill(struct spans *spans, size_t cells)
{
    uint32_t index = 0;
    for (uint64_t cell = 0; cell < cells; cell++) {
        while (index + 1 < spans->count && spans->heads[index + 1] <= cell << spans->shift)
            index++;
        bool mixed = index + 1 < spans->count && spans->heads[index + 1] >> spans->shift == cell;
        spans->cells[cell] = mixed ? SPANS_MIXED | index : spans->at[index].partition;
    }
}

static uint32_t shared_prefix(struct slice a, struct slice b)
{
    uint32_t len = 0;
    while (len < a.len && len < b.len && a.data[len] == b.data[len])
        len++;
    return len;
}

struct spans *spans_new(const struct span *list, uint32_t count, bool hashed, struct error *error)
{
    size_t bytes = 0;
    bool ordered = count && count <= SPANS_MAX && !list[0].from.len;
    for (uint32_t i = 1; ordered && i < count; i++) {
        ordered = slice_compare(list[i - 1].from, list[i].from) < 0 &&
                  (!hashed || (list[i].from.len == 8 && bound_number(list[i].from)));
        bytes += list[i].from.len;
    }
    if (!ordered) {
        error_format(error, ERR_CORRUPT, "spans are out of order, or too many");
        return NULL;
    }

    /* One block: the cells, the heads, the spans, then the bytes of the bounds. */
    unsigned bits = hashed ? cell_bits(list, count) : 0;
    size_t cells = hashed ? (size_t)1 << bits : 0;
    size_t heads_at = sizeof(struct spans) + cells * sizeof(uint32_t);
    struct spans *spans = shared_new(heads_at + count * (sizeof(uint64_t) + sizeof *list) + bytes, NULL);
    if (!spans) {
        error_no_memory(error);
        return NULL;
    }
    spans->count = count;
    spans->shift = 64 - bits;
    spans->prefix = hashed || count < 2 ? 0 : shared_prefix(list[1].from, list[count - 1].from);
    spans->heads = (uint64_t *)((uint8_t *)spans + heads_at);
    spans->at = (struct span *)(spans->heads + count);
    uint8_t *bound = (uint8_t *)(spans->at + count);
    spans->at[0] = (struct span){slice_of(bound, 0), list[0].partition};
    for (uint32_t i = 1; i < count; i++) {
        spans->at[i] = (struct span){slice_of(bound, list[i].from.len), list[i].partition};
        spans->heads[i] = head_of(spans, list[i].from);
        bound = mempcpy(bound, list[i].from.data, list[i].from.len);
    }
    cells_fill(spans, cells);
    return spans;
}

static void list_extend(struct span *list, uint32_t *count, struct slice from, uint32_t partition)
{
    if (!*count || list[*count - 1].partition != partition)
        list[(*count)++] = (struct span){from, partition};
}

bool span_overlaps(const struct spans *spans, uint32_t index, struct slice from, struct slice to)
{
    struct slice end = spans_end(spans, index);
    return (!end.len || slice_compare(from, end) < 0) &&
           (!to.len || slice_compare(spans->at[index].from, to) < 0);
}

struct spans *spans_relabel(const struct spans *spans, uint32_t from, uint32_t to, struct slice at,
                            struct slice end, bool hashed, struct error *error)
{
    struct span *list = malloc((spans->count + 2) * sizeof *list);
    if (!list) {
        error_no_memory(error);
        return NULL;
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < spans->count; i++) {
        struct span span = spans->at[i];
        struct slice next = spans_end(spans, i);
        bool moves =
            (from == PARTDIR_NO_PARTITION || span.partition == from) && span_overlaps(spans, i, at, end);
        bool keeps_start = !moves || slice_compare(span.from, at) < 0;
        if (keeps_start)
            list_extend(list, &count, span.from, span.partition);
        if (moves)
            list_extend(list, &count, keeps_start ? at : span.from, to);
        if (moves && end.len && (!next.len || slice_compare(end, next) < 0))
            list_extend(list, &count, end, span.partition);
    }
    struct spans *relabelled = spans_new(list, count, hashed, error);
    free(list);
    return relabelled;
}

/* The last index below count whose head is at most `head`. Compiles to conditional moves. */
static uint32_t heads_search(const uint64_t *heads, uint32_t count, uint64_t head)
{
    uint32_t low = 0;
    for (; count > 1; count -= count / 2)
        low += heads[low + count / 2] <= head ? count / 2 : 0;
    return low;
}

uint32_t spans_find(const struct spans *spans, struct slice position)
{
    if (spans->count == 1 || !position.len)
        return 0;
    if (spans->prefix) {
        size_t len = position.len < spans->prefix ? position.len : spans->prefix;
        int order =
            slice_compare(slice_of(position.data, len), slice_of(spans->at[1].from.data, spans->prefix));
        if (order)
            return order < 0 ? 0 : spans->count - 1;
    }
    uint64_t head = head_of(spans, position);
    uint32_t high = heads_search(spans->heads, spans->count, head);
    if (spans->heads[high] != head)
        return high;

    /* Only the whole bounds can settle a tie. */
    uint32_t low = head ? heads_search(spans->heads, high + 1, head - 1) : 0;
    while (low < high) {
        uint32_t middle = high - (high - low) / 2;
        if (slice_compare(spans->at[middle].from, position) <= 0)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}
