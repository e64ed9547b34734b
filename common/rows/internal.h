/* What the daemons say to each other about rows, beside row requests. */
#pragma once

/* Leader to copy: a message of writes. */
#define STREAM_PATH "/v1/internal/stream"
/* Agent to agent: a heartbeat. */
#define BEAT_PATH "/v1/internal/beat"
/* Directory to agent, with a table's id after it: {"rows":true} if the agent has any. */
#define HAS_ROWS_PATH "/v1/internal/tables/"

/* Source to directory, as JSON: table, transfer, attempt, agent, state, problem, targets, rows, bytes,
 * bytes_total. A mover adds the version of the map that its state rests on, and perhaps obstacles. */
#define REPORT_PATH "/v1/internal/report"

enum report_state {
    REPORT_COPYING,
    REPORT_READY,   /* the targets have all that was acknowledged, and will have until the attempt ends */
    REPORT_DRAINED, /* ready, and has paused its writes for the switch */
    REPORT_BLOCKED, /* it could not pause in time, or has paused too long; all sources are to resume */
    REPORT_BROKEN,  /* another attempt may succeed */
    REPORT_FAILED,
    REPORT_STATE_COUNT,
};

static const char *const report_states[REPORT_STATE_COUNT] = {"copying", "ready",  "drained",
                                                              "blocked", "broken", "failed"};

/* Agent to directory, as JSON. It concerns only partitions whose term is no later than `version`.
 *
 *     agent, version
 *     views    {ID: {PEER: ms}}: for the agent and each peer that it hears, whom that one has not heard, and
 *              for how long
 *     joined   [{agent, version}]: that agent has caught up on the partitions that this one leads, with terms
 *              up to that version
 *     void     [{agent, version}]: it will not join them after all, so they need new terms; no agent means
 * any leaving  true if the agent is stopping */
#define COPIES_PATH "/v1/internal/copies"
