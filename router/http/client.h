/* What every outbound HTTP request has in common. */
#pragma once

#include <curl/curl.h>

#include "router/base/error.h"

#define HTTP_CONNECT_MS 2000
/* The result of a transfer that we stopped waiting for. No transfer of curl's own ends with it. */
#define HTTP_ABANDONED CURLE_AGAIN

struct url_list {
    char **urls; /* each with a scheme and no trailing slash */
    size_t count;
};

/* Splits "URL[,URL]"; a bare HOST:PORT means http. */
bool url_list_parse(const char *text, struct url_list *out, struct error *error);
void url_list_free(struct url_list *list);

bool http_token_check(const char *token, struct error *error);

/* A handle for HTTP and HTTPS that uses no signals and no proxy, or NULL. token may be NULL. */
CURL *http_handle(const char *token);

/* A CURLOPT_WRITEFUNCTION that appends to a struct buf. */
size_t http_collect(char *data, size_t size, size_t count, void *buf);

/* Makes the handle post a body, which it borrows, and collect the reply. */
void http_post(CURL *curl, struct slice body, struct buf *reply, int64_t timeout_ms);

/* The status of a finished transfer; 0 if there was no whole reply. */
long http_result(CURL *curl, CURLcode result);

/* Turns a refusal into an error, with the server's own message if the body has one. Always false. */
bool http_refusal(long status, struct slice body, struct error *error);
