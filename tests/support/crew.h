/* Builtin agents at a desk: what they would report, and the copies of table "t" as text. */
#pragma once

#include "tests/support/desk.h"

/* Opens the desk with agents a, b and so on, one for each letter of `zones`; '-' is no zone. */
void crew_open(struct desk *desk, const char *zones);
void crew_stop(struct desk *desk, char agent);
/* Registers it again, on its own disk or on a new one. */
void crew_start(struct desk *desk, char agent, bool wiped);

/* Copies are written as the leader, the followers, then '/' and those behind: "ab/c". */
void crew_set(struct desk *desk, uint32_t partition, const char *copies);
/* Sorts the followers and those behind. The text lasts until the next call. */
const char *crew_copies(const struct desk *desk, uint32_t partition);
#define assert_copies(desk, partition, expected) assert_string_equal(crew_copies(desk, partition), expected)

/* A range table "t" with a partition for each word of `copies`, split at "1", "2" and so on. */
void crew_table(struct desk *desk, unsigned replicas, const char *copies);

/* Sends an agent's report on its peers, on the newest map unless `fields` has a version. True if that
 * committed anything. */
__attribute__((format(printf, 3, 4))) bool crew_tell(struct desk *desk, char agent, const char *fields, ...);
/* Reports on the present attempt of an operation, with no targets. */
void crew_report(struct desk *desk, uint64_t operation, char agent, const char *state);
/* Has every source of every attempt report that it is drained, until no operation can go on. */
void crew_finish(struct desk *desk);
/* Each of these is true if it committed anything. `overdue` has a letter for each agent. */
bool crew_repair(struct desk *desk, const char *overdue);
bool crew_tend(struct desk *desk);

/* The operation's transfer, or NULL. */
const struct transfer *crew_transfer(const struct desk *desk, uint64_t operation);
/* Its phase, or once it has none its state; then the sources: "copying ab". It lasts until the next call. */
const char *crew_stage(const struct desk *desk, uint64_t operation);
#define assert_stage(desk, operation, expected) assert_string_equal(crew_stage(desk, operation), expected)
