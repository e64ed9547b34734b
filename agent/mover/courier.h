/* Takes chunks to a target in order, one at a time, while the source reads the next. For one thread. */
#pragma once

#include "common/loop/outbound.h"

struct courier;
struct courier *courier_new(struct outbound *outbound, const char *url);
/* Abandons what is on its way. */
void courier_free(struct courier *courier);

/* Waits until all has been applied. Gives ERR_BEHIND, and may be called again, if clock_ms() reaches the
 * deadline first. */
bool courier_await(struct courier *courier, int64_t deadline_ms, struct error *error);
/* After courier_await(). Takes the chunk's content, and leaves it empty. */
void courier_send(struct courier *courier, struct buf *chunk);
