/* Tells a fork from a continuation when the versions in between are gone. Each directory process signs the
 * map with its first commit. Running directories refuse a ZooKeeper that was rolled back, so a fork begins
 * with a new signature, at a version where the true history has none. */
#pragma once

#include "router/base/error.h"
#include "router/map/shared.h"

#define LINEAGE_KEPT 256

/* NULL has no signatures. */
struct lineage {
    struct shared shared;
    uint32_t count;
    struct signature {
        uint64_t version;
        uint64_t writer;
    } at[LINEAGE_KEPT]; /* oldest first */
};

bool lineage_sign(struct lineage **lineage, struct signature signature, struct error *error);

/* Whether `offered` agrees with `held` about who wrote up to `version`. */
bool lineage_follows(const struct lineage *held, uint64_t version, const struct lineage *offered,
                     struct error *error);
