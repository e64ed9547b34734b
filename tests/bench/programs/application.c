/* The smallest user of libpartdir, for measuring a router's start and memory:
 * it prints one key's partition, then follows the map until SIGTERM. */
#include <partdir.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc != 4 && argc != 5) {
        fputs("usage: application URL TABLE KEY [CACHE_FILE]\n", stderr);
        return 2;
    }
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);

    char problem[PARTDIR_MESSAGE_MAX] = "no such table";
    struct partdir_options options = PARTDIR_OPTIONS_INIT;
    options.cache_file = argv[4];
    options.error = problem;
    struct partdir_router *router;
    struct partdir_table *table;
    if (partdir_open(argv[1], &options, &router) != PARTDIR_OK ||
        partdir_table(router, argv[2], &table) != PARTDIR_OK) {
        fprintf(stderr, "%s\n", problem);
        return 1;
    }
    struct partdir_route route;
    if (partdir_route(table, argv[3], strlen(argv[3]), &route) == PARTDIR_OK)
        printf("partition %u\n", route.partition);
    else
        puts("no partition");
    fflush(stdout);

    sigwait(&stop, &(int){0});
    partdir_close(router);
    return 0;
}
