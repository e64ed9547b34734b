/* Requests made ahead of time, so that sending them costs next to nothing. */
#pragma once

#include "tests/support/check.h"

#define STAMP_LEN 16

struct exchange {
    GString *request;
    char *expected;   /* must appear in the reply */
    unsigned replies; /* more than one if it is a pipeline */
    size_t stamp_at;  /* in the request, or 0 */
};

/* Of struct exchange. Free it with g_array_unref(). */
GArray *script_new(void);

/* `line` is such as "GET /v1/health". The body may be NULL. */
void script_add_http(GArray *script, const char *line, const char *body, const char *expected);
/* A Valkey command, given as a list that ends with NULL. */
void script_add_resp(GArray *script, const char *const *words, const char *expected);

/* These change the exchange that was added last. `header` is such as "If-Match: *". */
void script_set_header(GArray *script, const char *header);
/* Each time it is taken, STAMP_LEN new characters replace the start of this text in its request. */
void script_set_stamp(GArray *script, const char *text);

/* A new script that sends `depth` of these Valkey commands at once. Each must expect its whole reply. */
GArray *script_pipeline(const GArray *script, unsigned depth);

/* The exchange for a turn, going round the script, with a new stamp if it has one. For one thread at a time.
 */
const struct exchange *script_take(const GArray *script, size_t turn);
