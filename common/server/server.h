/* HTTP serving on libmicrohttpd: finds the endpoint, checks the caller, gathers the body, sends the reply. */
#pragma once

#include "common/auth/auth.h"
#include "common/json/json.h"
#include "common/options/address.h"

#define REQUEST_ARGS 3

struct request;

/* Either replies, or defers the request and hands it on, or fails. It runs on one of the server's threads
 * and must not block there. */
typedef bool request_handler(struct request *request, struct error *error);

struct endpoint {
    const char *method;
    const char *path; /* each * matches one segment */
    enum role role;
    request_handler *handle;
    const char *parameters; /* the query may hold these, as "format, target" */
    size_t body_max;
    int lane; /* for the application's dispatch */
    bool
        vital; /* other requests wait for it, so it is exempt from bodies_max; its callers limit themselves */
};

struct server_options {
    struct sockaddr_storage listen;
    const struct tokens *tokens;
    unsigned threads;
    const struct endpoint *endpoints; /* ends with a NULL method */
    request_handler *dispatch;        /* runs in place of each endpoint's handler; may be NULL */
    void *app;
    size_t bodies_max; /* bytes held by all requests together */
};

struct server;
struct server *server_start(const struct server_options *options, struct error *error);
struct address server_address(const struct server *server);
/* Refuses new requests, ends streams, and gives the rest a moment to finish. Call on the loop's thread. */
void server_stop(struct server *server);

/* What a handler may read. It lasts until the reply is sent. */
struct request {
    void *app;
    const struct endpoint *endpoint;
    struct slice args[REQUEST_ARGS]; /* the decoded * segments, each with a terminator */
    struct buf body;
    const char *actor;
};

const char *request_header(const struct request *request, const char *name);
struct address request_client(const struct request *request);

/* A decoded query parameter with a terminator; data is NULL if it is absent. */
struct slice request_query(const struct request *request, const char *name);
/* These leave `out` alone if the parameter is absent. `choices` ends with NULL. */
bool request_query_number(const struct request *request, const char *name, uint64_t max, uint64_t *out,
                          struct error *error);
bool request_query_choice(const struct request *request, const char *name, const char *const *choices,
                          int *out, struct error *error);
bool request_query_flag(const struct request *request, const char *name, bool *out, struct error *error);

/* Lets any thread reply later. Call it before handing the request on; a second call does nothing. */
void request_defer(struct request *request);

/* One of a few extra headers for the reply. `name` must be static. */
void request_set_header(struct request *request, const char *name, const char *value);

/* Each of these ends the request, which must not be touched afterwards. They are true, for `return`. */
bool request_reply(struct request *request, unsigned status, const char *type, struct buf *body);
bool request_reply_bytes(struct request *request, unsigned status, const char *type,
                         struct buf *body);                                      /* adds no newline */
bool request_reply_json(struct request *request, unsigned status, json_t *body); /* takes the reference */
void request_fail(struct request *request, const struct error *error);

/* Runs a handler, and sends its error if it fails. */
void request_run(struct request *request, request_handler *handle);

/* Defers the request and runs a handler on a worker, where it may block. */
struct workers;
void request_offload(struct request *request, struct workers *workers, request_handler *handle);

/* Appends "error":{...}. */
void error_add(struct buf *out, const struct error *error);

#define TYPE_JSON "application/json"
