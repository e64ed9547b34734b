/* The row calls of partdir.h. */
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "router/base/clock.h"
#include "router/feed/router.h"
#include "router/rows/transport.h"

/* Each handle keeps its connections, so a busy thread reuses them. */
static CURL *handle_take(struct partdir_router *router)
{
    pthread_mutex_lock(&router->lock);
    CURL *curl = router->idle_count ? router->idle[--router->idle_count] : NULL;
    pthread_mutex_unlock(&router->lock);
    if (!curl && (curl = http_handle(router->token)))
        curl_easy_setopt(curl, CURLOPT_MAXCONNECTS, (long)AGENTS_MAX);
    return curl;
}

static void handle_return(struct partdir_router *router, CURL *curl)
{
    pthread_mutex_lock(&router->lock);
    bool kept = router->idle_count < IDLE_HANDLES;
    if (kept)
        router->idle[router->idle_count++] = curl;
    pthread_mutex_unlock(&router->lock);
    if (!kept)
        curl_easy_cleanup(curl);
}

static void drive(struct partdir_router *router, CURL *curl, struct row_call *call)
{
    for (;;) {
        const struct map *map = cell_acquire(&router->cell);
        enum row_step step = row_call_step(call, map, clock_ms());
        uint64_t version = map->mark.version;
        shared_unref(map);
        if (step == ROW_STEP_END)
            return;
        /* A new map may clear the obstacle. In a callback none can come. */
        if (step == ROW_STEP_PAUSE && call->resume_ms > clock_ms() &&
            partdir_wait(router, version + 1, (uint32_t)(call->resume_ms - clock_ms())) == PARTDIR_INVALID)
            usleep(1000);
        for (struct row_send *send = call->sends; send < call->sends + call->send_count; send++) {
            AUTO_BUF directory = {0};
            if (!*send->address)
                router_directory(router, call->failures, &directory);
            bool ready = row_send_prepare(curl, send, buf_text(&directory), clock_ms());
            row_send_finish(curl, ready ? curl_easy_perform(curl) : CURLE_OUT_OF_MEMORY, send);
        }
    }
}

static bool perform(const struct partdir_table *handle, struct row_group *group,
                    const struct partdir_call *options, struct error *error)
{
    struct partdir_router *router = handle->router;
    if (options->timeout_ms > ROW_TIMEOUT_MAX_MS)
        return error_set(error, ERR_BAD_REQUEST, "timeout_ms is at most %d", ROW_TIMEOUT_MAX_MS);
    struct row_request request = {slice_text(handle->name), handle->id, .groups = group, .count = 1};
    uint8_t random[16];
    request.writing = group->count && group->ops->kind >= ROW_PUT;
    if (request.writing && options->request_id && *options->request_id)
        request.id = slice_text(options->request_id);
    else if (request.writing && getrandom(random, sizeof random, 0) == sizeof random)
        request.id = slice_of(random, sizeof random);
    struct key_room room;
    struct slice stored;
    if (!key_check(handle->key_type, group->key, &room, &stored, error) ||
        !row_request_check(&request, error))
        return false;
    CURL *curl = handle_take(router);
    if (!curl)
        return error_no_memory(error);
    drive(router, curl,
          &(struct row_call){&request,
                             clock_ms() + (options->timeout_ms ? options->timeout_ms : ROW_TIMEOUT_MS)});
    handle_return(router, curl);
    return group->verdict == ROW_DONE || row_group_error(group, error);
}

/* The caller frees group->data. */
static enum partdir_status call_run(const struct partdir_table *table, struct row_group *group,
                                    const struct partdir_call *given)
{
    struct error error;
    struct partdir_call options = PARTDIR_CALL_INIT;
    if (!table)
        return PARTDIR_INVALID;
    if (router_forked(table->router))
        return PARTDIR_FORKED;
    if (options_copy(&options, given, sizeof options, &error) && perform(table, group, &options, &error))
        return PARTDIR_OK;
    return status_of(&error, options.error);
}

enum partdir_status partdir_get(const struct partdir_table *table, const void *key, size_t key_len,
                                const void *row, size_t row_len, const struct partdir_call *call,
                                struct partdir_value *out)
{
    struct row_group group = {slice_of(key, key_len), &(struct row_op){ROW_GET, slice_of(row, row_len)}, 1};
    if (!out)
        return PARTDIR_INVALID;
    *out = (struct partdir_value){0};
    enum partdir_status status = call_run(table, &group, call);
    if (status == PARTDIR_OK && group.found) {
        buf_text(&group.data);
        if (!group.data.failed) {
            *out = (struct partdir_value){group.data.data, group.data.len, group.version};
            return PARTDIR_OK;
        }
    }
    buf_free(&group.data);
    return status != PARTDIR_OK ? status : group.found ? PARTDIR_NO_MEMORY : PARTDIR_NOT_FOUND;
}

enum partdir_status partdir_batch(const struct partdir_table *table, const void *key, size_t key_len,
                                  const struct partdir_write *writes, size_t count,
                                  const struct partdir_call *call, uint64_t *version)
{
    /* One too many is enough for the check to refuse them. */
    struct row_group group = {slice_of(key, key_len), .count = count > ROW_OPS_MAX ? ROW_OPS_MAX + 1 : count};
    if (!(group.ops = calloc(group.count + 1, sizeof *group.ops)))
        return PARTDIR_NO_MEMORY;
    for (size_t i = 0; i < group.count; i++)
        group.ops[i] = (struct row_op){
            writes[i].remove ? ROW_DELETE : ROW_PUT, slice_of(writes[i].row, writes[i].row_len),
            slice_of(writes[i].value, writes[i].remove ? 0 : writes[i].value_len), writes[i].if_version};
    enum partdir_status status = call_run(table, &group, call);
    if (version)
        *version = status == PARTDIR_OK ? group.version : 0;
    free(group.ops);
    buf_free(&group.data);
    return status;
}

static uint64_t condition_of(const struct partdir_call *call)
{
    return call && call->size >= sizeof *call ? call->if_version : 0;
}

enum partdir_status partdir_put(const struct partdir_table *table, const void *key, size_t key_len,
                                const void *row, size_t row_len, const void *value, size_t value_len,
                                const struct partdir_call *call, uint64_t *version)
{
    struct partdir_write write = {row, row_len, value, value_len, false, condition_of(call)};
    return partdir_batch(table, key, key_len, &write, 1, call, version);
}

enum partdir_status partdir_delete(const struct partdir_table *table, const void *key, size_t key_len,
                                   const void *row, size_t row_len, const struct partdir_call *call)
{
    struct partdir_write write = {row, row_len, .remove = true, .if_version = condition_of(call)};
    return partdir_batch(table, key, key_len, &write, 1, call, NULL);
}
