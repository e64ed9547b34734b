/* The row calls of partdir.h. */
#include <stdlib.h>
#include <unistd.h>

#include "router/base/clock.h"
#include "router/feed/router.h"
#include "router/rows/transport.h"

#define MAP_CHECK_MS 10 /* while an answer is awaited */

/* Lines are kept, so a busy thread reuses their connections. */
static bool line_take(struct partdir_router *router, struct line *out)
{
    pthread_mutex_lock(&router->lock);
    *out = router->idle_count ? router->idle[--router->idle_count] : (struct line){0};
    pthread_mutex_unlock(&router->lock);
    if (!out->curl && (out->curl = http_handle(router->token)) && (out->multi = curl_multi_init()))
        curl_multi_setopt(out->multi, CURLMOPT_MAXCONNECTS, (long)AGENTS_MAX);
    if (!out->multi)
        line_close(*out);
    return out->multi;
}

static void line_return(struct partdir_router *router, struct line line)
{
    pthread_mutex_lock(&router->lock);
    bool kept = router->idle_count < IDLE_HANDLES;
    if (kept)
        router->idle[router->idle_count++] = line;
    pthread_mutex_unlock(&router->lock);
    if (!kept)
        line_close(line);
}

static CURLcode transfer_await(struct partdir_router *router, struct line line, const struct row_send *send)
{
    for (int count; curl_multi_perform(line.multi, &count) == CURLM_OK;) {
        const CURLMsg *done = curl_multi_info_read(line.multi, &count);
        if (done)
            return done->data.result;
        int ready = 0;
        curl_multi_poll(line.multi, NULL, 0, MAP_CHECK_MS, &ready);
        AUTO_MAP map = ready ? NULL : cell_acquire(&router->cell);
        if (map && row_send_is_overtaken(send, map))
            return HTTP_ABANDONED;
    }
    return CURLE_OUT_OF_MEMORY;
}

static void send_perform(struct partdir_router *router, struct line line, struct row_send *send)
{
    AUTO_BUF directory = {0};
    if (!*send->address)
        router_directory(router, send->call->failures, &directory);
    bool started = row_send_prepare(line.curl, send, buf_text(&directory)) &&
                   curl_multi_add_handle(line.multi, line.curl) == CURLM_OK;
    CURLcode result = started ? transfer_await(router, line, send) : CURLE_OUT_OF_MEMORY;
    curl_multi_remove_handle(line.multi, line.curl);
    row_send_finish(line.curl, result, send);
}

static void drive(struct partdir_router *router, struct line line, struct row_call *call)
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
        for (uint32_t i = 0; i < call->send_count; i++)
            send_perform(router, line, &call->sends[i]);
    }
}

static bool perform(const struct partdir_table *handle, struct row_group *group,
                    const struct partdir_call *options, struct error *error)
{
    struct partdir_router *router = handle->router;
    if (options->timeout_ms > ROW_TIMEOUT_MAX_MS)
        return error_set(error, ERR_BAD_REQUEST, "timeout_ms is at most %d", ROW_TIMEOUT_MAX_MS);
    struct row_request request = {slice_text(handle->name), handle->id, .groups = group, .count = 1};
    request.writing = group->count && group->ops->kind >= ROW_PUT;
    request.allow_stale = !request.writing && options->allow_stale;
    if (request.writing && options->request_id)
        request.id = slice_text(options->request_id);
    struct key_room room;
    struct slice stored;
    if (!key_check(handle->key_type, group->key, &room, &stored, error) ||
        !row_request_check(&request, error))
        return false;
    struct line line;
    if (!line_take(router, &line))
        return error_no_memory(error);
    struct row_call call;
    row_call_init(&call, &request, clock_ms() + (options->timeout_ms ? options->timeout_ms : ROW_TIMEOUT_MS));
    drive(router, line, &call);
    line_return(router, line);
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
    out->stale = group.stale;
    if (status == PARTDIR_OK && group.found) {
        buf_text(&group.data);
        if (!group.data.failed) {
            *out = (struct partdir_value){group.data.data, group.data.len, group.version, group.stale};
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
