/* Where to split a partition when no key is given. */
#include "directory/plan/plan.h"

typedef unsigned __int128 wide;

static wide wide_of(struct slice bound)
{
    wide number = 0;
    for (size_t i = 0; i < bound.len; i++)
        number = number << 8 | bound.data[i];
    return number;
}

/* For hashes, ints and uuids, whose bounds are big-endian numbers of `width` bytes. */
static void number_middle(struct slice from, struct slice to, size_t width, struct buf *at)
{
    wide low = wide_of(from), last = to.len ? wide_of(to) - 1 : ~(wide)0 >> 8 * (sizeof(wide) - width);
    wide middle = low + (last - low) / 2 + 1;
    for (size_t i = width; i--;)
        buf_add_byte(at, (uint8_t)(middle >> 8 * i));
}

/* A short string between the two, in printable characters where the bounds leave room for one. */
static void string_middle(struct slice from, struct slice to, struct buf *at)
{
    bool bounded = to.len;
    for (size_t i = 0;; i++) {
        int low = i < from.len ? from.data[i] : -1, high = bounded ? to.data[i] : UINT8_MAX + 1;
        int first = MAX(low + 1, '!'), last = MIN(high - 1, '~');
        if (first <= last || low < 0) {
            buf_add_byte(at, (uint8_t)(first <= last ? (first + last) / 2 : high / 2));
            return;
        }
        buf_add_byte(at, (uint8_t)low);
        bounded = bounded && low == high;
    }
}

static bool span_middle(const struct table *table, const struct partition *partition, struct buf *at)
{
    const struct spans *spans = table->spans;
    uint32_t index = 0;
    for (uint32_t skipped = 0; index < spans->count; index++)
        if (spans->at[index].partition == partition->id && skipped++ == partition->span_count / 2)
            break;
    if (index == spans->count)
        return false;
    struct slice from = spans->at[index].from, to = spans_end(spans, index);
    if (partition->span_count > 1) {
        buf_add(at, from.data, from.len);
        return true;
    }
    if (table->def.scheme == SCHEME_RANGE && table->def.key_type == KEY_STRING)
        string_middle(from, to, at);
    else
        number_middle(from, to, table->def.scheme == SCHEME_RANGE && table->def.key_type == KEY_UUID ? 16 : 8,
                      at);
    return at->len <= PARTDIR_KEY_MAX && slice_compare(from, buf_slice(at)) < 0 &&
           (!to.len || slice_compare(buf_slice(at), to) < 0);
}

static int key_compare(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

static void pin_median(const struct table *table, const struct partition *partition, struct buf *at)
{
    g_autoptr(GArray) keys = g_array_sized_new(FALSE, FALSE, sizeof(struct slice), partition->pin_count);
    struct pin_cursor cursor = {&table->pins};
    for (struct pin pin; keys->len < partition->pin_count && pins_next(&cursor, &pin);)
        if (pin.partition == partition->id)
            g_array_append_val(keys, pin.key);
    g_array_sort(keys, key_compare);
    struct slice median = g_array_index(keys, struct slice, keys->len / 2);
    buf_add(at, median.data, median.len);
}

bool plan_middle(const struct table *table, const struct partition *partition, struct buf *at)
{
    if (scheme_has_positions(table->def.scheme))
        return span_middle(table, partition, at);
    if (partition->pin_count > 1)
        pin_median(table, partition, at);
    return true;
}

bool plan_cuts_spans(const struct table *table, const struct partition *partition, struct slice position)
{
    const struct spans *spans = table->spans;
    uint32_t index = spans_find(spans, position);
    if (spans->at[index].partition != partition->id)
        return false;
    bool keeps_some = !slice_equal(spans->at[index].from, position);
    for (uint32_t i = 0; i < index && !keeps_some; i++)
        keeps_some = spans->at[i].partition == partition->id;
    return keeps_some;
}
