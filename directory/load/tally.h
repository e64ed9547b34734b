/* The load figures that agents report, which every directory keeps in memory. Any thread may call these. */
#pragma once

#include "common/loop/outbound.h"
#include "directory/load/statement.h"
#include "directory/load/window.h"
#include "directory/maplog/maplog.h"
#include "directory/plan/loads.h"

/* Rates are means over this long. */
#define TALLY_WINDOW_MS WINDOW_MS

struct tally;
struct tally *tally_start(struct maplog *log, struct outbound *outbound);

/* The figures for the partitions of `map`, from only what was measured after since_ms, on clock_ms(). */
struct loads *tally_loads(struct tally *tally, const struct map *map, int64_t since_ms);
/* Those of one table, or of all if it is NULL. Adds every hot key to `keys`, a key_figures_new(). */
struct loads *tally_survey(struct tally *tally, const struct map *map, const struct table *table,
                           GArray *keys);

struct tally_receipt {
    int64_t pause_ms;  /* before the agent's next report */
    uint64_t audience; /* changes when some directory may lack what was reported before */
    uint32_t ignored;
};

/* Takes a report, and with `relay` passes it to the other directories. It may block. */
bool tally_report(struct tally *tally, struct slice agent, struct slice body, bool relay,
                  struct tally_receipt *receipt, struct error *error);
