/* Many keys with a target each, checked for repeats and sorted in the order that applies fastest. */
#pragma once

#include <glib.h>

#include "router/map/pins.h"

/* Start from {seed}: the cluster id. */
struct pinset {
    uint64_t seed;
    struct buf entries;
    struct buf index;
};

/* `origin` is a line or list number, for messages. */
bool pinset_add(struct pinset *set, struct slice stored, uint32_t target, uint32_t origin,
                struct error *error);

struct pin_clash {
    struct slice key;
    uint32_t first; /* origins */
    uint32_t second;
};

/* Sorts, and drops repeats. Fails if a key has two targets, giving the clash that comes first. */
bool pinset_finish(struct pinset *set, struct pin_clash *clash);

size_t pinset_count(const struct pinset *set);
/* The pin's partition is the target. */
struct pin pinset_at(const struct pinset *set, size_t position);
/* After pinset_finish(). */
bool pinset_holds(const struct pinset *set, struct slice stored);
void pinset_clear(struct pinset *set);
