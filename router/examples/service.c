/* A stateful service learns which partitions are its own. Run one beside each agent, with that agent's id.
 *
 *     cc service.c $(pkg-config --cflags --libs partdir) -o service
 *     ./service http://127.0.0.1:7600 a1
 */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include <partdir.h>

/* Runs on the router's thread, starting with the partitions already held. The map waits meanwhile,
 * so hand slow work, such as loading a partition, to another thread. */
static void on_event(const struct partdir_event *event, void *context)
{
    (void)context;
    if (event->kind == PARTDIR_EVENT_GAINED)
        printf("gained %s partition %" PRIu32 " at epoch %" PRIu64 "\n", event->table, event->partition,
               event->epoch);
    else if (event->kind == PARTDIR_EVENT_LOST)
        printf("lost %s partition %" PRIu32 "\n", event->table, event->partition);
    else if (event->kind == PARTDIR_EVENT_STALE)
        puts("stale: partitions may have moved unseen");
    else
        puts("fresh");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s URL[,URL] AGENT\n", argv[0]);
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

    unsigned kinds = PARTDIR_EVENT_GAINED | PARTDIR_EVENT_LOST | PARTDIR_EVENT_STALE | PARTDIR_EVENT_FRESH;
    enum partdir_status status = partdir_watch(router, kinds, argv[2], on_event, NULL);
    if (status == PARTDIR_OK)
        pause();
    else
        fprintf(stderr, "%s\n", partdir_strerror(status));
    partdir_close(router);
    return status != PARTDIR_OK;
}
