/* Adds one to a counter, however many others do so at once: a read, and a write on condition that the row has
 * not changed since.
 *
 *     cc rows.c $(pkg-config --cflags --libs partdir) -o rows
 *     ./rows http://127.0.0.1:7600 users ada visits
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <partdir.h>

/* One try. `call.error` receives the reason for a failure. */
static enum partdir_status increment(struct partdir_table *table, const char *key, const char *row,
                                     struct partdir_call call, long long *count)
{
    struct partdir_value value;
    enum partdir_status status = partdir_get(table, key, strlen(key), row, strlen(row), &call, &value);
    if (status == PARTDIR_OK) {
        char *end;
        long long old = strtoll(value.data, &end, 10);
        bool counts = value.len && end == (char *)value.data + value.len && old >= 0 && old < LLONG_MAX;
        free(value.data);
        if (!counts) {
            snprintf(call.error, PARTDIR_MESSAGE_MAX, "the row does not hold a counter");
            return PARTDIR_INVALID;
        }
        *count = old + 1;
        call.if_version = value.version;
    } else if (status == PARTDIR_NOT_FOUND || status == PARTDIR_UNMAPPED) {
        *count = 1;
        call.if_version = PARTDIR_IF_ABSENT;
    } else {
        return status;
    }
    char text[24];
    int len = snprintf(text, sizeof text, "%lld", *count);
    return partdir_put(table, key, strlen(key), row, strlen(row), text, (size_t)len, &call, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fprintf(stderr, "usage: %s URL[,URL] TABLE KEY ROW\n", argv[0]);
        return 2;
    }
    char reason[PARTDIR_MESSAGE_MAX] = "";
    struct partdir_options options = PARTDIR_OPTIONS_INIT;
    struct partdir_call call = PARTDIR_CALL_INIT;
    options.error = call.error = reason;
    struct partdir_router *router = NULL;
    struct partdir_table *table;
    long long count = 0;
    enum partdir_status status = partdir_open(argv[1], &options, &router);
    if (status == PARTDIR_OK)
        status = partdir_table(router, argv[2], &table);
    /* Only a failed condition is tried again: after PARTDIR_OUTCOME_UNKNOWN the write may have counted. */
    if (status == PARTDIR_OK) {
        do
            status = increment(table, argv[3], argv[4], call, &count);
        while (status == PARTDIR_CONDITION_FAILED);
    }
    if (status == PARTDIR_OK)
        printf("%lld\n", count);
    else
        fprintf(stderr, "%s\n", *reason ? reason : partdir_strerror(status));
    partdir_close(router);
    return status != PARTDIR_OK;
}
