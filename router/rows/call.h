/* Takes a row request to its owners: follows redirects, asks a directory about unmapped keys, and retries
 * what is safe to retry. It does no I/O, so the library drives it with blocking calls and the daemons
 * without. */
#pragma once

#include "router/map/map.h"
#include "router/rows/request.h"

#define ROW_TIMEOUT_MS 10000
#define ROW_TIMEOUT_MAX_MS 300000

struct row_send {
    char address[AGENT_TEXT_MAX + 1]; /* empty for any directory */
    uint32_t table_id;
    uint64_t min_version;
    int64_t timeout_ms;
    struct buf body;
    struct buf reply;
    unsigned transmissions; /* how often the request has begun to go out */
    bool repeatable;
    struct row_call *call;
};

/* Set the first two fields, or use row_call_init(), and leave the rest zero. Results that the groups already
 * have count as the first try. */
struct row_call {
    struct row_request *request;
    int64_t deadline_ms;
    bool has_spare_id; /* for a write that has none, until the call ends */
    uint8_t spare_id[16];

    struct row_send *sends;
    uint32_t send_count;
    unsigned failures; /* rounds so far that met an obstacle */
    int64_t resume_ms;

    struct row_trail *trails;
    unsigned rounds;
    bool obstructed;
};

enum row_step {
    ROW_STEP_SEND,  /* perform each of the sends, and give it to row_call_answered() */
    ROW_STEP_PAUSE, /* until resume_ms */
    ROW_STEP_END,   /* each group is ROW_DONE or ROW_FAILED, and the call holds nothing more */
};

enum row_step row_call_step(struct row_call *call, const struct map *map, int64_t now_ms);

/* `status` is 0 if there was no whole reply, and `problem` then says why. */
void row_call_answered(struct row_send *send, long status, const char *problem);

/* Whether `map` sends all of its keys elsewhere, and they can safely go there before an answer has come. If
 * so, stop the transfer and call row_call_abandoned() in place of row_call_answered(). */
bool row_send_is_overtaken(const struct row_send *send, const struct map *map);
void row_call_abandoned(struct row_send *send);

/* Whether a group with this result is tried again. */
bool row_is_retried(const struct row_request *request, const struct row_group *group);
