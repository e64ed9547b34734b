#include "router/http/client.h"

#include <fcntl.h>
#include <jansson.h>
#include <pthread.h>
#include <stdlib.h>

static bool url_normalise(const char *text, char **out, struct error *error)
{
    AUTO_BUF full = {0};
    buf_printf(&full, "%s%s", strstr(text, "://") ? "" : "http://", text);
    while (full.len && full.data[full.len - 1] == '/')
        full.len--;
    const char *url = buf_text(&full);
    CURLU *parsed = curl_url();
    if (full.failed || !parsed) {
        curl_url_cleanup(parsed);
        return error_no_memory(error);
    }
    bool valid = curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK && !strpbrk(url, "?#") &&
                 (strncmp(url, "http://", 7) == 0 || strncmp(url, "https://", 8) == 0);
    curl_url_cleanup(parsed);
    if (strchr(url, '@'))
        return error_set(error, ERR_BAD_REQUEST, "a directory URL takes no user or password; use a token");
    if (!valid)
        return error_set(error, ERR_BAD_REQUEST, "%s is not a directory URL such as http://127.0.0.1:7600",
                         quote(slice_text(text)).text);
    *out = strdup(url);
    return *out || error_no_memory(error);
}

bool url_list_parse(const char *text, struct url_list *out, struct error *error)
{
    char *copy = strdup(text), *rest = NULL;
    *out = (struct url_list){.urls = calloc(strlen(text) / 2 + 1, sizeof *out->urls)};
    bool ok = (copy && out->urls) || error_no_memory(error);
    for (char *url = ok ? strtok_r(copy, ", ", &rest) : NULL; ok && url; url = strtok_r(NULL, ", ", &rest))
        ok = url_normalise(url, &out->urls[out->count++], error);
    free(copy);
    if (ok && !out->count)
        ok = error_set(error, ERR_BAD_REQUEST, "no directory URL was given");
    if (!ok)
        url_list_free(out);
    return ok;
}

void url_list_free(struct url_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->urls[i]);
    free(list->urls);
    *list = (struct url_list){0};
}

/* curl copies a bearer token into the header as it is. */
bool http_token_check(const char *token, struct error *error)
{
    for (; *token; token++)
        if (*token <= ' ' || *token > '~')
            return error_set(error, ERR_BAD_REQUEST, "a token is printable ASCII with no space or newline");
    return true;
}

static void libraries_init(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    json_object_seed(0);
}

static int close_on_exec(void *unused, curl_socket_t socket, curlsocktype purpose)
{
    (void)unused, (void)purpose;
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
}

CURL *http_handle(const char *token)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, libraries_init);
    CURL *curl = curl_easy_init();
    if (!curl)
        return NULL;
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    /* Otherwise giving up on a slow name lookup waits for it, and holds up every other transfer. */
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, close_on_exec);
    /* A proxy from the environment would see the token and hold back the stream. */
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    /* "." and ".." are keys like any other. */
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)HTTP_CONNECT_MS);
    if (token && *token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token);
    }
    return curl;
}

size_t http_collect(char *data, size_t size, size_t count, void *buf)
{
    struct buf *body = buf;
    buf_add(body, data, size * count);
    return body->failed ? 0 : size * count;
}

void http_post(CURL *curl, struct slice body, struct buf *reply, int64_t timeout_ms)
{
    /* Otherwise a large body waits a round trip for leave to be sent. */
    static struct curl_slist no_expect = {"Expect:"};
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, &no_expect);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.len);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.len ? (const char *)body.data : "");
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, http_collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(timeout_ms > 0 ? timeout_ms : 1));
}

long http_result(CURL *curl, CURLcode result)
{
    long status = 0;
    if (result == CURLE_OK)
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

bool http_refusal(long status, struct slice body, struct error *error)
{
    const char *code, *message;
    json_t *json = json_loadb((const char *)body.data, body.len, 0, NULL);
    if (json && json_unpack(json, "{s:{s:s,s:s}}", "error", "code", &code, "message", &message) == 0)
        error_format(error, error_named(slice_text(code)), "%s", message);
    else
        error_format(error, ERR_UNAVAILABLE, "HTTP status %ld, and not from a partdir server", status);
    json_decref(json);
    return false;
}
