/* Each obstacle is found before anything is touched. */
#include "common/json/json.h"
#include "tests/support/postgres_pair.h"

static struct pair *people_start(void **state)
{
    struct pair *pair = pair_start(
        state, KEY_INT, "[\"people\"]",
        "CREATE TABLE plans (name text PRIMARY KEY); INSERT INTO plans VALUES ('free');"
        "CREATE TABLE people (id serial PRIMARY KEY, tenant int, mail text, plan text REFERENCES plans,"
        " boss int REFERENCES people); CREATE UNIQUE INDEX ON people (lower(mail)) WHERE mail <> ''");
    postgres_run(
        pair->from.server,
        "INSERT INTO people (tenant, mail, plan) VALUES (7, 'A\"@x', 'free'), (7, '', NULL), (8, 'b', NULL)");
    pair_choose(pair, "7");
    return pair;
}

static void test_obstacles_in_the_tables(void **state)
{
    struct pair *pair = people_start(state);
    assert_string_equal(pair_check(pair), "sequences");
    pair_interleave(pair);
    const struct {
        bool on_target;
        const char *cause, *codes, *cure;
    } cases[] = {
        {true, "INSERT INTO people (tenant, mail) VALUES (9, ''), (9, 'b')", "", "DELETE FROM people"},
        {true, "ALTER TABLE people RENAME TO folk", "missing_table", "ALTER TABLE folk RENAME TO people"},
        {false, "ALTER TABLE people RENAME tenant TO t", "missing_column",
         "ALTER TABLE people RENAME t TO tenant"},
        {false, "ALTER TABLE people ALTER tenant TYPE text", "column_type",
         "ALTER TABLE people ALTER tenant TYPE int USING tenant::int"},
        {false, "ALTER TABLE people REPLICA IDENTITY NOTHING", "replica_identity",
         "ALTER TABLE people REPLICA IDENTITY DEFAULT"},
        {false, "CREATE TABLE heirs () INHERITS (people)", "table_kind", "DROP TABLE heirs"},
        {false, "CREATE TABLE pets (owner int REFERENCES people)", "table_left_out", "DROP TABLE pets"},
        {true,
         "CREATE TRIGGER same BEFORE UPDATE ON people FOR EACH ROW EXECUTE FUNCTION"
         " suppress_redundant_updates_trigger(); ALTER TABLE people ENABLE ALWAYS TRIGGER same",
         "replica_actions", "ALTER TABLE people ENABLE TRIGGER same"},
        {true, "ALTER TABLE people ADD age int", "schema", "ALTER TABLE people DROP age"},
        {true, "CREATE UNIQUE INDEX one ON people (plan)", "schema", "DROP INDEX one"},
        {true, "INSERT INTO people (tenant) VALUES (7)", "rows_on_target", "DELETE FROM people"},
        {true, "INSERT INTO people (id, tenant) VALUES (2, 9)", "colliding_keys", "DELETE FROM people"},
        {true, "INSERT INTO people (tenant, mail) VALUES (9, 'a\"@X')", "colliding_keys",
         "DELETE FROM people"},
        {true, "DELETE FROM plans", "missing_references", "INSERT INTO plans VALUES ('free')"},
        {false, "UPDATE people SET boss = 3 WHERE id = 1", "missing_references",
         "UPDATE people SET boss = NULL"},
        {false, "UPDATE people SET boss = 1", "stranded_references", "UPDATE people SET boss = NULL"},
        {false, "INSERT INTO people (id, tenant) VALUES (800001, 7)", "sequences",
         "DELETE FROM people WHERE id > 3"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct postgres *server = cases[i].on_target ? pair->to.server : pair->from.server;
        postgres_run(server, "%s", cases[i].cause);
        assert_string_equal(pair_check(pair), cases[i].codes);
        postgres_run(server, "%s", cases[i].cure);
    }
    assert_string_equal(pair_check(pair), "");
    assert_string_equal(postgres_run(pair->from.server, "SELECT to_regnamespace('partdir')"), "");
}

static void test_a_move_that_skips_the_check_harms_nothing(void **state)
{
    struct pair *pair = people_start(state);
    postgres_run(pair->to.server, "INSERT INTO people (tenant) VALUES (7)");
    FAILS(target_open(pair->to.database, &pair->order, &pair->error), ERR_CONFLICT, "already has rows");
    postgres_run(pair->from.server, "ALTER TABLE people REPLICA IDENTITY NOTHING");
    FAILS(source_open(pair->from.database, &pair->order, &pair->error), ERR_PRECONDITION, "replica identity");
    postgres_run(pair->from.server,
                 "UPDATE people SET plan = NULL; ALTER TABLE people REPLICA IDENTITY DEFAULT");
    pair_abort(pair);
    postgres_run(pair->to.server, "UPDATE people SET tenant = 9");
    pair_open(pair);
    FAILS(pair_pump(pair, FLOW_LEVEL), ERR_CONFLICT, "people_pkey");
    pair_abort(pair);
    assert_int_equal(postgres_number(pair->to.server, "SELECT count(*) FROM people"), 1);
}

static void test_the_cures_for_rights_are_enough(void **state)
{
    struct pair *pair = people_start(state);
    pair_interleave(pair);
    struct side *sides[] = {&pair->from, &pair->to};
    for (size_t i = 0; i < 2; i++) {
        postgres_run(sides[i]->server, "CREATE ROLE mover LOGIN");
        database_free(sides[i]->database);
        sides[i]->database = database_new(textf("%s user=mover", sides[i]->server->conninfo), &pair->error);
    }
    assert_string_equal(pair_check(pair), "rights rights rights rights");
    for (size_t i = 0; i < 2; i++)
        postgres_run(sides[i]->server,
                     "ALTER ROLE mover REPLICATION; GRANT SET ON PARAMETER session_replication_role TO mover;"
                     "GRANT CREATE ON DATABASE app TO mover; ALTER TABLE people OWNER TO mover;"
                     "GRANT SELECT ON plans TO mover");
    assert_string_equal(pair_check(pair), "");
    pair_move(pair);
    assert_int_equal(postgres_number(pair->to.server, "SELECT count(*) FROM people"), 2);
}

static void test_obstacles_in_the_server(void **state)
{
    struct pair *pair = people_start(state);
    struct postgres *plain = postgres_start("wal_level=replica max_replication_slots=1 max_wal_senders=1");
    database_free(pair->from.database);
    pair->from.database = database_new(plain->conninfo, &pair->error);
    DONE(database_ping(pair->from.database, &pair->error));
    const char *codes = pair_check(pair);
    postgres_free(plain);
    assert_string_equal(codes, "wal_level slots senders missing_table");
    FAILS(database_ping(pair->from.database, &pair->error), ERR_UNAVAILABLE, "PostgreSQL");
}

static void test_passwords_stay_out_of_errors(void **state)
{
    struct pair *pair = people_start(state);
    const char *const malformed[] = {"password=a sesame", "postgresql://u:sesame%zz@127.0.0.1/app",
                                     "postgresql://u:a@sesame@127.0.0.1/app",
                                     "postgresql://u:sesame/x@127.0.0.1"};
    for (size_t i = 0; i < G_N_ELEMENTS(malformed); i++) {
        FAILS(database_new(malformed[i], &pair->error), ERR_BAD_REQUEST, "malformed");
        assert_null(strstr(pair->error.message, "sesame"));
    }
    g_autoptr(Database) stranger =
        database_new(textf("%s user=nobody password=sesame", pair->to.server->conninfo), &pair->error);
    FAILS(database_ping(stranger, &pair->error), ERR_UNAVAILABLE, "nobody");
    assert_null(strstr(pair->error.message, "sesame"));
}

static void test_notes_are_kept(void **state)
{
    struct pair *pair = people_start(state);
    const char *const writes[][2] = {{"a", "1"}, {"b", "2"}, {"a", "it's"}, {"b", NULL}};
    for (size_t i = 0; i < G_N_ELEMENTS(writes); i++)
        DONE(database_note(pair->to.database, writes[i][0], writes[i][1], &pair->error));
    DONE(database_uninstall(pair->to.database, 1, 1, &pair->error));
    g_autoptr(json_t) notes = json_object();
    DONE(database_notes(pair->to.database, notes, &pair->error));
    assert_int_equal(json_object_size(notes), 1);
    assert_string_equal(json_string_value(json_object_get(notes, "a")), "it's");
    postgres_run(pair->to.server, "CREATE OR REPLACE FUNCTION partdir.format() RETURNS int RETURN 2");
    FAILS(database_notes(pair->to.database, notes, &pair->error), ERR_UNSUPPORTED, "format 2");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        PAIR_TEST(test_obstacles_in_the_tables),
        PAIR_TEST(test_a_move_that_skips_the_check_harms_nothing),
        PAIR_TEST(test_the_cures_for_rights_are_enough),
        PAIR_TEST(test_obstacles_in_the_server),
        PAIR_TEST(test_passwords_stay_out_of_errors),
        PAIR_TEST(test_notes_are_kept),
    };
    return pairs_run(tests, G_N_ELEMENTS(tests), argv);
}
