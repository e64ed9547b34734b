/* Rows arrive whole, and a move that fails leaves nothing behind. */
#include "tests/support/postgres_pair.h"

#define TABLES "[\"orders\", \"lines\"]"
#define SHOP                                                                                                 \
    "CREATE TABLE orders (id bigserial PRIMARY KEY, tenant int NOT NULL, total int NOT NULL DEFAULT 0);"     \
    "CREATE TABLE lines (id bigserial PRIMARY KEY, tenant int NOT NULL,"                                     \
    " order_id bigint REFERENCES orders ON DELETE CASCADE); CREATE INDEX ON lines (order_id)"

static struct pair *shop_start(void **state, int orders)
{
    struct pair *pair = pair_start(state, KEY_INT, TABLES, SHOP);
    postgres_run(pair->from.server,
                 "INSERT INTO orders (tenant) SELECT 7 + i %% 2 FROM generate_series(1, %d) i;"
                 "INSERT INTO lines (tenant, order_id) SELECT tenant, id FROM orders",
                 2 * orders);
    pair_interleave(pair);
    pair_choose(pair, "7");
    return pair;
}

static int64_t orders_of(const struct side *side, int tenant)
{
    return postgres_number(side->server, "SELECT count(*) FROM orders WHERE tenant = %d", tenant);
}

struct writer {
    PGconn *connection;
    int tenant;
    const char *level;
    int commits, stop;
    const char *ending;
};

static void *writer_run(void *pointer)
{
    struct writer *writer = pointer;
    while (!g_atomic_int_get(&writer->stop)) {
        writer->ending = postgres_try(
            writer->connection,
            "BEGIN ISOLATION LEVEL %s; INSERT INTO orders (tenant) SELECT %d FROM generate_series(1, 2);"
            "INSERT INTO lines (tenant, order_id) VALUES (%d, currval('orders_id_seq'));"
            "DELETE FROM orders WHERE id = currval('orders_id_seq');"
            "INSERT INTO orders (tenant) VALUES (%d);"
            "UPDATE orders SET total = total + 1 WHERE id = currval('orders_id_seq'); COMMIT",
            writer->level, writer->tenant, writer->tenant, writer->tenant);
        if (*writer->ending)
            break;
        g_atomic_int_inc(&writer->commits);
        g_usleep(1000);
    }
    postgres_try(writer->connection, "ROLLBACK");
    return NULL;
}

static void test_no_commit_is_lost_or_doubled(void **state)
{
    struct pair *pair = shop_start(state, 30000);
    assert_string_equal(pair_check(pair), "");
    /* Static, since a failed check leaves the threads running. */
    static struct writer writers[] = {{.tenant = 7, .level = "READ COMMITTED"},
                                      {.tenant = 7, .level = "REPEATABLE READ"},
                                      {.tenant = 8, .level = "REPEATABLE READ"}};
    GThread *threads[G_N_ELEMENTS(writers)];
    DONE(database_install(pair->from.database, &pair->dataset, &pair->error));
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
        writers[i].connection = postgres_connect(pair->from.server);
        threads[i] = g_thread_new("writer", writer_run, &writers[i]);
        WAIT_UNTIL(g_atomic_int_get(&writers[i].commits));
    }
    pair_open(pair);
    for (int i = 0; i < 3; i++)
        DONE(pair_verify(pair));
    pair_seal(pair);
    pair_switch(pair);
    g_atomic_int_set(&writers[2].stop, true);
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
        g_thread_join(threads[i]);
        PQfinish(writers[i].connection);
        assert_string_equal(writers[i].ending, writers[i].tenant == 7 ? "PD001" : "");
    }
    int commits = writers[0].commits + writers[1].commits;
    assert_int_equal(orders_of(&pair->to, 7), 30000 + 2 * commits);
    assert_int_equal(postgres_number(pair->to.server, "SELECT sum(total) FROM orders"), commits);
    assert_int_equal(postgres_number(pair->to.server, "SELECT count(*) FROM lines"), 30000);
    assert_int_equal(orders_of(&pair->from, 7) + orders_of(&pair->to, 8), 0);
    assert_int_equal(orders_of(&pair->from, 8), 30000 + 2 * writers[2].commits);
}

#define ODD "\"Odd \"\"one\".\"a.b'; --\""
#define LARGE "(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 20000) i)"

static void test_awkward_tables_and_values(void **state)
{
    struct pair *pair = pair_start(
        state, KEY_INT,
        "[{\"name\":\"Odd \\\"one.a.b'; --\",\"column\":\"Who%s\"}, \"public.events\", \"WHOLE\", "
        "\"grants\"]",
        "CREATE SCHEMA \"Odd \"\"one\"; CREATE DOMAIN who AS int CHECK (VALUE > 0);"
        "CREATE TABLE events (id int, day int, tenant int, note text, PRIMARY KEY (id, day))"
        " PARTITION BY RANGE (day);"
        "CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (10);"
        "CREATE TABLE late (note text, tenant int, day int NOT NULL, id int NOT NULL);"
        "ALTER TABLE events ATTACH PARTITION late DEFAULT;"
        "CREATE TABLE whole (id int PRIMARY KEY, tenant int, n int GENERATED ALWAYS AS IDENTITY, big text);"
        "ALTER TABLE whole REPLICA IDENTITY FULL;"
        "CREATE TABLE numbers AS SELECT generate_series(1, 50) n; ALTER TABLE numbers ADD PRIMARY KEY (n);"
        "ALTER TABLE events ADD FOREIGN KEY (day) REFERENCES numbers;"
        "ALTER TABLE whole ADD FOREIGN KEY (n) REFERENCES numbers;"
        "CREATE TABLE grants (code text NOT NULL UNIQUE, tenant int, acl aclitem);"
        "ALTER TABLE grants REPLICA IDENTITY USING INDEX grants_code_key");
    /* The types get other ids on the target, and its columns another order. */
    const char *odd = "CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE spot AS (x float8, m mood);"
                      "CREATE TABLE " ODD " (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, \"Who%s\" who,"
                      " n int, twice int GENERATED ALWAYS AS (2 * n) STORED, moods mood[], spot spot,"
                      " at timestamptz DEFAULT now(), doc json, raw bytea, big text)";
    postgres_run(pair->from.server, "%s", odd);
    postgres_run(pair->to.server,
                 "CREATE TYPE spare AS ENUM (); %s; ALTER TABLE " ODD " DROP moods, ADD moods mood[];"
                 "ALTER DATABASE app SET DateStyle = 'SQL, DMY'; INSERT INTO events VALUES (9, 1, 9)",
                 odd);
    const char *fill = "INSERT INTO " ODD " (\"Who%s\", n, moods, spot, doc, raw, big) VALUES"
                       " (7, 1, '{sad,NULL}', (0.1::float8 + 0.2, 'glad'), '{\"a\":  1}', '\\x00ff', " LARGE
                       "), (7, NULL, NULL, NULL, NULL, '', ''), (8, 1, NULL, NULL, NULL, NULL, NULL)";
    postgres_run(
        pair->from.server,
        "%s; INSERT INTO events VALUES (1, 1, 7, 'a'), (2, 20, 7, 'b'), (3, 1, 7, 'c'), (9, 1, 8, 'd');"
        "INSERT INTO whole (id, tenant, big) VALUES (1, 7, " LARGE "), (2, 7, ''), (3, 8, '');"
        "INSERT INTO grants VALUES (E'a\\tb\\n', 7, 'postgres=r/postgres'), ('\\.', 7, NULL)",
        fill);
    pair_choose(pair, "7");
    pair_open(pair);
    postgres_run(
        pair->from.server,
        "%s; UPDATE " ODD " SET n = n + 1; UPDATE " ODD " SET id = DEFAULT WHERE id = 1;"
        "UPDATE events SET day = 30 WHERE id = 1; UPDATE events SET note = NULL, id = 5 WHERE id = 2;"
        "DELETE FROM events WHERE id IN (3, 9); UPDATE whole SET n = DEFAULT, id = id + 10;"
        "DELETE FROM whole WHERE id > 11; UPDATE grants SET code = code || 'x'",
        fill);
    DONE(pair_verify(pair));
    pair_seal(pair);
    const char *const parts[] = {ODD " WHERE \"Who%s\" = 7", "events WHERE tenant = 7", "whole", "grants"};
    const char *digests[G_N_ELEMENTS(parts)];
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        digests[i] = rows_digest(pair->from.server, parts[i]);
    pair_switch(pair);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        assert_string_equal(rows_digest(pair->to.server, parts[i]), digests[i]);
        assert_string_equal(rows_digest(pair->from.server, parts[i]), "0 ");
    }
    /* A neighbour on the source deleted a row with this key. */
    assert_int_equal(postgres_number(pair->to.server, "SELECT tenant FROM events WHERE id = 9"), 9);
    g_autoptr(PGconn) direct = postgres_connect(pair->from.server);
    assert_string_equal(postgres_try(direct, "INSERT INTO late VALUES ('', 7, 50, 50)"), "PD001");
    /* The fence is recognised on partitions too, so this asks for no lock. */
    assert_string_equal(postgres_try(direct, "BEGIN; DELETE FROM events"), "");
    DONE(database_install(pair->from.database, &pair->dataset, &pair->error));
}

static void test_a_changed_schema_or_copy_ends_the_move(void **state)
{
    struct pair *pair = shop_start(state, 10);
    const struct {
        bool on_target;
        const char *sql;
        enum error_code code;
        const char *text;
    } cases[] = {
        {true, "SET LOCAL session_replication_role = replica; UPDATE orders SET total = 1", ERR_CORRUPT,
         "orders"},
        {false, "ALTER TABLE orders ADD note text; UPDATE orders SET total = 2", ERR_CONFLICT, "schema"},
        {false, "", ERR_CONFLICT, "schema differs"},
        {true, "ALTER TABLE orders ADD note text", ERR_CONFLICT, "schema"},
        {false, "ALTER TABLE lines DISABLE TRIGGER USER", ERR_CONFLICT, "schema changed"},
        {false, "SET LOCAL session_replication_role = replica; TRUNCATE lines", ERR_CONFLICT, "truncated"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        pair_open(pair);
        if (!i)
            DONE(pair_pump(pair, FLOW_LEVEL));
        postgres_run(cases[i].on_target ? pair->to.server : pair->from.server, "SELECT; %s", cases[i].sql);
        FAILS(pair_verify(pair), cases[i].code, cases[i].text);
        pair_abort(pair);
        assert_int_equal(orders_of(&pair->to, 7), 0);
    }
    pair_open(pair);
    DONE(pair_verify(pair));
    postgres_run(pair->from.server, "ALTER TABLE orders ALTER total TYPE bigint");
    FAILS(source_hold(pair->source, 1000, &pair->error), ERR_CONFLICT, "schema changed");
    postgres_run(pair->from.server, "UPDATE orders SET total = 3");
    pair_abort(pair);
}

static void test_references_made_during_a_move_do_not_dangle(void **state)
{
    struct pair *pair =
        pair_start(state, KEY_INT, "[\"p\"]",
                   "CREATE TABLE plans (id int PRIMARY KEY); INSERT INTO plans VALUES (1), (2);"
                   "CREATE TABLE p (id int PRIMARY KEY, tenant int, plan int REFERENCES plans,"
                   " boss int REFERENCES p DEFERRABLE INITIALLY DEFERRED) PARTITION BY LIST (id);"
                   "CREATE TABLE rest (boss int, plan int, tenant int, id int NOT NULL);"
                   "ALTER TABLE p ATTACH PARTITION rest DEFAULT");
    struct postgres *from = pair->from.server, *to = pair->to.server;
    postgres_run(from, "INSERT INTO p VALUES (1, 7, 1), (2, 8, 1)");
    pair_choose(pair, "7");
    pair_open(pair);
    postgres_run(to, "DELETE FROM plans WHERE id = 1");
    FAILS(pair_verify(pair), ERR_CONFLICT, "public.plans");
    pair_abort(pair);
    postgres_run(to, "INSERT INTO plans VALUES (1)");

    const char *const late[] = {"INSERT INTO plans VALUES (3); INSERT INTO p VALUES (3, 7, 3)",
                                "UPDATE p SET boss = 2 WHERE id = 1"};
    for (size_t i = 0; i < G_N_ELEMENTS(late); i++) {
        pair_open(pair);
        DONE(pair_verify(pair));
        postgres_run(from, "%s", late[i]);
        DONE(source_hold(pair->source, PATIENCE_MS, &pair->error));
        FAILS(pair_pump(pair, FLOW_SEALED), ERR_CONFLICT, "no row on the target");
        pair_abort(pair);
        postgres_run(from, "DELETE FROM p WHERE id = 3; UPDATE p SET boss = NULL");
    }

    pair_open(pair);
    DONE(pair_verify(pair));
    postgres_run(from, "INSERT INTO p VALUES (4, 7, 2, 5); INSERT INTO p VALUES (5, 7, NULL, 5);"
                       "UPDATE p SET boss = 1 WHERE id = 2");
    pair_seal(pair);
    pair_close(pair);
    DONE(move_leave(pair->from.database, &pair->order.name, &pair->error));
    FAILS(move_purge(pair->from.database, &pair->order.name, &pair->error), ERR_CONFLICT, "rows that stay");
    postgres_run(from, "UPDATE p SET boss = NULL WHERE id = 2");
    pair_switch(pair);
    assert_int_equal(postgres_number(to, "SELECT count(*) FROM p"), 3);
}

static void test_the_copy_gives_way_to_a_migration(void **state)
{
    struct pair *pair = shop_start(state, 10);
    pair_open(pair);
    AUTO_BUF chunk = {0};
    struct source_progress progress;
    DONE(source_read(pair->source, &chunk, &progress, &pair->error));
    int64_t read_ms = clock_ms();
    g_autoptr(PGconn) migration = postgres_connect(pair->from.server);
    assert_true(PQsendQuery(migration, "ALTER TABLE orders ADD note text"));
    WAIT_UNTIL(postgres_number(pair->from.server, "SELECT count(*) FROM pg_locks WHERE NOT granted"));
    /* The copy has one table to go, and looks for waiters once a second. */
    WAIT_UNTIL(clock_ms() > read_ms + 1000);
    FAILS(source_read(pair->source, &chunk, &progress, &pair->error), ERR_OVERLOADED,
          textf("process %d", PQbackendPID(migration)));
    WAIT_UNTIL(PQconsumeInput(migration) && !PQisBusy(migration));
    pair_abort(pair);
}

static enum move_state state_of(struct pair *pair, const struct side *side)
{
    g_autoptr(GArray) moves = g_array_new(false, false, sizeof(struct move_record));
    DONE(database_moves(side->database, pair->dataset.cluster, moves, &pair->error));
    assert_int_equal(moves->len, 1);
    struct move_record record = g_array_index(moves, struct move_record, 0);
    assert_int_equal(record.name.attempt, pair->order.name.attempt);
    return record.state;
}

static void side_crash(const struct side *side)
{
    postgres_kill(side->server);
    postgres_revive(side->server);
}

static void test_moves_are_settled_after_crashes(void **state)
{
    struct pair *pair = shop_start(state, 100);
    pair_open(pair);
    DONE(pair_pump(pair, FLOW_LEVEL));
    side_crash(&pair->from);
    FAILS(pair_pump(pair, FLOW_LEVEL), ERR_UNAVAILABLE, "PostgreSQL");
    pair_close(pair);
    assert_int_equal(state_of(pair, &pair->from), MOVE_SENDING);
    assert_int_equal(state_of(pair, &pair->to), MOVE_RECEIVING);
    FAILS(move_activate(pair->to.database, &pair->order.name, &pair->error), ERR_CONFLICT, "sealed");
    FAILS(move_purge(pair->from.database, &pair->order.name, &pair->error), ERR_CONFLICT, "sending");

    /* With its WAL writer asleep, only the seal takes the target's rows to disk. */
    postgres_run(pair->to.server, "ALTER SYSTEM SET wal_writer_delay = '10s'");
    postgres_run(pair->to.server, "SELECT pg_reload_conf()");
    pair_open(pair);
    postgres_run(pair->from.server, "INSERT INTO orders (tenant) VALUES (7)");
    pair_seal(pair);
    postgres_run(pair->to.server, "ALTER SYSTEM RESET wal_writer_delay");
    side_crash(&pair->to);
    side_crash(&pair->from);
    pair_close(pair);
    assert_int_equal(state_of(pair, &pair->from), MOVE_HELD);
    assert_int_equal(state_of(pair, &pair->to), MOVE_SEALED);
    g_autoptr(PGconn) writer = postgres_connect(pair->from.server);
    assert_string_equal(postgres_try(writer, "INSERT INTO orders (tenant) VALUES (7)"), "PD001");
    DONE(move_leave(pair->from.database, &pair->order.name, &pair->error));
    FAILS(move_undo(pair->from.database, &pair->order.name, &pair->error), ERR_CONFLICT, "left");
    pair_switch(pair);
    DONE(move_undo(pair->to.database, &pair->order.name, &pair->error));
    assert_int_equal(orders_of(&pair->to, 7), 101);
}

static void test_an_abort_stops_a_stuck_agent(void **state)
{
    struct pair *pair = shop_start(state, 10);
    pair_open(pair);
    g_autoptr(Database) source = database_new(pair->from.server->conninfo, &pair->error);
    g_autoptr(Database) target = database_new(pair->to.server->conninfo, &pair->error);
    struct move_order rival = pair->order;
    rival.name.attempt++;
    FAILS(source_open(source, &rival, &pair->error), ERR_OVERLOADED, "earlier move");
    DONE(move_undo(target, &pair->order.name, &pair->error));
    FAILS(pair_pump(pair, FLOW_LEVEL), ERR_CONFLICT, "no longer");
    DONE(move_undo(source, &pair->order.name, &pair->error));
    assert_int_equal(postgres_leftovers(pair->from.server) + orders_of(&pair->to, 7), 0);
}

static void test_an_abort_waits_for_a_beginning_that_is_committing(void **state)
{
    struct pair *pair = shop_start(state, 10);
    DONE(database_install(pair->from.database, &pair->dataset, &pair->error));
    g_autoptr(PGconn) abandoned = postgres_connect(pair->from.server);
    assert_string_equal(
        postgres_try(abandoned,
                     "BEGIN; SELECT partdir.begin(journal, 1, %d, 0, 'sending', 'partdir_slow',"
                     " '{}', '', '{}') FROM partdir.datasets",
                     (int)pair->order.name.attempt),
        "");
    assert_true(PQsendQuery(abandoned, "DO $$ BEGIN WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted)"
                                       " LOOP PERFORM pg_sleep(0.01); END LOOP; END $$; COMMIT"));
    DONE(move_undo(pair->from.database, &pair->order.name, &pair->error));
    WAIT_UNTIL(PQconsumeInput(abandoned) && !PQisBusy(abandoned));
    assert_int_equal(postgres_leftovers(pair->from.server), 0);
}

static void *cancel_when_waiting(void *pointer)
{
    struct pair *pair = pointer;
    g_autoptr(PGconn) watcher = PQconnectdb(pair->from.server->conninfo);
    postgres_try(watcher, "SET statement_timeout = '20s'; DO $$ BEGIN WHILE NOT EXISTS (SELECT FROM pg_locks"
                          " WHERE NOT granted) LOOP PERFORM pg_sleep(0.01); END LOOP; END $$");
    database_cancel(pair->from.database);
    return NULL;
}

static void test_waiting_for_a_slot_ends(void **state)
{
    struct pair *pair = shop_start(state, 10);
    g_autoptr(PGconn) blocker = postgres_connect(pair->from.server);
    postgres_try(blocker, "BEGIN; SELECT pg_current_xact_id()");
    pair->order.patience_ms = 100;
    FAILS(source_open(pair->from.database, &pair->order, &pair->error), ERR_OVERLOADED,
          textf("process %d", PQbackendPID(blocker)));
    pair_abort(pair);
    pair->order.patience_ms = PATIENCE_MS;
    GThread *canceller = g_thread_new("canceller", cancel_when_waiting, pair);
    FAILS(source_open(pair->from.database, &pair->order, &pair->error), ERR_UNAVAILABLE, "cancelled");
    g_thread_join(canceller);
    database_free(pair->from.database);
    pair->from.database = database_new(pair->from.server->conninfo, &pair->error);
    pair_abort(pair);
}

static void test_kept_wal_is_bounded(void **state)
{
    struct pair *pair = shop_start(state, 10);
    pair->order.wal_max_bytes = 100000;
    pair_open(pair);
    postgres_run(pair->from.server, "INSERT INTO orders (tenant) SELECT 8 FROM generate_series(1, 5000)");
    FAILS(pair_pump(pair, FLOW_LEVEL), ERR_TOO_LARGE, "WAL");
    WAIT_UNTIL(!postgres_number(pair->from.server, "SELECT count(*) FROM pg_replication_slots"));
    pair_abort(pair);
}

static void tenant_count(struct slice stored, uint64_t rows, uint64_t bytes, void *context)
{
    *(int64_t *)context += key_int(stored) >= 100 && rows == 1 && bytes > 0;
}

static void test_many_tenants_are_listed_and_moved_at_once(void **state)
{
    struct pair *pair = shop_start(state, 10);
    postgres_run(pair->from.server, "INSERT INTO orders (tenant) SELECT generate_series(100, 40099)");
    int64_t count = 0;
    DONE(database_tenants(pair->from.database, &pair->dataset, tenant_count, &count, &pair->error));
    assert_int_equal(count, 40000);
    g_autoptr(GString) list = g_string_new("7");
    for (int tenant = 100; tenant < 40100; tenant += 2)
        g_string_append_printf(list, " %d", tenant);
    pair_choose(pair, list->str);
    pair_move(pair);
    assert_int_equal(postgres_number(pair->to.server, "SELECT count(*) FROM orders"), 20010);
    bool holds;
    DONE(database_holds(pair->from.database, &pair->dataset, pair->tenants, &holds, &pair->error));
    assert_false(holds);
    postgres_run(pair->from.server, "UPDATE orders SET total = 1");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        PAIR_TEST(test_no_commit_is_lost_or_doubled),
        PAIR_TEST(test_awkward_tables_and_values),
        PAIR_TEST(test_a_changed_schema_or_copy_ends_the_move),
        PAIR_TEST(test_references_made_during_a_move_do_not_dangle),
        PAIR_TEST(test_the_copy_gives_way_to_a_migration),
        PAIR_TEST(test_moves_are_settled_after_crashes),
        PAIR_TEST(test_an_abort_stops_a_stuck_agent),
        PAIR_TEST(test_an_abort_waits_for_a_beginning_that_is_committing),
        PAIR_TEST(test_waiting_for_a_slot_ends),
        PAIR_TEST(test_kept_wal_is_bounded),
        PAIR_TEST(test_many_tenants_are_listed_and_moved_at_once),
    };
    return pairs_run(tests, G_N_ELEMENTS(tests), argv);
}
