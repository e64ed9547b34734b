/* Sends a load's records in batches, a few at a time, and tells what became of them. */
#pragma once

#include "directory/cli/load/parcel.h"

#define SENDER_LANES 2

struct sender_lane {
    struct failover directories;
    struct parcel *parcel;
    GThread *thread;
};

/* Fill in the first three fields. The callback runs on the caller's thread, in the file's order. */
struct sender {
    struct slice table;
    void (*on_result)(size_t line, const struct error *failure, void *context);
    void *context;

    struct sender_lane lanes[SENDER_LANES];
    size_t turn;
    struct parcel *filling;
    bool stopped; /* by a failure that later batches would meet too */
};

/* Call sender_finish() whether or not it succeeds. */
bool sender_open(struct sender *sender, const struct failover *directories, struct error *error);

/* Blocks while every lane is busy. */
void sender_add(struct sender *sender, const struct rowfile_record *record);

/* Sends the rest, unless it has stopped, and waits for every answer. */
void sender_finish(struct sender *sender);
