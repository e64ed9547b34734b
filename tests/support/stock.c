#include "tests/support/stock.h"

#include <xxhash.h>

#include "common/rows/internal.h"

#define BATCH_ROWS 1000
#define ROW_NAME "r%06u"

struct scene *stock_start(void **state, const char *directory_flags)
{
    struct scene *scene = scene_fill(scene_empty(state), 3, directory_flags, BUILTIN);
    given_table(scene->api, "t", "{'scheme':'range','splits':['h','p'],'replicas':1}");
    REQUIRE_SHAPE(partitions_of(scene->api, "t"), "[{'leader':'a1'},{'leader':'a2'},{'leader':'a3'}]");
    return scene;
}

void noise_fill(void *bytes, size_t len, uint32_t seed)
{
    for (size_t at = 0; at < len; at += sizeof(uint64_t)) {
        uint64_t word = XXH3_64bits_withSeed(&at, sizeof at, seed);
        memcpy((char *)bytes + at, &word, MIN(sizeof word, len - at));
    }
}

static char *value_in_base64(const char *key, unsigned row)
{
    uint8_t value[STOCK_ROW_BYTES];
    noise_fill(value, sizeof value, XXH32(key, strlen(key), row));
    return g_base64_encode(value, sizeof value);
}

void stock_fill(struct rest *api, const char *table, const char *key, unsigned rows)
{
    for (unsigned first = 0; first < rows; first += BATCH_ROWS) {
        g_autoptr(GString) writes = g_string_new(NULL);
        for (unsigned row = first; row < MIN(rows, first + BATCH_ROWS); row++) {
            g_autofree char *value = value_in_base64(key, row);
            g_string_append_printf(writes,
                                   ",{'key':'%s','row':'" ROW_NAME "','encoding':'base64','value':'%s'}", key,
                                   row, value);
        }
        rest_ok(api, "POST /v1/tables/%s/batch {'writes':[%s]}", table, writes->str + 1);
    }
}

void stock_verify(struct rest *api, const char *table, const char *key, unsigned rows)
{
    unsigned found = 0;
    for (const char *cursor = ""; cursor;) {
        json_t *page = rest_ok(api, "GET /v1/tables/%s/rows?key=%s&from=r&limit=%d&cursor=%s", table,
                               rest_escape(slice_text(key)), BATCH_ROWS, cursor);
        for (size_t i = 0; i < length_at(page, "rows"); i++, found++) {
            json_t *row = json_array_get(value_at(page, "rows"), i);
            g_autofree char *value = value_in_base64(key, found);
            if (!shape_matches(row, "{'row':'" ROW_NAME "','value':'%s'}", found, value))
                check_fail("row %u of key %s is wrong, and named %s", found, key, text_at(row, "row"));
        }
        cursor = text_keep(json_string_value(value_at(page, "cursor")));
    }
    if (found != rows)
        check_fail("key %s has %u rows, not %u", key, found, rows);
}

void stock_verify_at(struct rest *api, const char *table, const char *key, unsigned rows, const char *owner)
{
    if (!g_str_equal(owner_of(api, table, key), owner))
        check_fail("key %s is not on %s: %s", key, owner, buf_text(&api->body));
    stock_verify(api, table, key, rows);
}

bool stock_is_on(const struct instance *agent)
{
    return json_is_true(value_at(rest_await(agent->api, HAS_ROWS_PATH "0", "{}"), "rows"));
}
