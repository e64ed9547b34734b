/* The load figures that agents report, which every directory keeps in memory. Any thread may call these. */
#pragma once

#include "common/loop/outbound.h"
#include "directory/maplog/maplog.h"
#include "directory/plan/loads.h"

/* Rates are means over this long. */
#define TALLY_WINDOW_MS 10000

struct tally;
struct tally *tally_start(struct maplog *log, struct outbound *outbound);

/* The figures for the partitions of `map`, from only what was measured after since_ms, on clock_ms(). */
struct loads *tally_loads(struct tally *tally, const struct map *map, int64_t since_ms);
