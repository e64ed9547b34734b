/* What the daemons say to each other about rows, beside row requests. */
#pragma once

/* Source to target: a message of records. */
#define COPY_PATH "/v1/internal/copy"
/* Directory to agent, with a table's id after it: {"rows":true} if the agent has any. */
#define HAS_ROWS_PATH "/v1/internal/tables/"

/* Source to directory, as JSON: table, transfer, attempt, agent, state, problem, targets, rows, bytes,
 * bytes_total. */
#define REPORT_PATH "/v1/internal/report"

enum report_state {
    REPORT_COPYING,
    REPORT_READY,  /* the targets have all that was acknowledged, and will have until the attempt ends */
    REPORT_BROKEN, /* another attempt may succeed */
    REPORT_FAILED,
    REPORT_STATE_COUNT,
};

static const char *const report_states[REPORT_STATE_COUNT] = {"copying", "ready", "broken", "failed"};
