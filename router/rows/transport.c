#include "router/rows/transport.h"

#include <sys/random.h>

void row_call_init(struct row_call *call, struct row_request *request, int64_t deadline_ms)
{
    *call = (struct row_call){request, deadline_ms};
    call->has_spare_id = request->writing && !request->id.len &&
                         getrandom(call->spare_id, sizeof call->spare_id, 0) == sizeof call->spare_id;
}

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

bool row_send_prepare(CURL *curl, struct row_send *send, const char *directory)
{
    AUTO_BUF url = {0};
    buf_add_text(&url, *send->address ? "http://" : directory);
    buf_add_text(&url, send->address);
    buf_add_text(&url, send->call->request->writing ? ROWS_WRITE_PATH : ROWS_READ_PATH);
    http_post(curl, buf_slice(&send->body), &send->reply, send->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, on_transmit);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, send);
    return curl_easy_setopt(curl, CURLOPT_URL, buf_text(&url)) == CURLE_OK && !url.failed;
}

void row_send_finish(CURL *curl, CURLcode result, struct row_send *send)
{
    if (result == HTTP_ABANDONED)
        row_call_abandoned(send);
    else
        row_call_answered(send, http_result(curl, result),
                          result == CURLE_ABORTED_BY_CALLBACK ? "the connection closed"
                                                              : curl_easy_strerror(result));
}
