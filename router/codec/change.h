/* A change is a list of records, one per edit. It names no version, so a large one can be stored before
 * its place in the log is known. A snapshot is the same records, applied to an empty map. */
#pragma once

#include "router/map/map.h"

void change_signature(struct buf *out, struct signature signature);
void change_agent(struct buf *out, uint16_t slot, const struct agent *agent);
void change_forget_agent(struct buf *out, uint16_t slot);
void change_agent_floor(struct buf *out, uint16_t slot, uint64_t floor);
void change_agent_cordon(struct buf *out, uint16_t slot, bool cordoned);
void change_pause(struct buf *out, bool paused);
/* Its partitions and then its spans must follow, in the same change. */
void change_table(struct buf *out, uint32_t table, const struct definition *def, uint32_t next_partition);
void change_redundancy(struct buf *out, uint32_t table, struct redundancy copies);
void change_policy(struct buf *out, uint32_t table, struct policy policy);
void change_drop_table(struct buf *out, uint32_t table);
void change_next_table(struct buf *out, uint32_t table);
/* Uses the id and the copies; the epochs and the term count only in a snapshot. */
void change_partition(struct buf *out, uint32_t table, const struct partition *partition);
void change_rules(struct buf *out, uint32_t table, uint32_t partition, struct rules rules);
void change_drop_partition(struct buf *out, uint32_t table, uint32_t partition);
void change_spans(struct buf *out, uint32_t table, const struct span *list, uint32_t count);
void change_move_spans(struct buf *out, uint32_t table, uint32_t from, uint32_t to, struct slice at);
void change_move_pins(struct buf *out, uint32_t table, uint32_t from, uint32_t to, struct slice at);
/* `expected` is how many pins the table will have. */
void change_pins(struct buf *out, uint32_t table, uint64_t expected, struct slice entries);
/* PARTDIR_NO_PARTITION unpins. */
void change_pin(struct buf *out, uint32_t table, struct slice stored, uint32_t partition);
/* Entries of a table's marks. */
void change_key_marks(struct buf *out, uint32_t table, struct slice entries);
void change_key_mark(struct buf *out, uint32_t table, struct slice stored, enum partdir_mark mark);
void change_assign_cursor(struct buf *out, uint32_t table, uint32_t partition);
/* `keys` are pin entries, in place of transfer->keys. The id and attempt count only in a snapshot. */
void change_transfer(struct buf *out, uint32_t table, const struct transfer *transfer, struct slice keys);
void change_transfer_phase(struct buf *out, uint32_t table, uint32_t transfer, enum transfer_phase phase);
void change_end_transfer(struct buf *out, uint32_t table, uint32_t transfer, bool apply);
void change_next_transfer(struct buf *out, uint32_t table, uint32_t transfer);

/* Applies a change to a draft whose version is already set. After a failure, release the draft. */
bool change_apply(struct map *draft, struct slice change, bool loading, struct error *error);

/* The mark that follows `previous`. The nonce tells equal changes by different writers apart. */
struct mark change_mark(struct mark previous, uint64_t nonce, struct slice change);
