#include "directory/load/tally.h"

struct tally *tally_start(struct maplog *log, struct outbound *outbound)
{
    (void)log, (void)outbound;
    return NULL;
}

struct loads *tally_loads(struct tally *tally, const struct map *map, int64_t since_ms)
{
    (void)tally, (void)map, (void)since_ms;
    return loads_new();
}
