#include "directory/warden/forecast.h"

#include "directory/ops/setbacks.h"

void forecast_make(struct forecast *forecast)
{
    g_autoptr(GPtrArray) notes = maplog_notes(forecast->log, LEDGER_OPERATIONS);
    AUTO_SETBACKS setbacks = setbacks_read(forecast->map, notes, g_get_real_time() / 1000);
    g_autoptr(Loads) loads = tally_loads(forecast->tally, forecast->map, forecast->since_ms);
    forecast->plan = plan_balance(&(struct brief){forecast->map, loads, forecast->scope, forecast->leaving,
                                                  setbacks.reputes, forecast->frugal, forecast->eager});
    forecast->hampered =
        setbacks.any_paused || (forecast->scope == SCOPE_REQUESTED && forecast->plan->passing);
}
