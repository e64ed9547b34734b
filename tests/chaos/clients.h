/* Threads that read and write the registers by every way there is. */
#pragma once

#include "tests/chaos/record.h"

struct clients *clients_start(struct record *record);
/* Returns once every call is in the history. */
void clients_stop(struct clients *clients);
