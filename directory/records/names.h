/* The names of columns and fields, matched as people spell them. */
#pragma once

#include "router/base/error.h"

/* Compares names, ignoring letter case and padding. Never allocates. */
bool names_same(struct slice name, const char *wanted);

/* Adds a name to a list that stays short enough for a message. */
void names_list(struct buf *list, struct slice name);

/* Looks for one name; the exact spelling beats any other. Starts as {wanted}, which may be NULL. */
struct names_search {
    const char *wanted;
    size_t matches;
    bool exact;
};

/* True if this name is the best match so far. */
bool names_offer(struct names_search *search, struct slice name);

static inline bool names_settled(const struct names_search *search)
{
    return !search->wanted || search->matches == 1;
}

/* Fails unless it is settled. `noun` is "column" or "field"; `list` is from names_list(). */
bool names_check(const struct names_search *search, const char *noun, struct buf *list, struct error *error);
