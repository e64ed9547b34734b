/* What an agent knows of the load on its partitions: which to measure next, and what to report. For one
 * thread, with no I/O or clock. */
#pragma once

#include "agent/load/census.h"
#include "agent/load/meter.h"

struct accounts;
/* Borrows the id and the meter. */
struct accounts *accounts_new(const char *agent, struct meter *meter, int64_t now_ms);
void accounts_free(struct accounts *accounts);

/* Takes the newest map. Call it soon after each, as rates are timed from then. */
void accounts_follow(struct accounts *accounts, const struct map *map, int64_t now_ms);
/* Takes what the meter has. */
void accounts_collect(struct accounts *accounts, int64_t now_ms);

enum census_kind {
    CENSUS_FIRST, /* of partitions whose size is unknown */
    CENSUS_AGAIN, /* of those that have been written to */
    CENSUS_KIND_COUNT,
};

/* The partitions that are due, with the longest overdue first; NULL if there are none. */
struct census *accounts_order(const struct accounts *accounts, enum census_kind kind, int64_t now_ms);
void accounts_settle(struct accounts *accounts, struct census *census, int64_t now_ms);

/* Whether a report would have anything in it. */
bool accounts_have_news(const struct accounts *accounts);
/* Makes the next reports carry every size. */
void accounts_retell(struct accounts *accounts);
/* Appends a report on the time since the last one. */
void accounts_report(struct accounts *accounts, struct buf *out, int64_t now_ms);
