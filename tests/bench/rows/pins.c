/* Row 2: routing a pinned key in process, among more pins than the processor's cache holds. */
#include "tests/bench/harness/site.h"
#include "tests/bench/peers/tables.h"
#include "tests/bench/rows/rows.h"

#define TURN_SHARE 0.1

enum { SINGLE, GLIB, BATCH, BARE, BARE_BATCH, RACERS };

static void pins_race(const struct scale *scale, const struct site *site, size_t count)
{
    struct partdir_router *router = site_router(site);
    const struct partdir_table *table = router_table(router, SITE_TABLE);
    g_autoptr(GHashTable) glib = glib_table_new(count);
    g_autofree struct bare_table *bare = bare_table_new(count);

    /* Drawn at random: in the order of insertion, GLib's copies of the keys would be read in sequence. */
    size_t draws = MIN(count, 2 * scale->few_pins);
    struct sample_key *texts = g_new(struct sample_key, draws);
    struct partdir_key *keys = g_new(struct partdir_key, draws);
    uint64_t sum = 0;
    for (size_t i = 0; i < draws; i++) {
        size_t number = scramble(~i) % count;
        texts[i] = sample_key(number);
        keys[i] = (struct partdir_key){texts[i].text, SAMPLE_KEY_LEN};
        sum += sample_partition(number);
    }
    const char *work = textf("Route a pin among %s", count_text((double)count));
    struct racer racers[RACERS] = {
        [SINGLE] = {{work}, pass_partdir, table, keys, draws, sum},
        [GLIB] = {{"GLib GHashTable"}, pass_glib_table, glib, keys, draws, sum},
        [BATCH] = {{"... in batches"}, pass_partdir_batch, table, keys, draws, sum},
        [BARE] = {{"floor: bare table"}, pass_bare_table, bare, keys, draws, sum},
        [BARE_BATCH] = {{"floor: with prefetch"}, pass_bare_table_batch, bare, keys, draws, sum},
    };
    table_require_samples(table, count);
    site_settle(site);
    race_run(racers, RACERS, scale->repeats, scale->seconds * TURN_SHARE);
    partdir_close(router);
    g_free(keys);
    g_free(texts);

    report_ours(2, UNIT_NANOSECONDS, &racers[SINGLE].series);
    report_against(&racers[GLIB].series, 1);
    report_against(&racers[BARE].series, NO_TARGET);
    report_ours(2, UNIT_NANOSECONDS, &racers[BATCH].series);
    report_against(&racers[GLIB].series, 3);
    report_against(&racers[BARE_BATCH].series, NO_TARGET);
}

void measure_pins(const struct scale *scale)
{
    struct site site = site_start(SITE_AGENTS, NULL);
    site_import(&site, SITE_TABLE, 0, scale->few_pins);
    pins_race(scale, &site, scale->few_pins);
    site_import(&site, SITE_TABLE, scale->few_pins, scale->many_pins);
    pins_race(scale, &site, scale->many_pins);
    site_stop(&site);
}
