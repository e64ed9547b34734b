#include "router/map/paged.h"

static void page_release(void *block)
{
    struct page *page = block;
    for (size_t i = 0; i < PAGE_ITEMS; i++)
        shared_unref(page->items[i]);
}

static void paged_release(void *block)
{
    struct paged *array = block;
    for (size_t i = 0; i < array->page_count; i++)
        shared_unref(array->pages[i]);
}

static bool root_own(struct paged **array, uint32_t pages_needed)
{
    struct paged *old = *array;
    uint32_t had = old ? old->page_count : 0;
    if (old && had >= pages_needed && shared_alone(old))
        return true;
    uint32_t count = had >= pages_needed ? had : pages_needed + had / 2;
    struct paged *root = shared_new(sizeof *root + count * sizeof root->pages[0], paged_release);
    if (!root)
        return false;
    root->page_count = count;
    for (size_t i = 0; i < had; i++)
        root->pages[i] = shared_ref(old->pages[i]);
    shared_unref(old);
    *array = root;
    return true;
}

void **paged_slot(struct paged **array, uint32_t index)
{
    if (!root_own(array, index / PAGE_ITEMS + 1))
        return NULL;
    struct page **place = &(*array)->pages[index / PAGE_ITEMS], *old = *place;
    if (!old || !shared_alone(old)) {
        struct page *page = shared_new(sizeof *page, page_release);
        if (!page)
            return NULL;
        for (size_t i = 0; old && i < PAGE_ITEMS; i++)
            page->items[i] = shared_ref(old->items[i]);
        shared_unref(old);
        *place = page;
    }
    return &(*place)->items[index % PAGE_ITEMS];
}

bool paged_set(struct paged **array, uint32_t index, void *item)
{
    void **slot = paged_slot(array, index);
    if (!slot) {
        shared_unref(item);
        return false;
    }
    shared_unref(*slot);
    *slot = item;
    struct page **page = &(*array)->pages[index / PAGE_ITEMS];
    for (size_t i = 0; !item && i < PAGE_ITEMS; i++)
        item = (*page)->items[i];
    if (!item) {
        shared_unref(*page);
        *page = NULL;
    }
    return true;
}

bool paged_next_difference(const struct paged *a, const struct paged *b, uint32_t *index)
{
    uint32_t pages_a = a ? a->page_count : 0, pages_b = b ? b->page_count : 0;
    uint32_t pages = a == b ? 0 : pages_a > pages_b ? pages_a : pages_b;
    for (uint32_t at = *index; at / PAGE_ITEMS < pages;) {
        if (paged_page(a, at / PAGE_ITEMS) == paged_page(b, at / PAGE_ITEMS)) {
            at = (at / PAGE_ITEMS + 1) * PAGE_ITEMS;
        } else if (paged_get(a, at) == paged_get(b, at)) {
            at++;
        } else {
            *index = at;
            return true;
        }
    }
    return false;
}
