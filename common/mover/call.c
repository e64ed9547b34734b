#include "common/mover/call.h"

/* They are kept with the operation, in ZooKeeper. */
#define OBSTACLES_MAX 20

json_t *call_post(CURL *curl, const char *url, struct slice body, int64_t timeout_ms, struct error *error)
{
    AUTO_BUF reply = {0};
    curl_easy_setopt(curl, CURLOPT_URL, url);
    http_post(curl, body, &reply, timeout_ms);
    CURLcode result = curl_easy_perform(curl);
    long status = http_result(curl, result);
    if (status == 200)
        return json_read_object(buf_slice(&reply), error);
    if (status)
        http_refusal(status, buf_slice(&reply), error);
    else
        error_format(error, ERR_UNAVAILABLE, "%s", curl_easy_strerror(result));
    return NULL;
}

json_t *call_mover(CURL *curl, const char *address, const char *verb, json_t *body, int64_t timeout_ms,
                   struct error *error)
{
    AUTO_BUF text = {0};
    json_add(&text, body);
    g_autofree char *url = g_strconcat("http://", address, MOVER_PATH, verb, NULL);
    return call_post(curl, url, buf_slice(&text), timeout_ms, error);
}

void obstacles_add(json_t *obstacles, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    size_t index;
    json_t *known;
    json_array_foreach (obstacles, index, known)
        if (g_strcmp0(json_string_value(known), valid) == 0)
            return;
    if (json_array_size(obstacles) < OBSTACLES_MAX)
        json_array_append_new(obstacles, json_string(valid));
}

char *obstacles_text(json_t *obstacles)
{
    GString *text = g_string_new(NULL);
    size_t index;
    json_t *obstacle;
    json_array_foreach (obstacles, index, obstacle)
        if (json_is_string(obstacle))
            g_string_append_printf(text, "%s%s", index ? "\n" : "", json_string_value(obstacle));
    return g_string_free(text, FALSE);
}
