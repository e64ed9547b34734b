/* Decides when to look for partitions with too few or too many copies. */
#pragma once

#include "directory/maplog/maplog.h"

/* Runs on the loop's timer from now on. */
void mender_start(struct maplog *log, int64_t replace_after_ms);
