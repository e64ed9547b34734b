/* Rows over HTTP, the same on directories and agents: reads the request, lets the local store have it if
 * there is one, takes what is left to its owners, and replies. */
#pragma once

#include <stdatomic.h>

#include "common/loop/outbound.h"
#include "common/server/server.h"
#include "router/rows/call.h"

struct rows_job;

/* The first member of the server's app. */
struct gateway {
    struct outbound *outbound;
    /* A reference to the current map, or NULL. */
    const struct map *(*map)(struct gateway *gateway);
    /* Appends a directory's URL; `failures` moves on to others. */
    void (*directory)(struct gateway *gateway, unsigned failures, struct buf *url);
    /* NULL on a directory. Gives each group its result, then calls rows_job_served() on any thread. */
    void (*serve)(struct gateway *gateway, struct rows_job *job);
    atomic_uint forwarding;
};

enum rows_reply { REPLY_VALUE, REPLY_LIST, REPLY_WRITTEN, REPLY_BATCH, REPLY_BINARY };

struct rows_job {
    struct row_request rows;
    struct request *request;
    enum rows_reply reply;
    bool forwards;
    int64_t deadline_ms;
    struct row_call call;
    unsigned sends_open;

    struct row_group group; /* of a request for one row */
    struct row_op op;
    GPtrArray *owned; /* of a batch */
    uint32_t *group_of_write;
    size_t write_count;
};

struct rows_job *rows_job_new(struct request *request, enum rows_reply reply);
void rows_job_free(struct rows_job *job);
void rows_job_served(struct rows_job *job);
/* Replies, and frees the job. */
void rows_job_reply(struct rows_job *job);

/* The binary request of libpartdir and of other gateways. NULL if it is malformed. */
struct rows_job *rows_job_decode(struct request *request, struct error *error);

/* The version in a row's ETag; for any other text, one that no row has. */
uint64_t row_etag_version(const char *etag);

bool batch_read(struct rows_job *job, const struct table *table, struct error *error);

request_handler row_get, row_put, row_delete, rows_list, rows_batch;

#define ROW_ENDPOINTS(path)                                                                                  \
    {"PUT", path, ROLE_WRITE, row_put, NULL, PARTDIR_VALUE_MAX}, {"GET", path, ROLE_READ, row_get, "stale"}, \
    {                                                                                                        \
        "DELETE", path, ROLE_WRITE, row_delete                                                               \
    }

/* `batch` runs rows_batch, on a worker if the body is large. */
#define GATEWAY_ENDPOINTS(batch)                                                                             \
    ROW_ENDPOINTS("/v1/tables/*/rows/*"), ROW_ENDPOINTS("/v1/tables/*/rows/*/*"),                            \
        {"GET", "/v1/tables/*/rows", ROLE_READ, rows_list, "key, from, to, limit, cursor, stale"},           \
    {                                                                                                        \
        "POST", "/v1/tables/*/batch", ROLE_WRITE, batch, NULL, 2 * ROW_BYTES_MAX                             \
    }
