/* A row_send as a curl transfer, for both of the ways in which calls are driven. */
#pragma once

#include "router/http/client.h"
#include "router/rows/call.h"

/* Starts a call, with a random spare id if it is a write that needs one. */
void row_call_init(struct row_call *call, struct row_request *request, int64_t deadline_ms);

/* Sets up a handle from http_handle(), which may have been used before. `directory` is a URL. */
bool row_send_prepare(CURL *curl, struct row_send *send, const char *directory);

/* Takes HTTP_ABANDONED for a send that was overtaken. */
void row_send_finish(CURL *curl, CURLcode result, struct row_send *send);
