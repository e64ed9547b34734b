/* A daemon's requests to others, made without blocking on one thread. Any thread may call these. */
#pragma once

#include "common/loop/loop.h"
#include "router/http/client.h"

struct outbound;
/* token may be NULL. */
struct outbound *outbound_start(const char *token);

/* A handle to set up and pass to outbound_send(). */
CURL *outbound_handle(struct outbound *outbound);

/* Runs on the outbound thread, and must not block. The handle is freed after it. */
typedef void outbound_done(CURL *curl, CURLcode result, void *context);
void outbound_send(struct outbound *outbound, CURL *curl, outbound_done *done, void *context);

/* The same, but ends the transfer with HTTP_ABANDONED once `obsolete` holds, which is asked on the outbound
 * thread every OUTBOUND_CHECK_MS. */
#define OUTBOUND_CHECK_MS 10
typedef bool outbound_check(void *context);
void outbound_send_until(struct outbound *outbound, CURL *curl, outbound_check *obsolete, outbound_done *done,
                         void *context);

/* Runs a task on the outbound thread once clock_ms() has reached `when_ms`. */
void outbound_at(struct outbound *outbound, int64_t when_ms, loop_task *task, void *context);
