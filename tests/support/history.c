#include "tests/support/history.h"

#include <inttypes.h>

#include "tests/support/linearize.h"

#define CALLS_SHOWN 24

struct history {
    GMutex lock;
    GHashTable *keys; /* to arrays of calls */
};

struct history *history_new(void)
{
    struct history *history = g_new(struct history, 1);
    g_mutex_init(&history->lock);
    history->keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    return history;
}

void history_free(struct history *history)
{
    g_hash_table_unref(history->keys);
    g_mutex_clear(&history->lock);
    g_free(history);
}

void history_add(struct history *history, const char *key, struct history_call call)
{
    LOCK_SCOPE(&history->lock);
    GArray *calls = g_hash_table_lookup(history->keys, key);
    if (!calls)
        g_hash_table_insert(history->keys, g_strdup(key), calls = g_array_new(false, false, sizeof call));
    g_array_append_val(calls, call);
}

uint64_t history_agreed(const uint64_t *rows, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (rows[i] != rows[0])
            return HISTORY_GARBLED;
    return rows[0];
}

static void call_print(GString *out, const char *margin, const struct history_call *call)
{
    static const char *const verbs[] = {"get", "stale get", "put", "delete"};
    static const char *const outcomes[] = {"done", "condition failed", "not applied", "unknown"};
    g_string_append_printf(out, "%s[%" PRId64 ", %" PRId64 "] %s", margin, call->called, call->returned,
                           verbs[call->verb]);
    if (call->verb == HISTORY_PUT || (call->verb != HISTORY_DELETE && call->outcome == HISTORY_DONE))
        g_string_append_printf(out, call->value ? " %" PRIu64 : " absent", call->value);
    if (call->if_version)
        g_string_append_printf(out,
                               call->if_version == HISTORY_IF_ABSENT ? " if absent" : " if version %" PRIu64,
                               call->if_version);
    g_string_append_printf(out, ": %s", outcomes[call->outcome]);
    if (call->version)
        g_string_append_printf(out, ", version %" PRIu64, call->version);
    g_string_append_printf(out, call->note ? " (%s)\n" : "\n", call->note);
}

static int call_compare(const void *left, const void *right)
{
    const struct history_call *a = left, *b = right;
    return (a->called > b->called) - (a->called < b->called);
}

static char *violation_describe(const char *key, const GArray *calls, struct violation violation)
{
    GString *out = g_string_new(NULL);
    g_string_printf(out, "key %s: %s\n", key, violation.reason);
    call_print(out, "  ", violation.call);
    if (violation.related)
        call_print(out, "  see ", violation.related);
    g_string_append(out, "the calls up to then, without those that were not applied:\n");
    const struct history_call *first = (void *)calls->data, *end = first;
    while (end < first + calls->len && end->called <= violation.time)
        end++;
    const struct history_call *call = end;
    for (int shown = 0; call > first && shown < CALLS_SHOWN;)
        shown += (--call)->outcome != HISTORY_NOT_APPLIED;
    for (; call < end; call++)
        if (call->outcome != HISTORY_NOT_APPLIED)
            call_print(out, call == violation.call ? "> " : "  ", call);
    return g_string_free(out, false);
}

char *history_check(struct history *history)
{
    LOCK_SCOPE(&history->lock);
    char *report = NULL;
    int64_t earliest = INT64_MAX;
    GHashTableIter each;
    g_hash_table_iter_init(&each, history->keys);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);) {
        GArray *calls = value;
        g_array_sort(calls, call_compare);
        struct violation violation = linearize((void *)calls->data, calls->len);
        /* The first is the nearest to the cause. */
        if (violation.reason && violation.time <= earliest) {
            earliest = violation.time;
            g_free(report);
            report = violation_describe(key, calls, violation);
        }
    }
    return report;
}

char *history_list(struct history *history, const char *key)
{
    LOCK_SCOPE(&history->lock);
    GString *out = g_string_new(NULL);
    GArray *calls = g_hash_table_lookup(history->keys, key);
    if (calls)
        g_array_sort(calls, call_compare);
    for (unsigned i = 0; calls && i < calls->len; i++)
        call_print(out, "", &g_array_index(calls, struct history_call, i));
    return g_string_free(out, false);
}
