/* One HTTP request to one directory, and what may follow if it fails. */
#pragma once

#include "common/json/json.h"
#include "router/http/client.h"

/* Longer than a directory goes on trying to reach the owner of a row. */
#define CALL_ROWS_PATIENCE_MS 20000

/* Takes one line of a streamed reply, with its newline. False ends the call with that error. */
typedef bool call_line_handler(struct slice line, void *context, struct error *error);

typedef struct call {
    const char *method;
    GString *target; /* path and query */
    struct curl_slist *headers;
    struct buf body;
    bool changes; /* so it must not be sent twice, unless it has a request id */
    char *request_id;
    bool raw;                   /* a 2xx's body goes to `content` in place of `reply` */
    int patience_ms;            /* of silence, before the directory counts as lost */
    const char *upload_label;   /* shows the body's progress */
    call_line_handler *on_line; /* takes a 200's body in place of `reply` */
    void *context;

    long status;
    json_t *reply;
    json_t *obstacles; /* of a refusal, or NULL */
    struct buf content;
    bool in_doubt; /* an attempt that got no answer may have been applied */
    bool from_follower;
    char *etag; /* or NULL */
} Call;

/* Each "*" in the path takes the next of `parts`, percent-encoded. All but a GET count as changes. */
struct call *call_new(const char *method, const char *path, const struct slice *parts);
void call_free(struct call *call);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Call, call_free)

void call_add_query(struct call *call, const char *name, struct slice value);
void call_add_header(struct call *call, const char *name, const char *value);
/* Makes a write of rows safe to send again. NULL picks a new id. */
void call_set_request_id(struct call *call, const char *id);
/* Consumes the reference to body. */
void call_set_json(struct call *call, json_t *body);

enum call_outcome {
    CALL_ANSWERED,
    CALL_FAILED,    /* and would fail anywhere */
    CALL_TRY_NEXT,  /* another directory may be asked */
    CALL_UNCERTAIN, /* the change may have been made */
};

/* What a failed attempt means. `status` is 0 if no whole reply came; `code` is http_refusal()'s. */
enum call_outcome call_judge(bool changes, bool sent, long status, enum error_code code);

/* Blocks. Sets the error unless the call was answered with a 2xx. */
enum call_outcome call_attempt(struct call *call, CURL *curl, const char *url, struct error *error);
