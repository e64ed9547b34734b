#include "tests/chaos/record.h"

#include <inttypes.h>

#define ROW "a"
#define TWIN "b"
#define BEYOND_TWIN "c"
#define REPEATS 2

G_STATIC_ASSERT(HISTORY_IF_ABSENT == PARTDIR_IF_ABSENT);

const char *place_name(struct place place)
{
    return textf("%s/%s", arena_tables[place.table].name, arena_key(place.key));
}

static bool has_twins(struct place place)
{
    return place.key % 2;
}

static uint64_t value_parse(const char *text)
{
    uint64_t value;
    return text && *text == 'v' && g_ascii_string_to_unsigned(text + 1, 10, 1, INT_MAX, &value, NULL)
               ? value
               : HISTORY_GARBLED;
}

static bool was_sent(const struct way *way)
{
    long bytes = 0;
    curl_easy_getinfo(way->api->curl, CURLINFO_REQUEST_SIZE, &bytes);
    return bytes;
}

static enum history_outcome attempt(struct record *record, struct way *way, struct row_ask ask, long *status)
{
    bool writes = ask.verb == ASK_PUT || ask.verb == ASK_DELETE;
    /* On a kept connection that breaks, libcurl would send the write again by itself. */
    if (way->api)
        curl_easy_setopt(way->api->curl, CURLOPT_FRESH_CONNECT, (long)(writes && !ask.id));
    *status = way_try(way, ask);
    bool no_row = *status == 404 && ask.verb == ASK_GET && !strstr(buf_text(&way->reply), "mapped");
    if (*status == 200 || no_row)
        return HISTORY_DONE;
    if (*status == 412 && ask.if_version)
        return HISTORY_CONDITION_FAILED;
    if (*status == 503 || (*status == 421 && way->no_forwarding) || (!*status && !was_sent(way)))
        return HISTORY_NOT_APPLIED;
    if (*status && *status != 504) {
        const char *what = textf("at %" PRId64 ", %s answered a %s of %s/%.*s with %ld %s",
                                 arena_now(record->arena), way->name, writes ? "write" : "read", way->table,
                                 (int)ask.key.len, ask.key.data, *status, buf_text(&way->reply));
        g_atomic_pointer_compare_and_exchange(&record->surprise, NULL, what);
    }
    return writes ? HISTORY_UNKNOWN : HISTORY_NOT_APPLIED;
}

static struct history_call call_end(struct record *record, struct place place, struct history_call call)
{
    call.returned = arena_now(record->arena);
    history_add(record->history, place_name(place), call);
    g_atomic_int_inc(&record->calls);
    g_atomic_int_inc(&record->outcomes[call.outcome]);
    if (call.outcome == HISTORY_DONE && call.verb == HISTORY_STALE_GET)
        g_atomic_int_inc(&record->stale_reads);
    if (call.outcome == HISTORY_DONE && call.verb >= HISTORY_PUT) {
        g_atomic_int_inc(&record->writes);
        g_atomic_int_inc(&record->writes_to[place.table]);
    }
    return call;
}

static void twins_parse(json_t *rows, struct history_call *call)
{
    uint64_t values[2] = {HISTORY_ABSENT, HISTORY_ABSENT};
    for (size_t i = 0; i < MIN(json_array_size(rows), 2); i++) {
        values[i] = value_parse(json_string_value(value_at(json_array_get(rows, i), "value")));
        call->version = json_integer_value(value_at(json_array_get(rows, i), "version"));
    }
    call->value = history_agreed(values, 2);
}

struct history_call record_read(struct record *record, struct way *way, struct place place, bool stale)
{
    bool list = has_twins(place) && way->api;
    struct row_ask ask = {list ? ASK_LIST : ASK_GET, slice_text(arena_key(place.key)),
                          slice_text(list ? BEYOND_TWIN : ROW), .stale = stale};
    struct history_call call = {.called = arena_now(record->arena)};
    long status;
    call.outcome = attempt(record, way, ask, &status);
    /* An answer without the mark must be current, even if a stale one was allowed. */
    call.verb = stale && way->stale ? HISTORY_STALE_GET : HISTORY_GET;
    call.note = textf("%s: %ld", way->name, status);
    if (status == 200 && list) {
        twins_parse(value_at(way->api->json, "rows"), &call);
    } else if (status == 200) {
        call.value = value_parse(buf_text(&way->reply));
        call.version = way->version;
    }
    return call_end(record, place, call);
}

struct history_call record_write(struct record *record, struct way *way, struct way *again,
                                 struct place place, enum history_verb verb, uint64_t if_version)
{
    int number = g_atomic_int_add(&record->values, 1) + 1;
    g_autofree char *text = g_strdup_printf("v%d", number);
    bool put = verb == HISTORY_PUT;
    struct row_ask ask = {put ? ASK_PUT : ASK_DELETE,
                          slice_text(arena_key(place.key)),
                          slice_text(ROW),
                          slice_text(put ? text : ""),
                          again ? text : NULL,
                          if_version,
                          .twin = has_twins(place) ? TWIN : NULL};
    struct history_call call = {verb, .called = arena_now(record->arena),
                                .value = put ? number : HISTORY_ABSENT, .if_version = if_version};
    long status;
    call.outcome = attempt(record, way, ask, &status);
    call.note = textf("%s%s: %ld", way->name, again ? ", with an id" : "", status);
    for (int i = 0; again && call.outcome == HISTORY_UNKNOWN && i < REPEATS; i++) {
        way = again;
        enum history_outcome outcome = attempt(record, way, ask, &status);
        /* That a repeat was refused says nothing about the first try. */
        if (outcome != HISTORY_NOT_APPLIED)
            call.outcome = outcome;
        call.note = textf("%s; %s: %ld", call.note, way->name, status);
    }
    if (put && call.outcome == HISTORY_DONE)
        call.version = way->version;
    return call_end(record, place, call);
}
