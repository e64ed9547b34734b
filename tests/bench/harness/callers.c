#include "tests/bench/harness/callers.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "tests/bench/harness/machine.h"
#include "tests/bench/harness/sample.h"
#include "tests/support/check.h"

struct crew {
    const struct partdir_table *table;
    bool writes;
    size_t rows, first;
    double end;
    atomic_size_t calls;
};

struct lone_write {
    struct crew crew; /* whose time is up, so that it makes one call */
    GThread *thread;
    double answered;
};

static bool row_call(const struct crew *crew, size_t number, const struct partdir_call *call)
{
    struct sample_key key = sample_key(number);
    g_autofree char *value = sample_value(number, SAMPLE_VALUE_LEN);
    if (crew->writes)
        return partdir_put(crew->table, key.text, SAMPLE_KEY_LEN, "", 0, value, SAMPLE_VALUE_LEN, call,
                           NULL) == PARTDIR_OK;
    struct partdir_value got;
    if (partdir_get(crew->table, key.text, SAMPLE_KEY_LEN, "", 0, call, &got) != PARTDIR_OK)
        return false;
    bool right = g_str_equal(got.data, value);
    free(got.data);
    return right;
}

/* Gives the reason if a call failed. */
static void *caller_run(void *argument)
{
    struct crew *crew = argument;
    char problem[PARTDIR_MESSAGE_MAX] = "a wrong value";
    struct partdir_call call = PARTDIR_CALL_INIT;
    call.error = problem;
    do
        if (!row_call(crew, (crew->first + crew->calls++) % crew->rows, &call))
            return (void *)textf("libpartdir: %s", problem);
    while (seconds_now() < crew->end);
    return NULL;
}

static void caller_join(GThread *thread)
{
    const char *problem = g_thread_join(thread);
    if (problem)
        check_fail("%s", problem);
}

double callers_run(const struct partdir_table *table, bool writes, size_t rows, double seconds)
{
    double start = seconds_now();
    struct crew crew = {table, writes, rows, g_random_int(), start + seconds};
    GThread *threads[CALLERS];
    for (size_t i = 0; i < CALLERS; i++)
        threads[i] = g_thread_new(NULL, caller_run, &crew);
    for (size_t i = 0; i < CALLERS; i++)
        caller_join(threads[i]);
    return (double)crew.calls / (seconds_now() - start);
}

static void *lone_write_run(void *argument)
{
    struct lone_write *write = argument;
    void *problem = caller_run(&write->crew);
    write->answered = seconds_now();
    return problem;
}

struct lone_write *lone_write_start(const struct partdir_table *table, size_t row)
{
    struct lone_write *write = g_new(struct lone_write, 1);
    *write = (struct lone_write){{table, true, row + 1, row}};
    write->thread = g_thread_new(NULL, lone_write_run, write);
    return write;
}

double lone_write_finish(struct lone_write *write)
{
    caller_join(write->thread);
    double answered = write->answered;
    g_free(write);
    return answered;
}
