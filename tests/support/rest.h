/* A blocking HTTP client that keeps its connection and its last reply. One thread uses it at a time.
 *
 * A request is written "METHOD PATH[ BODY]", with ' for " in the body:
 *     rest_ok(api, "PUT /v1/tables/%s {'scheme':'hash'}", name);
 * A reply, and the JSON returned from it, last until the client's next request. */
#pragma once

#include "router/http/client.h"
#include "tests/support/shape.h"

/* A header that makes an agent answer for itself. */
#define NO_FORWARDING "Partdir-Forward: no"

struct rest {
    const char *url;
    const char *token;  /* sent with every request; may be NULL */
    const char *header; /* such as "If-Match: *", one on each line; sent with the next request only */
    long timeout_ms;

    long status; /* 0 if no reply came; the body then says why */
    struct buf body;
    json_t *json; /* NULL unless the body is JSON */

    CURL *curl;
};

struct rest *rest_new(const char *url);
void rest_free(struct rest *rest);
typedef struct rest Rest;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rest, rest_free)

/* These give the status and never fail a check, so any thread may call them. rest_send() sends exact bytes.
 */
long rest_send(struct rest *rest, const char *method, const char *path, struct slice body);
G_GNUC_PRINTF(2, 3) long rest_try(struct rest *rest, const char *format, ...);

/* Fails unless the status is 200. */
G_GNUC_PRINTF(2, 3) json_t *rest_ok(struct rest *rest, const char *format, ...);
/* Fails unless the reply is this error, with `cause` in its message. */
G_GNUC_PRINTF(5, 6)
void rest_refused(struct rest *rest, long status, const char *code, const char *cause, const char *format,
                  ...);
/* Repeats a GET until it gives 200 and the shape. */
G_GNUC_PRINTF(3, 4) json_t *rest_await(struct rest *rest, const char *path, const char *shape_format, ...);

/* These strings last as long as the program. A header of the last reply, or NULL: */
const char *rest_header(struct rest *rest, const char *name);
/* A key as it stands in a path: */
const char *rest_escape(struct slice key);
