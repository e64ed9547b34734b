/* A sparse array of shared blocks. Changing one item copies one page, so versions share the rest.
 * NULL is the empty array. */
#pragma once

#include <stdint.h>

#include "router/map/shared.h"

#define PAGE_ITEMS 64

struct page {
    struct shared shared;
    void *items[PAGE_ITEMS];
};

struct paged {
    struct shared shared;
    uint32_t page_count;
    struct page *pages[];
};

static inline const struct page *paged_page(const struct paged *array, uint32_t number)
{
    return array && number < array->page_count ? array->pages[number] : NULL;
}

static inline const void *paged_get(const struct paged *array, uint32_t index)
{
    const struct page *page = paged_page(array, index / PAGE_ITEMS);
    return page ? page->items[index % PAGE_ITEMS] : NULL;
}

/* For an item that is known to be there. */
static inline const void *paged_at(const struct paged *array, uint32_t index)
{
    return array->pages[index / PAGE_ITEMS]->items[index % PAGE_ITEMS];
}

/* The item's place, in a page that no other version shares; NULL if memory ran out. */
void **paged_slot(struct paged **array, uint32_t index);

/* Takes over the reference to item, even on failure, and drops the old one. NULL removes. */
bool paged_set(struct paged **array, uint32_t index, void *item);

/* Advances *index to the first place, from there on, at which the two hold different blocks. */
bool paged_next_difference(const struct paged *a, const struct paged *b, uint32_t *index);

/* Advances *index to the first item from there on, and returns it; or NULL. */
static inline const void *paged_next(const struct paged *array, uint32_t *index)
{
    return paged_next_difference(array, NULL, index) ? paged_get(array, *index) : NULL;
}

/* Runs the statement with `item`, a declared pointer, at each item in order. */
#define PAGED_EACH(item, array)                                                                              \
    for (uint32_t item##_index = 0; ((item) = paged_next(array, &item##_index)); item##_index++)
