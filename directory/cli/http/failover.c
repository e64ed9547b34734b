#include "directory/cli/http/failover.h"

#define HEALTH_PATIENCE_MS 2000

bool failover_open(struct failover *directories, const char *urls, const char *token, struct error *error)
{
    *directories = (struct failover){.token = token};
    if (token && !http_token_check(token, error))
        return error_prefix(error, "PARTDIR_TOKEN");
    if (!url_list_parse(urls, &directories->list, error))
        return false;
    directories->curl = http_handle(token);
    return directories->curl || error_no_memory(error);
}

bool failover_copy(struct failover *copy, const struct failover *directories, struct error *error)
{
    g_autoptr(GString) urls = g_string_new(NULL);
    for (size_t i = 0; i < directories->list.count; i++)
        g_string_append_printf(urls, "%s,",
                               directories->list.urls[(directories->current + i) % directories->list.count]);
    return failover_open(copy, urls->str, directories->token, error);
}

void failover_close(struct failover *directories)
{
    url_list_free(&directories->list);
    curl_easy_cleanup(directories->curl);
}

void failover_skip(struct failover *directories)
{
    directories->current = (directories->current + 1) % directories->list.count;
    directories->proven = false;
}

json_t *failover_health(struct failover *directories, size_t index, struct error *error)
{
    g_autoptr(Call) call = call_new("GET", "/v1/health", NULL);
    call->patience_ms = HEALTH_PATIENCE_MS;
    call_attempt(call, directories->curl, directories->list.urls[index], error);
    return json_incref(call->reply);
}

/* A frozen directory accepts connections, and a change sent there could not be tried elsewhere. */
static bool worth_asking(struct failover *directories, const struct call *call, struct error *error)
{
    if (!call->changes || directories->proven || directories->list.count == 1)
        return true;
    g_autoptr(json_t) health = failover_health(directories, directories->current, error);
    return health != NULL;
}

bool failover_send(struct failover *directories, struct call *call, struct error *error)
{
    if (call->body.failed)
        return error_no_memory(error);
    g_autoptr(GString) reasons = g_string_new(NULL);
    for (size_t tried = 0; tried < directories->list.count; tried++) {
        const char *url = directories->list.urls[directories->current];
        enum call_outcome outcome = worth_asking(directories, call, error)
                                        ? call_attempt(call, directories->curl, url, error)
                                        : CALL_TRY_NEXT;
        directories->reached |= call->status != 0;
        call->in_doubt |= outcome == CALL_UNCERTAIN;
        if (outcome == CALL_UNCERTAIN && !call->request_id)
            return error_set(error, ERR_OUTCOME_UNKNOWN,
                             "the change may or may not have been made, and was not sent again; check with "
                             "`partdir history` (%s: %s)",
                             url, error->message);
        /* The owner remembers only a success or a failed condition, so no other refusal ends a doubt. */
        if (outcome == CALL_ANSWERED ||
            (outcome == CALL_FAILED && (!call->in_doubt || error->code == ERR_PRECONDITION))) {
            directories->proven = true;
            return outcome == CALL_ANSWERED;
        }
        g_string_append_printf(reasons, "%s%s: %s", tried ? "; " : "", url, error->message);
        failover_skip(directories);
    }
    if (call->in_doubt)
        return error_set(error, ERR_OUTCOME_UNKNOWN, "the write may or may not have been applied (%s)",
                         reasons->str);
    return error_set(error, ERR_UNAVAILABLE, "no directory can serve this (%s)", reasons->str);
}
