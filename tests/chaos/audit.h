/* The last look at the data, once nothing is broken and no client runs. */
#pragma once

#include "tests/chaos/record.h"

/* Reads every register into the history, and fails unless its in-sync copies agree and its stock is whole. */
void audit_run(struct record *record);
