#include "agent/store/postgres/moves.h"

#include <inttypes.h>

#include "agent/store/postgres/census.h"
#include "agent/store/postgres/check.h"
#include "agent/store/postgres/install.h"
#include "agent/store/postgres/phrases.h"
#include "agent/store/postgres/references.h"
#include "common/json/json.h"

#define PURGE_ROWS 10000

static const char *const state_names[] = {"sending", "held", "left", "receiving", "sealed", "discarding"};

struct entry {
    int number; /* 0 if there is no such move */
    enum move_state state;
    char tag[64];
};

static enum move_state state_named(const char *name)
{
    enum move_state state = MOVE_SENDING;
    while (state < MOVE_DISCARDING && !g_str_equal(state_names[state], name))
        state++;
    return state;
}

static bool entry_find(struct database *database, const struct move_name *name, struct entry *entry,
                       struct error *error)
{
    *entry = (struct entry){0};
    bool found;
    if (!install_found(database, &found, error))
        return false;
    if (!found)
        return true;
    g_autoptr(PGresult) rows =
        SQL_ROWS(database, error,
                 "SELECT number, state, tag FROM partdir.moves JOIN partdir.datasets USING (journal)"
                 " WHERE cluster = $1 AND table_id = $2 AND transfer = $3 AND attempt = $4 AND leg = $5",
                 decimal(name->cluster).text, decimal(name->table).text, decimal(name->transfer).text,
                 decimal(name->attempt).text, decimal(name->leg).text);
    if (PQntuples(rows)) {
        *entry = (struct entry){(int)sql_int(rows, 0, 0), state_named(PQgetvalue(rows, 0, 1))};
        g_strlcpy(entry->tag, PQgetvalue(rows, 0, 2), sizeof entry->tag);
        g_strcanon(entry->tag, G_CSET_a_2_z G_CSET_DIGITS, '_');
    }
    return rows;
}

static bool entry_refuse(const struct entry *entry, const char *step, struct error *error)
{
    return error_set(error, ERR_CONFLICT, "cannot %s a move that is %s", step, state_names[entry->state]);
}

bool database_moves(struct database *database, uint64_t cluster, GArray *moves, struct error *error)
{
    bool found;
    if (!install_found(database, &found, error))
        return false;
    if (!found)
        return true;
    g_autoptr(PGresult) rows =
        SQL_ROWS(database, error,
                 "SELECT table_id, transfer, attempt, leg, state FROM partdir.moves"
                 " JOIN partdir.datasets USING (journal) WHERE cluster = $1 ORDER BY number",
                 decimal(cluster).text);
    for (int i = 0; i < PQntuples(rows); i++) {
        struct move_record record = {{cluster, sql_int(rows, i, 0), sql_int(rows, i, 1),
                                      g_ascii_strtoull(PQgetvalue(rows, i, 2), NULL, 10),
                                      sql_int(rows, i, 3)},
                                     state_named(PQgetvalue(rows, i, 4))};
        g_array_append_val(moves, record);
    }
    return rows;
}

/* With no row filter: one on a column outside the replica identity would fail every tenant's UPDATE. */
static bool publication_create(const struct move *move, struct error *error)
{
    g_autoptr(GString) tables = g_string_new("");
    EACH_RELATION (relation, move->catalog)
        g_string_append_printf(tables, "%s%s", tables->len ? ", " : "", relation->name);
    if (SQL_RUNF(move->database, error,
                 "CREATE PUBLICATION %s FOR TABLE %s WITH (publish_via_partition_root = true)", move->tag,
                 tables->str))
        return true;
    g_autofree char *condition =
        g_strdup_printf("relation = ANY ('%s') AND mode !~ '^(AccessShare|Row)'", move->catalog->oids);
    session_blame(move->database, condition, error);
    return false;
}

/* An abort deletes the tenants' rows, so none may be here that the move did not bring. */
static bool target_vacant(const struct move *move, struct error *error)
{
    const struct relation *holder;
    return census_holder(move->database, move->catalog, move->tenants, &holder, error) &&
           (!holder || error_set(error, ERR_CONFLICT, "the target already has rows of these tenants in %s",
                                 holder->name));
}

static bool entry_insert(struct move *move, const struct move_order *order, enum move_state first,
                         struct error *error)
{
    AUTO_BUF encoded = {0};
    tenants_encode(move->tenants, &encoded);
    g_autoptr(GString) tenants = g_string_new("\\x");
    phrase_hex(tenants, buf_slice(&encoded));
    g_autofree char *spans = phrase_spans(move->tenants);
    g_autofree char *settings = json_dumps(order->dataset->settings, JSON_COMPACT);
    g_autofree char *sql = g_strdup_printf("SELECT partdir.begin($1, $2, $3, $4, $5, $6, $7, $8, %s)", spans);
    g_autoptr(PGresult) rows =
        SQL_ROWS(move->database, error, sql, decimal(move->journal).text, decimal(order->name.transfer).text,
                 decimal(order->name.attempt).text, decimal(order->name.leg).text, state_names[first],
                 move->tag, settings, tenants->str);
    move->number = rows ? (int)sql_int(rows, 0, 0) : 0;
    return rows;
}

/* Slots belong to the whole server, and their names are short. */
static char *tag_make(const struct database *database, const struct move_name *name)
{
    g_autofree char *whole =
        g_strdup_printf("%s %" PRIu64 " %u %u %" PRIu64 " %u", PQdb(database->connection), name->cluster,
                        name->table, name->transfer, name->attempt, name->leg);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);
    return g_strdup_printf("partdir_%.24s", digest);
}

bool move_begin(struct move *move, struct database *database, const struct move_order *order,
                enum move_state first, struct error *error)
{
    *move = (struct move){.database = database, .tenants = tenants_copy(order->tenants)};
    struct entry entry;
    if (!entry_find(database, &order->name, &entry, error))
        return false;
    if (entry.number && entry.state != first)
        return entry_refuse(&entry, "begin", error);
    if (entry.number && !move_undo(database, &order->name, error))
        return false;

    bool sending = first == MOVE_SENDING;
    g_autoptr(Catalog) early = check_required(database, order->dataset, sending, error);
    if (!early || !install_fence(database, order->dataset, early, &move->journal, error))
        return false;
    g_autoptr(PGresult) print = SQL_ROWS(database, error, "SELECT partdir.fingerprint($1, $2)",
                                         decimal(move->journal).text, early->oids);
    /* Only a catalog that is read after the fingerprint is vouched for by it. */
    if (!print || !(move->catalog = check_required(database, order->dataset, sending, error)))
        return false;
    move->unchanged = g_strdup_printf("SELECT partdir.unchanged('%u', '%s', '%s')", move->journal,
                                      move->catalog->oids, PQgetvalue(print, 0, 0));
    move->tag = tag_make(database, &order->name);
    return SQL_RUN(database, error, "BEGIN") &&
           sql_end(database,
                   (sending ? publication_create(move, error) : target_vacant(move, error)) &&
                       entry_insert(move, order, first, error) && SQL_RUN(database, error, move->unchanged),
                   error);
}

void move_clear(struct move *move)
{
    catalog_free(move->catalog);
    tenants_free(move->tenants);
    g_free(move->tag);
    g_free(move->unchanged);
}

/* Hides its deletes from other moves' streams. Replica role skips the fence and foreign keys. */
static bool batch_delete(struct database *database, const struct entry *entry, const char *table,
                         const char *member, const char *places, struct error *error)
{
    return SQL_RUNF(database, error,
                    "SET LOCAL synchronous_commit = off; SET LOCAL enable_seqscan = off;"
                    " SET LOCAL enable_indexscan = off; SET LOCAL enable_bitmapscan = off;"
                    " SELECT partdir.expect(%d, '%s');"
                    " SELECT pg_logical_emit_message(true, '" PURGE_MESSAGE "', journal::text)"
                    " FROM partdir.moves WHERE number = %d;"
                    " DELETE FROM %s WHERE ctid = ANY ('%s') AND %s",
                    entry->number, state_names[entry->state], entry->number, table, places, member);
}

/* One scan finds the places of all batches. It is repeated until it finds none, as a rewrite moves rows. */
static bool relation_purge(struct database *database, const struct entry *entry,
                           const struct relation *relation, const struct tenants *tenants,
                           struct error *error)
{
    g_autofree char *member = phrase_member(tenants, relation->tenant);
    for (bool found = true; found;) {
        found = false;
        if (!SQL_RUNF(database, error,
                      "CLOSE ALL; DECLARE doomed CURSOR WITH HOLD FOR SELECT array_agg(place) FROM"
                      " (SELECT ctid, row_number() OVER () / %d FROM %s WHERE %s) found(place, batch)"
                      " GROUP BY batch",
                      PURGE_ROWS, relation->name, member))
            return false;
        for (;; found = true) {
            g_autoptr(PGresult) batch = SQL_ROWS(database, error, "FETCH doomed");
            if (batch && !PQntuples(batch))
                break;
            if (!batch ||
                !batch_delete(database, entry, relation->name, member, PQgetvalue(batch, 0, 0), error))
                return false;
        }
    }
    return true;
}

static bool rows_purge(struct database *database, const struct entry *entry, struct error *error)
{
    g_autoptr(PGresult) rows =
        sql_rowsf(database, error,
                  "SET session_replication_role = replica; SELECT settings, encode(tenants, 'base64')"
                  " FROM partdir.moves WHERE number = %d",
                  entry->number);
    if (!PQntuples(rows))
        return rows;
    size_t len;
    g_autofree uint8_t *encoded = g_base64_decode(PQgetvalue(rows, 0, 1), &len);
    g_autoptr(Tenants) tenants = tenants_decode(slice_of(encoded, len));
    if (!tenants)
        return error_set(error, ERR_CORRUPT, "the record of move %d is damaged", entry->number);
    g_autoptr(json_t) settings = json_read_object(slice_text(PQgetvalue(rows, 0, 0)), error);
    g_autoptr(Catalog) catalog = settings ? catalog_load(database, settings, error) : NULL;
    if (!catalog || (entry->state == MOVE_LEFT && !references_spared(database, catalog, tenants, error)))
        return false;
    EACH_RELATION (relation, catalog)
        if (relation->tenant && !relation_purge(database, entry, relation, tenants, error))
            return false;
    return true;
}

/* A slot goes with its session, which may belong to an agent that is stuck. */
static bool slots_drop(struct database *database, const struct entry *entry, struct error *error)
{
    for (;; g_usleep(2000)) {
        g_autoptr(PGresult) rows = SQL_ROWS(database, error,
                                            "SELECT pg_terminate_backend(active_pid) FROM "
                                            "pg_replication_slots WHERE starts_with(slot_name, $1)",
                                            entry->tag);
        if (!PQntuples(rows))
            return rows;
    }
}

/* Deletes the record if it is in one of `states`, and paints the fence with the statement `painting`. */
static bool entry_finish(struct database *database, const struct entry *entry, const char *states,
                         const char *painting, struct error *error)
{
    return SQL_RUNF(
        database, error,
        "SELECT FROM partdir.moves WHERE number = %d FOR UPDATE; SELECT partdir.expect(%d, %s);"
        " DROP PUBLICATION IF EXISTS %s; WITH gone AS (DELETE FROM partdir.moves WHERE number = %d"
        " RETURNING *) SELECT %s FROM gone",
        entry->number, entry->number, states, entry->tag, entry->number, painting);
}

bool move_activate(struct database *database, const struct move_name *name, struct error *error)
{
    struct entry entry;
    return entry_find(database, name, &entry, error) &&
           (!entry.number ||
            entry_finish(database, &entry, "'sealed'", "partdir.paint(journal, spans, 0)", error));
}

bool move_leave(struct database *database, const struct move_name *name, struct error *error)
{
    struct entry entry;
    if (!entry_find(database, name, &entry, error))
        return false;
    if (!entry.number || entry.state == MOVE_LEFT)
        return true;
    if (entry.state != MOVE_HELD)
        return entry_refuse(&entry, "leave", error);
    /* The stream ends first, so that the purge cannot reach the target. */
    return slots_drop(database, &entry, error) &&
           SQL_RUNF(database, error,
                    "SELECT partdir.expect(%d, 'held', 'left'); DROP PUBLICATION IF EXISTS %s; WITH gone AS"
                    " (UPDATE partdir.moves SET state = 'left' WHERE number = %d RETURNING *)"
                    " SELECT partdir.paint(journal, spans, -1) FROM gone",
                    entry.number, entry.tag, entry.number);
}

bool move_purge(struct database *database, const struct move_name *name, struct error *error)
{
    struct entry entry;
    if (!entry_find(database, name, &entry, error))
        return false;
    if (entry.number && entry.state != MOVE_LEFT)
        return entry_refuse(&entry, "purge", error);
    return !entry.number ||
           (rows_purge(database, &entry, error) && entry_finish(database, &entry, "'left'", "", error));
}

/* A session that was given up during its COMMIT may yet record the move. It has the dataset's row locked. */
static bool beginning_await(struct database *database, const struct move_name *name, struct error *error)
{
    bool found;
    return install_found(database, &found, error) &&
           (!found || SQL_RUN(database, error,
                              "SELECT FROM partdir.datasets WHERE cluster = $1 AND table_id = $2 FOR SHARE",
                              decimal(name->cluster).text, decimal(name->table).text));
}

bool move_undo(struct database *database, const struct move_name *name, struct error *error)
{
    static const char restore[] = "partdir.paint(journal, spans - shut_before, 0)";
    struct entry entry;
    if (!entry_find(database, name, &entry, error) ||
        (!entry.number &&
         !(beginning_await(database, name, error) && entry_find(database, name, &entry, error))))
        return false;
    if (!entry.number)
        return true;
    if (entry.state == MOVE_LEFT)
        return entry_refuse(&entry, "abort", error);
    if (entry.state < MOVE_LEFT)
        return slots_drop(database, &entry, error) &&
               entry_finish(database, &entry, "'sending', 'held'", restore, error);
    entry.state = MOVE_DISCARDING;
    return SQL_RUNF(database, error, "UPDATE partdir.moves SET state = 'discarding' WHERE number = %d",
                    entry.number) &&
           rows_purge(database, &entry, error) &&
           entry_finish(database, &entry, "'discarding'", restore, error);
}

bool database_admit(struct database *database, const struct dataset *dataset, const struct tenants *tenants,
                    struct error *error)
{
    bool found;
    if (!install_found(database, &found, error))
        return false;
    g_autofree char *spans = phrase_spans(tenants);
    g_autofree char *chosen =
        g_strdup_printf("FROM partdir.datasets d WHERE cluster = %" PRIu64 " AND table_id = %u",
                        dataset->cluster, dataset->table);
    return !found || SQL_RUNF(database, error,
                              "SELECT %s FOR UPDATE; SELECT partdir.paint(journal, %s - (SELECT coalesce("
                              "range_agg(spans), '{}') FROM partdir.moves WHERE journal = d.journal), 0) %s",
                              chosen, spans, chosen);
}
