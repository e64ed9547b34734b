/* Between the library's own errors and options, and their public forms. */
#include <stdio.h>

#include "router/feed/router.h"

bool options_copy(void *out, const void *given, size_t size, struct error *error)
{
    size_t given_size = given ? *(const size_t *)given : 0;
    if (given && given_size < size)
        return error_set(error, ERR_BAD_REQUEST, "start the options from their _INIT macro");
    if (given)
        memcpy(out, given, size);
    /* A program built with a later header works here as long as it sets none of the later options. */
    for (size_t i = size; i < given_size; i++)
        if (((const uint8_t *)given)[i])
            return error_set(error, ERR_BAD_REQUEST, "an option needs a newer libpartdir");
    return true;
}

enum partdir_status status_of(const struct error *error, char *message)
{
    if (message)
        snprintf(message, PARTDIR_MESSAGE_MAX, "%s", error->message);
    switch (error->code) {
    case ERR_BAD_REQUEST:
    case ERR_TOO_LARGE:
    case ERR_UNSUPPORTED:
    case ERR_CONFLICT:
        return PARTDIR_INVALID;
    case ERR_BAD_KEY:
        return PARTDIR_BAD_KEY;
    case ERR_UNMAPPED:
        return PARTDIR_UNMAPPED;
    case ERR_NOT_FOUND:
        return PARTDIR_DROPPED;
    case ERR_UNAUTHORIZED:
    case ERR_FORBIDDEN:
        return PARTDIR_UNAUTHORIZED;
    case ERR_PRECONDITION:
        return PARTDIR_CONDITION_FAILED;
    case ERR_OUTCOME_UNKNOWN:
        return PARTDIR_OUTCOME_UNKNOWN;
    case ERR_DISK_FULL:
        return PARTDIR_DISK_FULL;
    case ERR_TOO_FEW_COPIES:
        return PARTDIR_TOO_FEW_COPIES;
    case ERR_KEY_READ_ONLY:
        return PARTDIR_KEY_READ_ONLY;
    case ERR_KEY_OFFLINE:
        return PARTDIR_KEY_OFFLINE;
    case ERR_NO_MEMORY:
        return PARTDIR_NO_MEMORY;
    default:
        return PARTDIR_UNAVAILABLE;
    }
}

const char *partdir_strerror(enum partdir_status status)
{
    static const char *const texts[] = {
        [PARTDIR_OK] = "success",
        [PARTDIR_UNMAPPED] = "no partition holds the key",
        [PARTDIR_BAD_KEY] = "the key is empty, too long, or not of the table's key type",
        [PARTDIR_NOT_FOUND] = "no such table, partition or row",
        [PARTDIR_DROPPED] = "the table was dropped",
        [PARTDIR_FORKED] = "the process has forked; call partdir_after_fork()",
        [PARTDIR_UNAVAILABLE] = "no directory or owner is available",
        [PARTDIR_UNAUTHORIZED] = "the directory wants a valid token",
        [PARTDIR_TIMEOUT] = "timed out",
        [PARTDIR_INVALID] = "invalid argument",
        [PARTDIR_NO_MEMORY] = "out of memory",
        [PARTDIR_CONDITION_FAILED] = "a row was not at the version required",
        [PARTDIR_OUTCOME_UNKNOWN] = "the write may or may not have been applied",
        [PARTDIR_DISK_FULL] = "the disk of a copy is full",
        [PARTDIR_TOO_FEW_COPIES] = "too few copies are in sync to take a write",
        [PARTDIR_KEY_READ_ONLY] = "the key is marked read-only",
        [PARTDIR_KEY_OFFLINE] = "the key is marked offline",
    };
    return (size_t)status < sizeof texts / sizeof texts[0] ? texts[status] : "unknown status";
}

const char *partdir_version(void)
{
    return PARTDIR_VERSION;
}
