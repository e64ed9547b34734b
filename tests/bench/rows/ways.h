/* Beside row 10, with no target: each way to reach a row, batches and large values. */
#pragma once

#include "tests/bench/harness/site.h"
#include "tests/bench/rows/rows.h"

/* For a depot that holds scale->written_rows. */
void ways_report(const struct site *site, const struct scale *scale);
