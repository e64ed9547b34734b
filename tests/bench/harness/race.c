#include "tests/bench/harness/race.h"

#include "tests/bench/harness/machine.h"

struct lane {
    const struct racer *racer;
    enum core core;
    double start, seconds;
    double end;
    size_t passes, wrong;
};

static void *lane_run(void *argument)
{
    struct lane *lane = argument;
    const struct racer *racer = lane->racer;
    core_pin(lane->core);
    do {
        lane->wrong += racer->pass(racer->subject, racer->keys, racer->count) != racer->sum;
        lane->passes++;
        lane->end = seconds_now();
    } while (lane->end - lane->start < lane->seconds);
    return NULL;
}

static void racer_time(struct racer *racer, double seconds)
{
    struct lane first = {racer, CORE_CLIENT, seconds_now(), seconds};
    struct lane second = {racer, CORE_SERVER, first.start, seconds};
    GThread *thread = racer->two_threads ? g_thread_new(NULL, lane_run, &second) : NULL;
    lane_run(&first);
    core_pin(CORE_ANY);
    if (thread)
        g_thread_join(thread);
    if (first.wrong || second.wrong)
        check_fail("%s: wrong answers", racer->series.name);
    double lookups = (double)((first.passes + second.passes) * racer->count);
    series_add(&racer->series, (MAX(first.end, second.end) - first.start) * 1e9 / lookups);
}

void race_run(struct racer *racers, size_t count, unsigned repeats, double seconds)
{
    core_pin(CORE_ANY);
    for (struct racer *racer = racers; racer < racers + count; racer++)
        if (!racer->sum)
            racer->sum = racer->pass(racer->subject, racer->keys, racer->count);
    for (size_t turn = 0; turn < repeats * count; turn++)
        racer_time(&racers[turn % count], seconds);
}

uint64_t pass_partdir(const void *subject, const struct partdir_key *keys, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        struct partdir_route route;
        if (partdir_route(subject, keys[i].data, keys[i].len, &route) == PARTDIR_OK)
            sum += route.partition;
    }
    return sum;
}

uint64_t pass_partdir_batch(const void *subject, const struct partdir_key *keys, size_t count)
{
    uint64_t sum = 0;
    for (size_t first = 0; first < count; first += RACE_BATCH) {
        struct partdir_route routes[RACE_BATCH];
        size_t len = MIN(RACE_BATCH, count - first);
        if (partdir_route_batch(subject, keys + first, len, routes) == PARTDIR_OK)
            for (size_t i = 0; i < len; i++)
                sum += routes[i].partition;
    }
    return sum;
}
