/* What agents and directories agree on about load reports. docs/top.md gives the body. */
#pragma once

#include "router/base/buf.h"

#define LOAD_BODY_MAX (16 * 1024 * 1024)
#define LOAD_PARTITIONS_MAX 100000
#define LOAD_KEYS_MAX 100
#define LOAD_PERIOD_MAX_MS 3600000

/* The bounds of the pause between reports that a directory asks for. */
#define LOAD_PAUSE_MIN_MS 1000
#define LOAD_PAUSE_MAX_MS 5000

/* Appends ,"name":value to three decimals, or null for NAN. jansson would print seventeen digits. */
void figure_add(struct buf *out, const char *name, double value);
