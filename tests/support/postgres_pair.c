#include "tests/support/postgres_pair.h"

#include <stdio.h>

#include "common/json/json.h"

static struct postgres *servers[2];

struct pair *pair_start(void **state, enum key_type type, const char *tables, const char *schema)
{
    struct pair *pair = *state = g_new0(struct pair, 1);
    struct side *sides[] = {&pair->from, &pair->to};
    for (size_t i = 0; i < 2; i++) {
        postgres_reset(servers[i]);
        postgres_run(servers[i], "%s", schema);
        *sides[i] = (struct side){servers[i], database_new(servers[i]->conninfo, &pair->error)};
    }
    json_t *settings = json_pack("{so ss}", "tables", json_loads(tables, 0, NULL), "column", "tenant");
    pair->dataset = (struct dataset){UINT64_MAX - 1, 3, "shop", type, settings};
    pair->order = (struct move_order){{UINT64_MAX - 1, 3, 1, 0}, &pair->dataset};
    return pair;
}

static struct slice stored_of(const struct pair *pair, const char *text, struct key_room *room)
{
    struct slice stored = slice_text("");
    REQUIRE(!*text || key_parse(pair->dataset.key_type, slice_text(text), room, &stored));
    return stored;
}

void pair_choose(struct pair *pair, const char *list)
{
    tenants_free(pair->tenants);
    pair->order.tenants = pair->tenants = tenants_new(pair->dataset.key_type);
    pair->order.name.attempt++;
    g_auto(GStrv) words = g_strsplit(list, " ", 0);
    for (char **word = words; *word; word++) {
        struct key_room room, other;
        char *dots = strstr(*word, "..");
        if (dots) {
            *dots = '\0';
            tenants_add_range(pair->tenants, stored_of(pair, *word, &room),
                              stored_of(pair, dots + 2, &other));
        } else if (**word == '!') {
            tenants_except(pair->tenants, stored_of(pair, *word + 1, &room));
        } else {
            tenants_add(pair->tenants, stored_of(pair, *word, &room));
        }
    }
}

void pair_swap(struct pair *pair)
{
    struct side was = pair->from;
    pair->from = pair->to;
    pair->to = was;
}

void pair_interleave(struct pair *pair)
{
    g_autoptr(json_t) highest = json_object();
    DONE(database_sequences(pair->from.database, &pair->dataset, highest, &pair->error));
    DONE(database_sequences(pair->to.database, &pair->dataset, highest, &pair->error));
    DONE(database_interleave(pair->from.database, &pair->dataset, highest, 0, 8, &pair->error));
    DONE(database_interleave(pair->to.database, &pair->dataset, highest, 1, 8, &pair->error));
    /* It has noted the strides, and the tests begin with nothing installed. */
    postgres_run(pair->from.server, "DROP SCHEMA partdir CASCADE");
    postgres_run(pair->to.server, "DROP SCHEMA partdir CASCADE");
}

const char *pair_check(struct pair *pair)
{
    g_autoptr(json_t) obstacles = json_array();
    struct survey *survey =
        survey_open(pair->from.database, &pair->dataset, pair->tenants, obstacles, &pair->error);
    DONE(survey);
    AUTO_BUF chunk = {0};
    for (bool last = false; !last && !json_array_size(obstacles);) {
        DONE(survey_read(survey, &chunk, &last, &pair->error));
        DONE(survey_judge(pair->to.database, &pair->dataset, pair->tenants, buf_slice(&chunk), obstacles,
                          &pair->error));
    }
    survey_close(survey);
    const char *codes = "";
    for (size_t i = 0; i < json_array_size(obstacles); i++) {
        const char *code, *problem, *cure;
        REQUIRE(!json_unpack(json_array_get(obstacles, i), "{ss ss ss}", "code", &code, "problem", &problem,
                             "cure", &cure));
        codes = textf("%s%s%s", codes, i ? " " : "", code);
    }
    return codes;
}

void pair_open(struct pair *pair)
{
    DONE(pair->target = target_open(pair->to.database, &pair->order, &pair->error));
    DONE(pair->source = source_open(pair->from.database, &pair->order, &pair->error));
}

bool pair_pump(struct pair *pair, enum flow until)
{
    AUTO_BUF chunk = {0};
    int64_t deadline_ms = clock_ms() + PATIENCE_MS;
    for (struct source_progress progress = {0}; progress.flow < until;) {
        REQUIRE(clock_ms() < deadline_ms);
        if (!source_read(pair->source, &chunk, &progress, &pair->error))
            return false;
        /* Twice, as after a lost reply. */
        for (int i = 0; i < 2; i++)
            if (!target_apply(pair->target, buf_slice(&chunk), &pair->error))
                return false;
    }
    return true;
}

bool pair_verify(struct pair *pair)
{
    return pair_pump(pair, FLOW_LEVEL) && source_verify(pair->source, &pair->error) &&
           pair_pump(pair, FLOW_LEVEL);
}

void pair_seal(struct pair *pair)
{
    DONE(pair_pump(pair, FLOW_LEVEL));
    DONE(source_hold(pair->source, PATIENCE_MS, &pair->error));
    DONE(pair_pump(pair, FLOW_SEALED));
}

void pair_close(struct pair *pair)
{
    g_clear_pointer(&pair->source, source_close);
    g_clear_pointer(&pair->target, target_close);
}

static void require_tidy(struct pair *pair)
{
    assert_int_equal(postgres_leftovers(pair->from.server), 0);
    assert_int_equal(postgres_leftovers(pair->to.server), 0);
}

void pair_switch(struct pair *pair)
{
    pair_close(pair);
    for (int i = 0; i < 2; i++) {
        DONE(move_activate(pair->to.database, &pair->order.name, &pair->error));
        DONE(move_leave(pair->from.database, &pair->order.name, &pair->error));
        DONE(move_purge(pair->from.database, &pair->order.name, &pair->error));
    }
    require_tidy(pair);
}

void pair_abort(struct pair *pair)
{
    pair_close(pair);
    for (int i = 0; i < 2; i++) {
        DONE(move_undo(pair->from.database, &pair->order.name, &pair->error));
        DONE(move_undo(pair->to.database, &pair->order.name, &pair->error));
    }
    require_tidy(pair);
}

void pair_move(struct pair *pair)
{
    pair_open(pair);
    DONE(pair_verify(pair));
    pair_seal(pair);
    pair_switch(pair);
}

const char *rows_digest(struct postgres *server, const char *from)
{
    return postgres_run(server,
                        "SELECT count(*) || ' ' || coalesce(md5(string_agg(line, '' ORDER BY line)), '') FROM"
                        " (SELECT to_jsonb(r)::text FROM (SELECT * FROM %s) r) lines(line)",
                        from);
}

int pair_end(void **state)
{
    struct pair *pair = *state;
    if (!pair)
        return 0;
    pair_close(pair);
    database_free(pair->from.database);
    database_free(pair->to.database);
    tenants_free(pair->tenants);
    json_decref(pair->dataset.settings);
    g_free(pair);
    return 0;
}

static void pair_abandon(void)
{
    fail();
}

int pairs_run(const struct CMUnitTest *tests, size_t count, char **argv)
{
    setlinebuf(stdout);
    if (argv[1])
        cmocka_set_test_filter(argv[1]);
    for (size_t i = 0; i < 2; i++)
        servers[i] = postgres_start("fsync=off"); /* a killed server still loses its WAL buffers */
    check_hook = pair_abandon;
    int failed = _cmocka_run_group_tests(argv[0], tests, count, NULL, NULL);
    check_hook = NULL;
    for (size_t i = 0; i < 2; i++)
        postgres_free(servers[i]);
    return failed != 0;
}
