/* Measures partdir beside its peers and prints one table; see docs/benchmarks.md. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "partdir.h"
#include "tests/bench/harness/machine.h"
#include "tests/bench/harness/report.h"
#include "tests/bench/rows/rows.h"

static const struct scale full = {.repeats = 5,
                                  .seconds = 2,
                                  .few_pins = 1000000,
                                  .many_pins = 10000000,
                                  .served_keys = 20000,
                                  .new_keys = 32000,
                                  .changes = 15,
                                  .partitions = 100000,
                                  .moved_rows = 1000000,
                                  .written_rows = 100000,
                                  .copied_partitions = 10000};
static const struct scale quick = {.repeats = 3,
                                   .seconds = 0.3,
                                   .few_pins = 50000,
                                   .many_pins = 500000,
                                   .served_keys = 2000,
                                   .new_keys = 4000,
                                   .changes = 5,
                                   .partitions = 10000,
                                   .moved_rows = 100000,
                                   .written_rows = 10000,
                                   .copied_partitions = 1000};

/* Rows that come from the same processes are measured together. */
static const struct {
    const char *rows;
    void (*measure)(const struct scale *scale);
} parts[] = {{"1", measure_routes},    {"2", measure_pins},    {"3,8", measure_starts},
             {"4,5", measure_lookups}, {"6", measure_changes}, {"7", measure_writes},
             {"9", measure_moves},     {"10", measure_stores}, {"11", measure_failovers},
             {"12", measure_plans},    {"13", measure_tenants}};

/* Gives a bit for each part that has one of the rows, or 0 if a row is unknown. */
static unsigned parts_choose(const char *rows)
{
    g_auto(GStrv) names = g_strsplit(rows, ",", 0);
    unsigned chosen = 0;
    for (char **name = names; *name; name++) {
        size_t part = 0;
        for (; part < G_N_ELEMENTS(parts); part++) {
            g_auto(GStrv) known = g_strsplit(parts[part].rows, ",", 0);
            if (g_strv_contains((const char **)known, *name))
                break;
        }
        if (part == G_N_ELEMENTS(parts))
            return 0;
        chosen |= 1U << part;
    }
    return chosen;
}

static void process_prepare(void)
{
    /* Hundreds of routers need several descriptors each. */
    struct rlimit files;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = files.rlim_max;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0);
    signal(SIGPIPE, SIG_IGN);

    /* A linked-in copy of the library would be a little faster than the one that users get. */
    Dl_info origin;
    REQUIRE(dladdr((void *)partdir_route, &origin) && strstr(origin.dli_fname, "libpartdir.so"));
}

int main(int argc, char **argv)
{
    g_autofree char *rows = NULL;
    gboolean shrink = false;
    const GOptionEntry flags[] = {
        {"rows", 0, 0, G_OPTION_ARG_STRING, &rows, "Measure only these rows, from 1 to 13", "N[,N]"},
        {"quick", 0, 0, G_OPTION_ARG_NONE, &shrink, "Use small sizes, to check the benchmark itself"},
        {0}};
    g_autoptr(GOptionContext) options = g_option_context_new(NULL);
    g_option_context_add_main_entries(options, flags, NULL);
    bool parsed = g_option_context_parse(options, &argc, &argv, NULL) && argc == 1;
    unsigned chosen = rows ? parts_choose(rows) : ~0U;
    if (!parsed || !chosen) {
        g_autofree char *help = g_option_context_get_help(options, true, NULL);
        fputs(help, stderr);
        return 2;
    }

    process_prepare();
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (!(chosen & 1U << i))
            continue;
        double start = seconds_now();
        fprintf(stderr, "Measuring %s ... ", parts[i].rows);
        parts[i].measure(shrink ? &quick : &full);
        fprintf(stderr, "%.0f s\n", seconds_now() - start);
    }
    printf("\npartdir %s on %s%s\n\n", partdir_version(), machine_name(),
           shrink ? "; quick sizes, not for quoting" : "");
    report_print();
    return 0;
}
