#include "router/map/shared.h"

#include <stdlib.h>
#include <string.h>

void *shared_new(size_t size, void (*release)(void *block))
{
    struct shared *block = calloc(1, size);
    if (block) {
        atomic_init(&block->refs, 1);
        block->release = release;
    }
    return block;
}

void *shared_copy(const void *block, size_t size)
{
    const struct shared *old = block;
    struct shared *copy = shared_new(size, old->release);
    if (copy)
        memcpy(copy + 1, old + 1, size - sizeof *old);
    return copy;
}

void *shared_ref(const void *block)
{
    struct shared *header = (struct shared *)block;
    if (header)
        atomic_fetch_add_explicit(&header->refs, 1, memory_order_relaxed);
    return header;
}

void shared_unref(const void *block)
{
    struct shared *header = (struct shared *)block;
    if (!header || atomic_fetch_sub_explicit(&header->refs, 1, memory_order_acq_rel) != 1)
        return;
    if (header->release)
        header->release(header);
    free(header);
}
