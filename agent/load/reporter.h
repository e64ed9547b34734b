/* Gives the accounts their time, worker and network: follows the map, paces the census and posts the reports,
 * all from the loop. */
#pragma once

#include "agent/load/meter.h"
#include "agent/store/builtin/storage.h"
#include "common/loop/outbound.h"

/* Borrows all of these for as long as the process runs. */
void reporter_start(const char *agent, struct meter *meter, struct partdir_router *router,
                    struct storage *storage, struct outbound *outbound);
