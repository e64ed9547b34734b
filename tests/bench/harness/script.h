/* Requests made ahead of time, so that sending them costs next to nothing. */
#pragma once

#include "tests/support/check.h"

struct exchange {
    GString *request;
    char *expected; /* must appear in the reply */
};

/* Of struct exchange. Free it with g_array_unref(). */
GArray *script_new(void);

/* `line` is such as "GET /v1/health". The body may be NULL. */
void script_add_http(GArray *script, const char *line, const char *body, const char *expected);
/* A Valkey command, given as a list that ends with NULL. */
void script_add_resp(GArray *script, const char *const *words, const char *expected);
