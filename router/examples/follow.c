/* Routes keys from inside a process, and prints each change of their owners.
 *
 *     cc follow.c $(pkg-config --cflags --libs partdir) -o follow
 *     ./follow http://127.0.0.1:7600 tenants acme globex
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <partdir.h>

struct followed {
    struct partdir_table *table;
    const char *key;
    struct partdir_route last;
    enum partdir_status last_status;
};

static void report(struct followed *followed)
{
    struct partdir_route route = {0};
    enum partdir_status status = partdir_route(followed->table, followed->key, strlen(followed->key), &route);
    /* Equal owners share one address, so comparing pointers is enough. */
    if (status == followed->last_status && route.owner == followed->last.owner &&
        route.partition == followed->last.partition)
        return;
    followed->last = route;
    followed->last_status = status;
    if (status == PARTDIR_OK)
        printf("%s: partition %" PRIu32 " on %s at %s%s (version %" PRIu64 ")\n", followed->key,
               route.partition, route.owner->id, route.owner->address, route.owner->live ? "" : ", not live",
               route.version);
    else
        printf("%s: %s\n", followed->key, partdir_strerror(status));
    fflush(stdout);
}

/* Runs on the router's thread: first for the map as it is, then for each new version. */
static void on_version(const struct partdir_event *event, void *keys)
{
    (void)event;
    for (struct followed *followed = keys; followed->key; followed++)
        report(followed);
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        fprintf(stderr, "usage: %s URL[,URL] TABLE KEY...\n", argv[0]);
        return 2;
    }
    char reason[PARTDIR_MESSAGE_MAX];
    struct partdir_options options = PARTDIR_OPTIONS_INIT;
    options.error = reason;
    struct partdir_router *router;
    if (partdir_open(argv[1], &options, &router) != PARTDIR_OK) {
        fprintf(stderr, "%s\n", reason);
        return 1;
    }

    struct partdir_table *table;
    struct followed *keys = calloc(argc, sizeof *keys);
    enum partdir_status status = keys ? partdir_table(router, argv[2], &table) : PARTDIR_NO_MEMORY;
    if (status == PARTDIR_OK) {
        for (int i = 3; i < argc; i++)
            keys[i - 3] = (struct followed){.table = table, .key = argv[i]};
        status = partdir_watch(router, PARTDIR_EVENT_VERSION, NULL, on_version, keys);
    }
    if (status == PARTDIR_OK)
        pause();
    else
        fprintf(stderr, "%s: %s\n", argv[2], partdir_strerror(status));
    partdir_close(router);
    free(keys);
    return status != PARTDIR_OK;
}
