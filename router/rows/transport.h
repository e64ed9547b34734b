/* A row_send as a curl transfer, for both of the ways in which calls are driven. */
#pragma once

#include "router/http/client.h"
#include "router/rows/call.h"

/* Sets up a handle from http_handle(), which may have been used before. `directory` is a URL. */
bool row_send_prepare(CURL *curl, struct row_send *send, const char *directory, int64_t now_ms);

void row_send_finish(CURL *curl, CURLcode result, struct row_send *send);
