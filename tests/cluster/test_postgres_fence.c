/* Who may write what, and when. */
#include "tests/support/postgres_pair.h"

#define NOTES                                                                                                \
    "CREATE TABLE notes (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), tenant %s, body text);"              \
    "DROP ROLE IF EXISTS shop; CREATE ROLE shop; GRANT ALL ON notes TO shop"

static const char *const levels[] = {"READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"};

static struct pair *notes_start(void **state, enum key_type type, const char *sql_type)
{
    return pair_start(state, type, "[\"notes\"]", textf(NOTES, sql_type));
}

/* With no rights on the partdir schema. */
static PGconn *application(const struct side *side)
{
    PGconn *connection = postgres_connect(side->server);
    assert_string_equal(postgres_try(connection, "SET ROLE shop; SET lock_timeout = '5s'"), "");
    return connection;
}

static PGconn *application_begin(const struct side *side, const char *level)
{
    PGconn *connection = application(side);
    assert_string_equal(postgres_try(connection, "BEGIN ISOLATION LEVEL %s; SELECT 1", level), "");
    return connection;
}

static const char *note_add(PGconn *connection, const char *tenant)
{
    return postgres_try(connection, "INSERT INTO notes (tenant) VALUES ($q$%s$q$)", tenant);
}

/* Of the listed tenants, those whose writes are refused. */
static const char *refused(const struct side *side, const char *list)
{
    g_autoptr(PGconn) connection = application(side);
    g_auto(GStrv) tenants = g_strsplit(list, " ", 0);
    const char *found = "";
    for (char **tenant = tenants; *tenant; tenant++) {
        postgres_try(connection, "BEGIN");
        const char *state = note_add(connection, *tenant);
        postgres_try(connection, "ROLLBACK");
        assert_string_equal(state, postgres_try(connection, "SELECT partdir.check($q$%s$q$)", *tenant));
        if (*state) {
            assert_string_equal(state, "PD001");
            found = textf("%s%s%s", found, *found ? " " : "", *tenant);
        }
    }
    return found;
}

static void test_old_transactions_are_refused_and_their_neighbours_are_not(void **state)
{
    struct pair *pair = notes_start(state, KEY_INT, "int");
    postgres_run(pair->from.server, "INSERT INTO notes (tenant) VALUES (7), (8)");
    pair_choose(pair, "7");
    /* Begun before the fence exists, before the move, and during the move. */
    PGconn *old[3][G_N_ELEMENTS(levels)][2];
    for (size_t age = 0; age < 3; age++) {
        if (age == 1)
            DONE(database_install(pair->from.database, &pair->dataset, &pair->error));
        if (age == 2)
            pair_open(pair);
        for (size_t level = 0; level < G_N_ELEMENTS(levels); level++)
            for (size_t i = 0; i < 2; i++)
                old[age][level][i] = application_begin(&pair->from, levels[level]);
    }
    g_autoptr(PGconn) early = application_begin(&pair->to, "REPEATABLE READ");
    g_autoptr(PGconn) reader = application_begin(&pair->from, "REPEATABLE READ READ ONLY");
    pair_seal(pair);
    for (size_t i = 0; i < 2; i++) {
        if (i)
            pair_switch(pair);
        for (size_t age = 0; age < 3; age++)
            for (size_t level = 0; level < G_N_ELEMENTS(levels); level++) {
                g_autoptr(PGconn) connection = old[age][level][i];
                assert_string_equal(note_add(connection, "8"), "");
                assert_string_equal(note_add(connection, "7"), "PD001");
            }
    }
    assert_string_equal(postgres_try(reader, "SELECT partdir.check(8)"), "");
    assert_string_equal(postgres_try(reader, "SELECT partdir.check(7)"), "PD001");
    /* Its snapshot has none of the tenant's rows. */
    assert_string_equal(note_add(early, "7"), "PD001");
    assert_string_equal(refused(&pair->to, "7 8 9"), "");
}

static void test_a_hold_waits_for_the_tenants_writers_only(void **state)
{
    struct pair *pair = notes_start(state, KEY_INT, "bigint");
    DONE(database_install(pair->from.database, &pair->dataset, &pair->error));
    g_autoptr(PGconn) writer = application_begin(&pair->from, "REPEATABLE READ");
    pair_choose(pair, "-7");
    pair_open(pair);
    DONE(pair_pump(pair, FLOW_LEVEL));
    g_autoptr(PGconn) neighbour = application_begin(&pair->from, "READ COMMITTED");
    assert_string_equal(note_add(neighbour, "7"), "");
    assert_string_equal(note_add(writer, "-7"), "");
    FAILS(source_hold(pair->source, 50, &pair->error), ERR_OVERLOADED,
          textf("process %d", PQbackendPID(writer)));
    assert_string_equal(refused(&pair->from, "-7 7"), "");
    assert_string_equal(postgres_try(writer, "COMMIT"), "");

    pair_seal(pair);
    assert_string_equal(refused(&pair->from, "-8 -7 -6 7"), "-7");
    assert_string_equal(refused(&pair->to, "-7 7"), "-7");
    assert_string_equal(postgres_try(writer, "UPDATE notes SET body = ''"), "PD001");
    assert_string_equal(postgres_try(writer, "DELETE FROM notes"), "PD001");
    DONE(source_release(pair->source, &pair->error));
    assert_string_equal(note_add(writer, "-7"), "");
    pair_seal(pair);
    pair_switch(pair);
    assert_int_equal(postgres_number(pair->to.server, "SELECT count(*) FROM notes"), 2);
}

static void test_rows_cannot_cross_the_edge_of_a_move(void **state)
{
    struct pair *pair = notes_start(state, KEY_INT, "smallint");
    postgres_run(pair->from.server, "INSERT INTO notes (tenant) VALUES (1), (2), (3), (NULL)");
    pair_choose(pair, "1 2");
    pair_open(pair);
    g_autoptr(PGconn) writer = application(&pair->from);
    const char *const cases[][3] = {{"1", "3", "PD001"},    {"3", "1", "PD001"}, {"1", "NULL", "PD001"},
                                    {"NULL", "1", "PD001"}, {"1", "2", ""},      {"3", "4", ""}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_string_equal(postgres_try(writer,
                                         "UPDATE notes SET tenant = %s WHERE tenant IS NOT DISTINCT FROM %s",
                                         cases[i][1], cases[i][0]),
                            cases[i][2]);
    DONE(pair_verify(pair));
    assert_string_equal(postgres_try(writer, "TRUNCATE notes"), "PD001");
    pair_seal(pair);
    pair_switch(pair);
    assert_int_equal(postgres_number(pair->to.server, "SELECT count(*) FROM notes WHERE tenant = 2"), 2);
    assert_string_equal(postgres_try(writer, "UPDATE notes SET tenant = 1 WHERE tenant = 4"), "PD001");
    assert_int_equal(postgres_number(pair->from.server, "SELECT count(*) FROM notes"), 2);
    assert_string_equal(postgres_try(writer, "TRUNCATE notes"), "");
}

static void test_ranges_go_by_bytes_and_tenants_come_back(void **state)
{
    struct pair *pair = notes_start(state, KEY_STRING, "varchar(40) COLLATE \"und-x-icu\"");
    const char *all = "B a b bb c d o'x\\\",{} é";
    postgres_run(pair->from.server, "INSERT INTO notes (tenant) SELECT string_to_table($q$%s$q$, ' ')", all);
    const char *tenants = "SELECT string_agg(tenant, ' ' ORDER BY tenant COLLATE \"C\") FROM notes";
    pair_choose(pair, "b..d !bb o'x\\\",{} \xff \xc3..");
    pair_move(pair);
    assert_string_equal(postgres_run(pair->to.server, "%s", tenants), "b c o'x\\\",{} é");
    assert_string_equal(postgres_run(pair->from.server, "%s", tenants), "B a bb d");
    assert_string_equal(refused(&pair->from, textf("%s ba bbb", all)), "b c o'x\\\",{} é ba bbb");

    pair_swap(pair);
    pair_choose(pair, "c unheard");
    pair_open(pair);
    pair_seal(pair);
    pair_abort(pair);
    assert_string_equal(refused(&pair->to, "b c cc unheard"), "b c cc");
    assert_string_equal(refused(&pair->from, "b c cc unheard"), "");
    pair_choose(pair, "c");
    pair_move(pair);
    assert_string_equal(refused(&pair->to, "b c cc"), "b cc");
    assert_string_equal(refused(&pair->from, "b c cc"), "c");
    DONE(database_admit(pair->from.database, &pair->dataset, pair->tenants, &pair->error));
    assert_string_equal(refused(&pair->from, "b c cc"), "");
}

static void test_datasets_are_installed_and_removed_apart(void **state)
{
    struct pair *pair = notes_start(state, KEY_UUID, "uuid");
    const char *one = "ffffffff-0000-0000-0000-000000000001", *two = "00000000-0000-0000-0000-000000000002";
    struct database *database = pair->from.database;
    postgres_run(pair->from.server, "CREATE TABLE other (tenant int PRIMARY KEY)");
    struct dataset other = {pair->dataset.cluster, 4, "other", KEY_INT,
                            json_pack("{s[s] ss}", "tables", "other", "column", "tenant")};
    DONE(database_install(database, &other, &pair->error));
    json_decref(other.settings);
    pair_choose(pair, textf(".. !%s", two));
    pair_open(pair);
    FAILS(database_uninstall(database, other.cluster, 3, &pair->error), ERR_CONFLICT, "unfinished");
    pair_seal(pair);
    pair_switch(pair);
    assert_string_equal(refused(&pair->from, textf("%s %s", one, two)), one);
    postgres_run(pair->from.server, "INSERT INTO other VALUES (1); SELECT partdir.check('%s', 'other')", one);

    /* Once it is there, installing waits for no writer. */
    g_autoptr(PGconn) writer = application_begin(&pair->from, "READ COMMITTED");
    assert_string_equal(note_add(writer, two), "");
    DONE(database_install(database, &pair->dataset, &pair->error));
    postgres_try(writer, "COMMIT");

    DONE(database_uninstall(database, other.cluster, 3, &pair->error));
    assert_string_equal(refused(&pair->from, one), "");
    g_autoptr(GArray) left = g_array_new(false, false, sizeof(uint32_t));
    DONE(database_installed(database, other.cluster, left, &pair->error));
    REQUIRE(left->len == 1 && g_array_index(left, uint32_t, 0) == 4);
    DONE(database_uninstall(database, other.cluster, 4, &pair->error));
    assert_string_equal(postgres_run(pair->from.server, "SELECT to_regnamespace('partdir')"), "");
    assert_int_equal(postgres_number(pair->from.server, "SELECT count(*) FROM pg_largeobject_metadata"), 0);
}

static void test_installing_gives_way_to_an_open_writer(void **state)
{
    struct pair *pair = notes_start(state, KEY_INT, "int");
    g_autoptr(PGconn) writer = application_begin(&pair->from, "READ COMMITTED");
    assert_string_equal(note_add(writer, "1"), "");
    FAILS(database_install(pair->from.database, &pair->dataset, &pair->error), ERR_OVERLOADED,
          textf("process %d", PQbackendPID(writer)));
    REQUIRE(PQsendQuery(writer, "SELECT pg_sleep(0.3); COMMIT"));
    DONE(database_install(pair->from.database, &pair->dataset, &pair->error));
}

static void test_a_new_server_may_be_made_from_a_dump_of_the_schema(void **state)
{
    struct pair *pair = notes_start(state, KEY_INT, "int");
    DONE(database_install(pair->from.database, &pair->dataset, &pair->error));
    postgres_reset(pair->to.server);
    const char *line =
        textf("bash -o pipefail -c 'pg_dump -s %s | psql -Xq -o /dev/null -v ON_ERROR_STOP=1 %s'",
              pair->from.server->url, pair->to.server->url);
    int status;
    REQUIRE(g_spawn_command_line_sync(line, NULL, NULL, &status, NULL) && !status);
    g_autoptr(PGconn) writer = application_begin(&pair->to, "SERIALIZABLE");
    assert_string_equal(note_add(writer, "8"), "");
    assert_string_equal(postgres_try(writer, "COMMIT"), "");
    pair_choose(pair, "7");
    pair_move(pair);
    assert_int_equal(postgres_number(pair->to.server, "SELECT count(*) FROM pg_trigger"), 4);
}

static void test_the_fence_follows_the_tenant_column(void **state)
{
    struct pair *pair = notes_start(state, KEY_INT, "int");
    pair_choose(pair, "7");
    pair_move(pair);
    g_autoptr(PGconn) writer = application(&pair->from);
    postgres_run(pair->from.server,
                 "ALTER TABLE notes RENAME tenant TO former; ALTER TABLE notes ADD tenant int");
    assert_string_equal(postgres_try(writer, "INSERT INTO notes (former) VALUES (7)"), "PD001");
    DONE(database_install(pair->from.database, &pair->dataset, &pair->error));
    assert_string_equal(refused(&pair->from, "7 8"), "7");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        PAIR_TEST(test_old_transactions_are_refused_and_their_neighbours_are_not),
        PAIR_TEST(test_a_hold_waits_for_the_tenants_writers_only),
        PAIR_TEST(test_rows_cannot_cross_the_edge_of_a_move),
        PAIR_TEST(test_ranges_go_by_bytes_and_tenants_come_back),
        PAIR_TEST(test_datasets_are_installed_and_removed_apart),
        PAIR_TEST(test_installing_gives_way_to_an_open_writer),
        PAIR_TEST(test_a_new_server_may_be_made_from_a_dump_of_the_schema),
        PAIR_TEST(test_the_fence_follows_the_tenant_column),
    };
    return pairs_run(tests, G_N_ELEMENTS(tests), argv);
}
