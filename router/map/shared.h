/* Blocks that versions of the map share. A block with one reference may be changed in place. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* The first member of each block. */
struct shared {
    atomic_size_t refs;
    void (*release)(void *block); /* drops what the block refers to; may be NULL */
};

/* Zeroed, with one reference; or NULL. */
void *shared_new(size_t size, void (*release)(void *block));
/* A bytewise copy with one reference; the caller takes references to what it refers to. */
void *shared_copy(const void *block, size_t size);
/* Both accept NULL. */
void *shared_ref(const void *block);
void shared_unref(const void *block);

static inline bool shared_alone(const void *block)
{
    return atomic_load_explicit(&((const struct shared *)block)->refs, memory_order_acquire) == 1;
}
