/* The directories that the user named, and the choice of which to ask. */
#pragma once

#include "directory/cli/http/call.h"

struct failover {
    struct url_list list;
    size_t current; /* is asked first */
    bool proven;    /* current has answered */
    bool reached;   /* any has, if only to refuse */
    const char *token;
    CURL *curl;
};

/* token is borrowed, and may be NULL. Connects to nothing yet. */
bool failover_open(struct failover *directories, const char *urls, const char *token, struct error *error);
/* The same directories, for another thread. */
bool failover_copy(struct failover *copy, const struct failover *directories, struct error *error);
/* Also takes one that is zeroed or failed to open. */
void failover_close(struct failover *directories);

/* Asks each directory at most once, and repeats a change that may have been made only if it has a request id.
 * Doubt that remains is ERR_OUTCOME_UNKNOWN. If none serves the call the error is ERR_UNAVAILABLE, and names
 * them all. */
bool failover_send(struct failover *directories, struct call *call, struct error *error);

/* Makes the next directory the first to ask. */
void failover_skip(struct failover *directories);

/* One directory's /v1/health, or NULL. */
json_t *failover_health(struct failover *directories, size_t index, struct error *error);
