/* A request for rows and its results: the one form that the library, the directories and the agents share,
 * and its encoding between them. */
#pragma once

#include "router/base/error.h"

#define ROWS_FORMAT 1
#define ROWS_READ_PATH "/v1/internal/read"
#define ROWS_WRITE_PATH "/v1/internal/write"
#define ROW_OPS_MAX 10000
#define ROW_BYTES_MAX (16 * 1024 * 1024)
#define ROWS_BODY_MAX (ROW_BYTES_MAX + 1024 * 1024)
#define ANY_TABLE UINT32_MAX

enum row_kind { ROW_GET, ROW_LIST, ROW_PUT, ROW_DELETE };

struct row_op {
    enum row_kind kind;
    struct slice row;   /* for a list, the first */
    struct slice value; /* for a list, the row to stop before, if any */
    uint64_t number;    /* a write's if_version; a list's limit */
};

enum row_verdict {
    ROW_PENDING,
    ROW_DONE,
    ROW_MOVED,  /* nothing was done here; `data` is the owner's address as of map `version`, if known */
    ROW_FAILED, /* `data` is the message */
};

/* One read, or writes that are applied together, on one key. */
struct row_group {
    struct slice key;
    struct row_op *ops;
    uint32_t count;

    enum row_verdict verdict;
    enum error_code code;

    uint64_t version; /* of the rows read or written */
    uint64_t found;   /* rows read, or rows that were there to delete */
    struct buf data;  /* a value; for a list, each row's name, version and value, and then the next name */
    bool stale;       /* a follower answered */
};

struct row_request {
    struct slice table;
    uint32_t table_id;    /* or ANY_TABLE */
    uint64_t min_version; /* the sender's reason to think that this agent is the owner */
    struct slice id;      /* may be empty */
    bool writing;
    struct row_group *groups;
    uint32_t count;
    struct row_op *decoded; /* if set, it and the groups belong to the request */
    bool allow_stale;       /* a follower may answer a read */
};

/* Checks sizes and kinds. Keys are checked by whoever knows the table. */
bool row_request_check(const struct row_request *request, struct error *error);
bool row_op_check(const struct row_op *op, bool writing, struct error *error);
/* Of its keys, row names and values. */
size_t row_request_bytes(const struct row_request *request);
/* Frees the results, and what row_request_read() allocated. */
void row_request_clear(struct row_request *request);

void row_group_fail(struct row_group *group, const struct error *error);
void row_group_moved(struct row_group *group, uint64_t map_version, const char *address);
/* The error of a failed group. Always false. */
bool row_group_error(const struct row_group *group, struct error *error);

/* A request is its header, then any of its groups. `whole` is false to leave out rows and values. */
void row_header_put(struct buf *out, const struct row_request *request, uint32_t table_id,
                    uint64_t min_version);
void row_group_put(struct buf *out, const struct row_group *group, bool whole);
/* Borrows from the body. Clear the request whatever the result. */
bool row_request_read(struct slice body, bool writing, struct row_request *out, struct error *error);

/* A reply is the result of each group in turn. */
void row_results_put(struct buf *out, const struct row_request *request);
struct wire;
bool row_result_read(struct wire *in, struct row_group *group);
