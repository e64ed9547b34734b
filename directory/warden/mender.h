/* Decides when to look for partitions with too few or too many copies. */
#pragma once

#include "directory/maplog/maplog.h"

/* Runs on the loop's timer from now on. */
struct mender *mender_start(struct maplog *log, int64_t replace_after_ms);

/* These are for the loop's thread. */
bool mender_awaits_agent(const struct mender *mender);
/* Has it look again, though the map is the same. */
void mender_wake(struct mender *mender);
