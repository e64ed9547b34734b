#include "tests/support/traffic.h"

#include <stdatomic.h>

#define RETRY_PAUSE_US 20000

struct errand {
    struct rest *api;
    char *request;
    GThread *thread;
    atomic_bool acknowledged;
};

struct outcome {
    long status;
    json_int_t partition;
};

struct writer {
    struct rest *api;
    const char *table;
    unsigned number;
    GThread *thread;
    atomic_bool stopping;
    atomic_uint acknowledged;
    GArray *outcomes; /* of key "wNUMBER-INDEX"; the thread's own while it runs */
    json_int_t last_version;
};

static void *errand_run(void *context)
{
    struct errand *errand = context;
    errand->acknowledged = rest_try(errand->api, "%s", errand->request) == 200;
    return NULL;
}

bool errand_acknowledged(struct errand *errand)
{
    return errand->acknowledged;
}

struct rest *errand_finish(struct errand *errand)
{
    g_clear_pointer(&errand->thread, g_thread_join);
    return errand->api;
}

static void errand_free(void *context)
{
    struct errand *errand = context;
    rest_free(errand_finish(errand));
    g_free(errand->request);
    g_free(errand);
}

struct errand *errand_start(struct scene *scene, const struct instance *server, const char *header,
                            const char *request)
{
    struct errand *errand = g_new0(struct errand, 1);
    errand->api = rest_new(server->url);
    errand->api->token = scene->cluster->token;
    errand->api->header = header;
    errand->request = g_strdup(request);
    errand->thread = g_thread_new("errand", errand_run, errand);
    return scene_defer(scene, errand_free, errand);
}

static void *writer_run(void *context)
{
    struct writer *writer = context;
    while (!writer->stopping) {
        struct outcome outcome = {rest_try(writer->api, "POST /v1/tables/%s/keys/w%u-%u", writer->table,
                                           writer->number, writer->outcomes->len),
                                  -1};
        json_unpack(writer->api->json, "{s:I,s:I}", "partition", &outcome.partition, "version",
                    &writer->last_version);
        g_array_append_val(writer->outcomes, outcome);
        if (outcome.status == 200)
            writer->acknowledged++;
        else
            g_usleep(RETRY_PAUSE_US);
    }
    return NULL;
}

unsigned writer_stop(struct writer *writer)
{
    writer->stopping = true;
    g_clear_pointer(&writer->thread, g_thread_join);
    return writer->outcomes->len - writer->acknowledged;
}

static void writer_free(void *context)
{
    struct writer *writer = context;
    writer_stop(writer);
    rest_free(writer->api);
    g_array_unref(writer->outcomes);
    g_free(writer);
}

struct writer *writer_start(struct scene *scene, const struct instance *directory, const char *table)
{
    static unsigned started;
    struct writer *writer = g_new(struct writer, 1);
    *writer = (struct writer){.api = rest_new(directory->url),
                              .table = table,
                              .number = ++started,
                              .outcomes = g_array_new(false, false, sizeof(struct outcome))};
    writer->thread = g_thread_new("writer", writer_run, writer);
    return scene_defer(scene, writer_free, writer);
}

void writer_await(struct writer *writer, unsigned more)
{
    unsigned goal = writer->acknowledged + more;
    WAIT_WITHIN(2 * PATIENCE_MS, writer->acknowledged >= goal);
}

void writer_verify(struct writer *writer, struct instance *directory)
{
    writer_stop(writer);
    REQUIRE(writer->acknowledged > 0);
    struct rest *api = directory->api;
    WAIT_UNTIL(instance_version(directory) >= writer->last_version);
    for (unsigned i = 0; i < writer->outcomes->len; i++) {
        struct outcome outcome = g_array_index(writer->outcomes, struct outcome, i);
        long found = rest_try(api, "GET /v1/tables/%s/keys/w%u-%u", writer->table, writer->number, i);
        bool kept = found == 200 && int_at(api->json, "partition") == outcome.partition;
        bool unknown = outcome.status == 0 || outcome.status == 504;
        if (outcome.status == 200 ? !kept : !unknown && found != 404)
            check_fail("write %u got %ld and partition %lld, but a lookup gives %s", i, outcome.status,
                       outcome.partition, buf_text(&api->body));
    }
}
