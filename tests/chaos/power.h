/* Loss of power: what a daemon wrote but had not synced is gone. Names in folders always survive. */
#pragma once

#include "tests/support/files.h"

/* Makes every process started from now on note its syncs in this folder. Call it before any thread starts. */
void power_prepare(const char *folder);
/* Cuts back each file in and below a dead daemon's folder, and gives the bytes lost. */
uint64_t power_lose(const char *folder, GRand *random);
