/* More writes than an agent can hold. */
#include <sys/resource.h>

#include "tests/support/rig.h"

#define WRITES 2000
/* The limits allow 256 MiB of bodies, and the store makes several copies of the 64 MiB that it takes. */
#define GROWTH_MAX_MIB (WRITES / 2)
#ifdef __SANITIZE_ADDRESS__
#define SANITIZED true
#else
#define SANITIZED false
#endif

static int64_t peak_memory_mib(const struct instance *agent)
{
    g_autofree char *status = file_contents(textf("/proc/%d/status", agent->process.pid));
    const char *line = strstr(status, "VmHWM:");
    REQUIRE(line);
    return g_ascii_strtoll(line + strlen("VmHWM:"), NULL, 10) / 1024;
}

static const char *row_path(int number)
{
    return textf("/v1/tables/t/rows/ant/flood-%d", number);
}

/* Sends all the writes at once. */
static void flood(struct scene *scene, const struct instance *agent, struct rest *clients[WRITES])
{
    static char value[PARTDIR_VALUE_MAX];
    CURLM *multi = curl_multi_init();
    struct curl_slist *headers = curl_slist_append(NULL, "Partdir-Forward: no");
    headers = curl_slist_append(headers, textf("Authorization: Bearer %s", scene->cluster->token));
    for (int i = 0; i < WRITES; i++) {
        clients[i] = scene_defer(scene, (GDestroyNotify)rest_free, rest_new(agent->url));
        CURL *curl = clients[i]->curl;
        curl_easy_setopt(curl, CURLOPT_URL, textf("%s%s", agent->url, row_path(i)));
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, "PUT");
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)sizeof value);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, value);
        curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, 2L * PATIENCE_MS);
        curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)PATIENCE_MS);
        curl_multi_add_handle(multi, curl);
    }
    for (int running; curl_multi_perform(multi, &running) == CURLM_OK && running;)
        curl_multi_poll(multi, NULL, 0, 100, NULL);
    for (int i = 0; i < WRITES; i++) {
        curl_easy_getinfo(clients[i]->curl, CURLINFO_RESPONSE_CODE, &clients[i]->status);
        curl_multi_remove_handle(multi, clients[i]->curl);
    }
    curl_multi_cleanup(multi);
    curl_slist_free_all(headers);
}

static void test_overload_is_refused_in_bounded_memory(void **state)
{
    struct rlimit files;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = MAX(files.rlim_cur, MIN(files.rlim_max, 2 * WRITES));
    REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0);
    struct rig *rig = rig_start(state, RIG_PARTITION);
    struct rest *api = rig->scene->api, *clients[WRITES];
    /* Writes now wait for a target that does not answer, however fast the disk is. */
    rig_move_until(rig, RIG_READY);
    proxy_black_hole(rig->to_target);
    proxy_black_hole(rig->to_directory);
    int64_t before_mib = peak_memory_mib(rig->source);
    flood(rig->scene, rig->source, clients);
    int64_t growth_mib = peak_memory_mib(rig->source) - before_mib;
    rest_ok(api, "DELETE %s", rig->operation);
    rig_release(rig);
    rig_settle(rig);

    unsigned overloaded = 0;
    for (int i = 0; i < WRITES; i++) {
        long status = clients[i]->status;
        assert_true(status == 200 || status == 503 || status == 504);
        if (status == 503)
            assert_non_null(rest_header(clients[i], "Retry-After"));
        if (status != 504)
            assert_int_equal(rest_try(api, "GET %s", row_path(i)), status == 200 ? 200 : 404);
        overloaded += status == 503 && strstr(buf_text(&clients[i]->body), "overloaded");
    }
    assert_true(overloaded > 0);
    rest_ok(api, "PUT %s 1", row_path(0));
    /* The sanitizer keeps freed memory. */
    if (!SANITIZED)
        assert_in_range(growth_mib, 0, GROWTH_MAX_MIB);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_overload_is_refused_in_bounded_memory),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
