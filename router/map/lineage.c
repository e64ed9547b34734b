#include "router/map/lineage.h"

#include <inttypes.h>

bool lineage_sign(struct lineage **lineage, struct signature signature, struct error *error)
{
    struct lineage *next = *lineage ? shared_copy(*lineage, sizeof *next) : shared_new(sizeof *next, NULL);
    if (!next)
        return error_no_memory(error);
    if (next->count == LINEAGE_KEPT)
        memmove(next->at, next->at + 1, --next->count * sizeof signature);
    next->at[next->count++] = signature;
    shared_unref(*lineage);
    *lineage = next;
    return true;
}

static bool lineage_holds(const struct lineage *lineage, struct signature signature)
{
    for (uint32_t i = 0; lineage && i < lineage->count; i++)
        if (lineage->at[i].version == signature.version)
            return lineage->at[i].writer == signature.writer;
    return lineage && lineage->count == LINEAGE_KEPT && signature.version < lineage->at[0].version;
}

bool lineage_follows(const struct lineage *held, uint64_t version, const struct lineage *offered,
                     struct error *error)
{
    for (uint32_t i = 0; offered && i < offered->count && offered->at[i].version <= version; i++)
        if (!lineage_holds(held, offered->at[i]))
            return error_set(error, ERR_FOREIGN_MAP, "its map has forked: version %" PRIu64 " differs",
                             offered->at[i].version);
    return true;
}
