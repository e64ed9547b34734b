/* What the reports so far say of each partition. No I/O, clock or lock. */
#pragma once

#include "common/load/shifts.h"
#include "directory/load/statement.h"
#include "directory/plan/loads.h"

/* How long figures outlast their leader's last report: a builtin agent's rates, and all others. */
#define BOOK_BRIEF_MS 15000
#define BOOK_EXPIRY_MS 75000
#define BOOK_PARTITION_KEYS 32

struct book;
struct book *book_new(void);
void book_free(struct book *book);
typedef struct book Book;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Book, book_free)

/* The map that it follows, borrowed; NULL at first. */
const struct map *book_map(const struct book *book);
/* `shifts` lead from book_map() to `map`. */
void book_follow(struct book *book, const struct map *map, const GArray *shifts, int64_t now_ms);

/* The statement must have been read on book_map() or an older map. Returns how long the agent should wait
 * before its next. */
int64_t book_enter(struct book *book, const struct statement *statement, int64_t now_ms);

struct book_query {
    const struct map *map; /* no newer than book_map() */
    int64_t now_ms;
    int64_t since_ms;
    struct loads *loads;
    GArray *keys; /* if not NULL, a key_figures_new() that takes every hot key */
};

/* Adds what is known of a partition of the query's map. */
void book_consult(const struct book *book, const struct book_query *query, const struct table *table,
                  uint32_t partition);
