/* The mover's answers to other daemons, which docs/mover.md lists. Each blocks, and returns the reply or
 * NULL.
 */
#pragma once

#include "agent/mover/mover.h"

/* `subject` is the name of a part or of a table, where the path has one. */
typedef json_t *mover_service(struct mover *mover, const char *subject, struct slice body,
                              struct error *error);

/* receiver.c: for the other end of a passage. */
mover_service serve_judge, serve_open, serve_apply, serve_prove, serve_quiet;

/* inquiry.c: for directories and operators. */
mover_service serve_check, serve_install, serve_table_check, serve_tenants, serve_sequences, serve_interleave;
