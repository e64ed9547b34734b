#include "tests/support/rest.h"

struct rest *rest_new(const char *url)
{
    struct rest *rest = g_new(struct rest, 1);
    *rest = (struct rest){.url = text_keep(url), .timeout_ms = 4 * PATIENCE_MS, .curl = http_handle(NULL)};
    curl_easy_setopt(rest->curl, CURLOPT_WRITEFUNCTION, http_collect);
    curl_easy_setopt(rest->curl, CURLOPT_WRITEDATA, &rest->body);
    return rest;
}

void rest_free(struct rest *rest)
{
    curl_easy_cleanup(rest->curl);
    json_decref(rest->json);
    buf_free(&rest->body);
    g_free(rest);
}

static struct curl_slist *headers_take(struct rest *rest)
{
    struct curl_slist *headers = NULL;
    g_auto(GStrv) lines = g_strsplit(rest->header ? rest->header : "", "\n", -1);
    for (char **line = lines; *line && **line; line++)
        headers = curl_slist_append(headers, *line);
    rest->header = NULL;
    return rest->token ? curl_slist_append(headers, textf("Authorization: Bearer %s", rest->token)) : headers;
}

long rest_send(struct rest *rest, const char *method, const char *path, struct slice body)
{
    g_autofree char *url = g_strconcat(rest->url, path, NULL);
    struct curl_slist *headers = headers_take(rest);
    curl_easy_setopt(rest->curl, CURLOPT_URL, url);
    curl_easy_setopt(rest->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(rest->curl, CURLOPT_TIMEOUT_MS, rest->timeout_ms);
    curl_easy_setopt(rest->curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(rest->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.len);
    curl_easy_setopt(rest->curl, CURLOPT_POSTFIELDS, body.data);
    if (!body.len)
        curl_easy_setopt(rest->curl, CURLOPT_HTTPGET, 1L);

    rest->body.len = 0;
    rest->status = 0;
    CURLcode result = curl_easy_perform(rest->curl);
    curl_slist_free_all(headers);
    if (result == CURLE_OK)
        curl_easy_getinfo(rest->curl, CURLINFO_RESPONSE_CODE, &rest->status);
    else
        buf_add_text(&rest->body, curl_easy_strerror(result));
    json_decref(rest->json);
    rest->json =
        json_loadb(buf_text(&rest->body), rest->body.len, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    return rest->status;
}

long rest_try(struct rest *rest, const char *format, ...)
{
    FORMATTED(request, format);
    g_auto(GStrv) parts = g_strsplit(request, " ", 3);
    return rest_send(rest, parts[0], parts[1], slice_text(parts[2] ? g_strdelimit(parts[2], "'", '"') : ""));
}

static G_NORETURN void reply_unexpected(struct rest *rest, const char *request, const char *expected)
{
    check_fail("%s: %.300s\n  expected %s\n  got %ld %s", rest->url, request, expected, rest->status,
               buf_text(&rest->body));
}

json_t *rest_ok(struct rest *rest, const char *format, ...)
{
    FORMATTED(request, format);
    if (rest_try(rest, "%s", request) != 200)
        reply_unexpected(rest, request, "200");
    return rest->json;
}

void rest_refused(struct rest *rest, long status, const char *code, const char *cause, const char *format,
                  ...)
{
    FORMATTED(request, format);
    if (rest_try(rest, "%s", request) != status ||
        !shape_matches(rest->json, "{'error':{'code':'%s'}}", code) ||
        !strstr(text_at(rest->json, "error.message"), cause))
        reply_unexpected(rest, request, textf("%ld %s, naming \"%s\"", status, code, cause));
}

json_t *rest_await(struct rest *rest, const char *path, const char *shape_format, ...)
{
    FORMATTED(shape, shape_format);
    int64_t deadline_ms = clock_ms() + PATIENCE_MS;
    while (rest_try(rest, "GET %s", path) != 200 || !shape_matches(rest->json, "%s", shape)) {
        if (clock_ms() >= deadline_ms)
            reply_unexpected(rest, path, textf("to come to %s", shape));
        check_pause(INT64_MAX, shape);
    }
    return rest->json;
}

const char *rest_header(struct rest *rest, const char *name)
{
    struct curl_header *header;
    if (curl_easy_header(rest->curl, name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return NULL;
    return text_keep(header->value);
}

const char *rest_escape(struct slice key)
{
    g_autofree char *escaped = g_uri_escape_bytes(key.data, key.len, NULL);
    return text_keep(escaped);
}
