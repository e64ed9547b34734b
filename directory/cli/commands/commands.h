/* Every command of partdir. */
#pragma once

#include "directory/cli/cli.h"

#define AGENT_COLUMNS "agent=id live address endpoint? zone? labels? store weight partitions leads cordoned?"
#define TABLE_COLUMNS                                                                                        \
    "table=name scheme key_type partitions pins store replicas min_in_sync? pending=min_in_sync_pending? "   \
    "state=states?"
#define PARTITION_COLUMNS "partition=id leader followers? behind? state? epoch pins home? labels? spans?"
#define OPERATION_COLUMNS                                                                                    \
    "id kind table? agent? parent? state phase? done=steps_done steps=steps_total progress? started actor "  \
    "waiting? error?"

/* Ends with a row that has no `run`. */
extern const struct cli_command cli_commands[];

bool command_status(struct cli *cli, struct error *error);
bool command_create(struct cli *cli, struct error *error);
bool command_describe(struct cli *cli, struct error *error);
bool command_drop(struct cli *cli, struct error *error);
bool command_replicas(struct cli *cli, struct error *error);
bool command_promote(struct cli *cli, struct error *error);
bool command_lookup(struct cli *cli, struct error *error);
bool command_assign(struct cli *cli, struct error *error);
bool command_mark(struct cli *cli, struct error *error);
bool command_put(struct cli *cli, struct error *error);
bool command_get(struct cli *cli, struct error *error);
bool command_delete(struct cli *cli, struct error *error);
bool command_rows(struct cli *cli, struct error *error);
bool command_load(struct cli *cli, struct error *error);
bool command_reset(struct cli *cli, struct error *error);
bool command_move(struct cli *cli, struct error *error);
bool command_unpin(struct cli *cli, struct error *error);
bool command_split(struct cli *cli, struct error *error);
bool command_merge(struct cli *cli, struct error *error);
bool command_import(struct cli *cli, struct error *error);
bool command_adopt(struct cli *cli, struct error *error);
bool command_sequences(struct cli *cli, struct error *error);
bool command_export(struct cli *cli, struct error *error);
bool command_operations(struct cli *cli, struct error *error);
bool command_wait(struct cli *cli, struct error *error);
bool command_watch(struct cli *cli, struct error *error);
bool command_configure(struct cli *cli, struct error *error);
bool command_release(struct cli *cli, struct error *error);
bool command_rebalance(struct cli *cli, struct error *error);
bool command_balance(struct cli *cli, struct error *error);
bool command_top(struct cli *cli, struct error *error);
bool command_analyze(struct cli *cli, struct error *error);
bool command_dev(struct cli *cli, struct error *error);

/* Sends a call that starts an operation. Where a person watches rows move, it is answered at once, with 202.
 */
bool operation_send(struct cli *cli, struct call *call, struct error *error);

/* Reports the answer: the plan, or the sentence if it is done. One that is still running is followed to its
 * end. */
bool operation_conclude(struct cli *cli, const struct call *call, const char *sentence, struct error *error);
