/* Blocking requests to an agent's mover, and to a directory about a move. docs/mover.md lists them. */
#pragma once

#include "common/json/json.h"
#include "router/http/client.h"

#define MOVER_PATH "/v1/internal/mover/"
#define MOVER_BODY_MAX (256 * 1024 * 1024)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)

/* Posts the bytes, and returns the reply's JSON object; or NULL. No answer is ERR_UNAVAILABLE. */
json_t *call_post(CURL *curl, const char *url, struct slice body, int64_t timeout_ms, struct error *error);

/* Posts JSON to MOVER_PATH plus `verb`. */
json_t *call_mover(CURL *curl, const char *address, const char *verb, json_t *body, int64_t timeout_ms,
                   struct error *error);

/* An obstacle is a line of text that names it and its cure. This adds one to an array. */
G_GNUC_PRINTF(2, 3) void obstacles_add(json_t *obstacles, const char *format, ...);
/* All of them as one text, to g_free(). */
char *obstacles_text(json_t *obstacles);
