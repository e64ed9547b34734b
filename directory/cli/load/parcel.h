/* One batch of a load: its body, and sending it until every write has an answer that would not change. */
#pragma once

#include "directory/cli/http/failover.h"
#include "directory/records/rowfile.h"

struct parcel {
    struct call *call;
    GArray *lines;      /* of size_t, for each write */
    struct error error; /* if there is no reply */
};

struct parcel *parcel_new(struct slice table);
void parcel_free(struct parcel *parcel);

void parcel_add(struct parcel *parcel, const struct rowfile_record *record);
bool parcel_is_full(const struct parcel *parcel);

/* Blocks, on any thread that has `directories` to itself. */
void parcel_send(struct parcel *parcel, struct failover *directories);

/* After sending: whether a write was applied, and if not, why. */
bool parcel_result(const struct parcel *parcel, size_t index, struct error *error);
