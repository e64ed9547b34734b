#include "router/rows/transport.h"

/* Longer than an agent holds a request, and short enough to try again elsewhere. */
#define TRY_MS 4000

/* curl sends a request again by itself when a kept connection dies unanswered. That must not happen
 * to a write without an id. */
static int on_transmit(void *context, char *remote, char *local, int remote_port, int local_port)
{
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    struct row_send *send = context;
    if (send->transmissions && !send->repeatable)
        return CURL_PREREQFUNC_ABORT;
    send->transmissions++;
    return CURL_PREREQFUNC_OK;
}

bool row_send_prepare(CURL *curl, struct row_send *send, const char *directory, int64_t now_ms)
{
    AUTO_BUF url = {0};
    buf_add_text(&url, *send->address ? "http://" : directory);
    buf_add_text(&url, send->address);
    buf_add_text(&url, send->call->request->writing ? ROWS_WRITE_PATH : ROWS_READ_PATH);
    int64_t left_ms = send->call->deadline_ms - now_ms;
    if (send->repeatable && left_ms > TRY_MS)
        left_ms = TRY_MS;
    http_post(curl, buf_slice(&send->body), &send->reply, left_ms);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, on_transmit);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, send);
    return curl_easy_setopt(curl, CURLOPT_URL, buf_text(&url)) == CURLE_OK && !url.failed;
}

void row_send_finish(CURL *curl, CURLcode result, struct row_send *send)
{
    row_call_answered(send, http_result(curl, result),
                      result == CURLE_ABORTED_BY_CALLBACK ? "the connection closed"
                                                          : curl_easy_strerror(result));
}
