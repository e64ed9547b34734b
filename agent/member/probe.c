#include "agent/member/probe.h"

#include <inttypes.h>

#include "common/json/json.h"
#include "router/http/client.h"

#define PROBE_MS 2000L
#define BODY_KEPT 4096

bool probe_url_check(const char *url, struct error *error)
{
    g_autoptr(GUri) parsed = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    const char *scheme =
        parsed && g_uri_get_host(parsed) && *g_uri_get_host(parsed) ? g_uri_get_scheme(parsed) : "";
    return name_is_listed("http, https", scheme) ||
           (g_str_has_prefix(url, "tcp://") && *scheme && g_uri_get_port(parsed) > 0) ||
           error_set(error, ERR_BAD_REQUEST, "expected an http:// or https:// URL, or tcp://HOST:PORT");
}

static size_t keep_start(char *data, size_t size, size_t count, void *body)
{
    return ((struct buf *)body)->len < BODY_KEPT ? http_collect(data, size, count, body) : size * count;
}

static bool fetch(const char *url, bool connect_only, struct buf *body, struct error *error)
{
    CURL *curl = http_handle(NULL);
    if (!curl)
        return error_no_memory(error);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, (long)connect_only);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, PROBE_MS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_start);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
    CURLcode result = curl_easy_perform(curl);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);
    if (result != CURLE_OK)
        return error_set(error, ERR_UNAVAILABLE, "%s", curl_easy_strerror(result));
    return connect_only || status / 100 == 2 || error_set(error, ERR_UNAVAILABLE, "HTTP status %ld", status);
}

bool probe_health(const char *url, struct error *error)
{
    AUTO_BUF body = {0};
    bool tcp = g_str_has_prefix(url, "tcp://");
    g_autofree char *target = tcp ? g_strconcat("http", url + strlen("tcp"), NULL) : g_strdup(url);
    return fetch(target, tcp, &body, error);
}

char *instance_text(uint64_t instance)
{
    return g_strdup_printf("%016" PRIx64, instance);
}

bool probe_instance(const char *address, uint64_t instance)
{
    AUTO_BUF body = {0};
    struct error error;
    g_autofree char *url = g_strdup_printf("http://%s/v1/health", address);
    g_autofree char *expected = instance_text(instance);
    g_autoptr(json_t) health =
        fetch(url, false, &body, &error) ? json_read_object(buf_slice(&body), &error) : NULL;
    return g_strcmp0(json_string_value(json_object_get(health, "instance")), expected) == 0;
}
