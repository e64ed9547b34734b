/* One way to fail: a code that programs can test, and a message that names the cause. */
#pragma once

#include "partdir.h"
#include "router/base/buf.h"

/* name, code in the API, HTTP status */
#define ERROR_CODES(X)                                                                                       \
    X(ERR_INTERNAL, "internal", 500)                                                                         \
    X(ERR_BAD_REQUEST, "bad_request", 400)                                                                   \
    X(ERR_BAD_JSON, "bad_json", 400)                                                                         \
    X(ERR_BAD_KEY, "bad_key", 400)                                                                           \
    X(ERR_BAD_FILE, "bad_file", 400)                                                                         \
    X(ERR_UNSUPPORTED, "unsupported", 400)                                                                   \
    X(ERR_UNAUTHORIZED, "unauthorized", 401)                                                                 \
    X(ERR_FORBIDDEN, "forbidden", 403)                                                                       \
    X(ERR_NOT_FOUND, "not_found", 404)                                                                       \
    X(ERR_UNMAPPED, "unmapped", 404)                                                                         \
    X(ERR_METHOD, "method_not_allowed", 405)                                                                 \
    X(ERR_CONFLICT, "conflict", 409)                                                                         \
    X(ERR_NO_AGENTS, "no_agents", 409)                                                                       \
    X(ERR_FOREIGN_MAP, "foreign_map", 409)                                                                   \
    X(ERR_PRECONDITION, "precondition_failed", 412)                                                          \
    X(ERR_TOO_LARGE, "too_large", 413)                                                                       \
    X(ERR_NOT_OWNER, "not_owner", 421)                                                                       \
    X(ERR_DISK_FULL, "disk_full", 507)                                                                       \
    X(ERR_CORRUPT, "corrupt", 500)                                                                           \
    X(ERR_NO_MEMORY, "no_memory", 503)                                                                       \
    X(ERR_OVERLOADED, "overloaded", 503)                                                                     \
    X(ERR_UNAVAILABLE, "unavailable", 503)                                                                   \
    X(ERR_TOO_FEW_COPIES, "too_few_copies", 503)                                                             \
    X(ERR_BEHIND, "behind", 503)                                                                             \
    X(ERR_OUTCOME_UNKNOWN, "outcome_unknown", 504)                                                           \
    X(ERR_KEY_READ_ONLY, "key_read_only", 423)                                                               \
    X(ERR_KEY_OFFLINE, "key_offline", 423)

#define ERROR_ENUM(name, text, status) name,
enum error_code { ERROR_CODES(ERROR_ENUM) };

struct error {
    enum error_code code;
    char message[PARTDIR_MESSAGE_MAX];
};

__attribute__((format(printf, 3, 4))) void error_format(struct error *error, enum error_code code,
                                                        const char *format, ...);

/* Sets the error and is false, for `return error_set(...)`. Arguments may point into its old message. */
#define error_set(...) (error_format(__VA_ARGS__), error_false())
#define error_no_memory(error) error_set(error, ERR_NO_MEMORY, "out of memory")
/* Says where an error happened: error_prefix(error, "line %zu", line). */
#define error_prefix(error, format, ...)                                                                     \
    error_set(error, (error)->code, format ": %s", ##__VA_ARGS__, (error)->message)

static inline bool error_false(void)
{
    return false;
}

const char *error_name(enum error_code code);
/* ERR_INTERNAL for a name that this release does not know. */
enum error_code error_named(struct slice name);
unsigned error_status(enum error_code code);

/* Users' bytes for a message or log: in quotes, cut short, with control bytes and bad UTF-8 as \xNN.
 * Pass `quote(bytes).text` straight to the call that formats it. */
struct quoted {
    char text[128];
};
struct quoted quote(struct slice bytes);
