#include "directory/plan/rank.h"

static int ranked_compare(const void *left, const void *right, void *unused)
{
    (void)unused;
    const struct ranked *a = left, *b = right;
    return a->key == b->key ? a->post->slot - b->post->slot : a->key < b->key ? -1 : 1;
}

void rank_init(struct rank *rank, const struct board *board)
{
    *rank = (struct rank){g_sequence_new(NULL), g_new0(struct ranked, board->post_count + 1)};
    for (uint16_t slot = 0; slot < board->post_count; slot++)
        rank->entries[slot].post = &board->posts[slot];
}

void rank_clear(struct rank *rank)
{
    g_sequence_free(rank->order);
    g_free(rank->entries);
}

void rank_add(struct rank *rank, uint16_t slot, double key)
{
    struct ranked *entry = &rank->entries[slot];
    entry->key = key;
    entry->place = g_sequence_insert_sorted(rank->order, entry, ranked_compare, NULL);
}

void rank_remove(struct rank *rank, uint16_t slot)
{
    g_clear_pointer(&rank->entries[slot].place, g_sequence_remove);
}

void rank_update(struct rank *rank, uint16_t slot, double key)
{
    struct ranked *entry = &rank->entries[slot];
    entry->key = key;
    if (entry->place)
        g_sequence_sort_changed(entry->place, ranked_compare, NULL);
}

const struct ranked *rank_above(const struct rank *rank, const struct ranked *entry)
{
    GSequenceIter *place =
        entry ? g_sequence_iter_next(entry->place) : g_sequence_get_begin_iter(rank->order);
    return g_sequence_iter_is_end(place) ? NULL : g_sequence_get(place);
}

const struct ranked *rank_below(const struct rank *rank, const struct ranked *entry)
{
    GSequenceIter *place = entry ? entry->place : g_sequence_get_end_iter(rank->order);
    return g_sequence_iter_is_begin(place) ? NULL : g_sequence_get(g_sequence_iter_prev(place));
}
