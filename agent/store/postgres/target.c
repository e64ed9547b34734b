/* The receiving side of a move. It writes in replica role, which skips the fence, foreign keys and the
 * user's triggers, and waits for the disk only at the seal. */
#include <inttypes.h>

#include "agent/store/postgres/phrases.h"
#include "agent/store/postgres/references.h"
#include "agent/store/postgres/replay.h"

struct pending {
    const struct relation *relation; /* NULL if it changes no row */
    bool certain;                    /* it must find a row */
};

struct target {
    struct move move;
    char *opening;   /* the first statement of each transaction */
    uint64_t serial; /* of the last chunk */
    bool broken, summing;
    struct replay replay;
    GHashTable *prepared; /* from a statement to its name */
    GArray *pending;      /* struct pending, for each statement in the pipeline */
    struct references *references;
};

struct target *target_open(struct database *database, const struct move_order *order, struct error *error)
{
    struct target *target = g_new0(struct target, 1);
    target->replay = (struct replay){g_string_new(""), g_ptr_array_new()};
    target->prepared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    target->pending = g_array_new(false, true, sizeof(struct pending));
    if (!move_begin(&target->move, database, order, MOVE_RECEIVING, error) ||
        !SQL_RUN(database, error, "SET session_replication_role = replica; DEALLOCATE ALL")) {
        target_close(target);
        return NULL;
    }
    target->references = references_new(&target->move);
    /* A plan made while a table was small would go on scanning it as it grows. */
    target->opening = g_strdup_printf(
        "SELECT set_config('synchronous_commit', 'off', true), set_config('enable_seqscan', 'off', true),"
        " partdir.expect(%d, 'receiving', 'sealed')",
        target->move.number);
    return target;
}

void target_close(struct target *target)
{
    if (!target)
        return;
    if (target->broken || target->summing)
        session_drop(target->move.database);
    references_free(target->references);
    move_clear(&target->move);
    g_free(target->opening);
    g_string_free(target->replay.sql, true);
    g_ptr_array_unref(target->replay.parameters);
    g_hash_table_unref(target->prepared);
    g_array_unref(target->pending);
    g_free(target);
}

static bool damaged(struct error *error)
{
    return error_set(error, ERR_CORRUPT, "a chunk of the move is damaged, or from another release");
}

static bool copy_apply(struct target *target, struct wire *in, struct error *error)
{
    struct database *database = target->move.database;
    const struct catalog *catalog = target->move.catalog;
    const struct relation *relation = &catalog->relations[wire_number(in, catalog->count - 1)];
    struct slice rows = wire_take(in, in->rest.len);
    if (!SQL_RUNF(database, error, "%s; COPY %s (%s) FROM STDIN (FORMAT %s)", target->opening, relation->name,
                  relation->column_list, relation->binary ? "binary" : "text"))
        return false;
    PGconn *connection = database->connection;
    if ((relation->binary && PQputCopyData(connection, COPY_HEADER, COPY_HEADER_BYTES) != 1) ||
        PQputCopyData(connection, (const char *)rows.data, (int)rows.len) != 1 ||
        (relation->binary && PQputCopyData(connection, COPY_TRAILER, strlen(COPY_TRAILER)) != 1) ||
        PQputCopyEnd(connection, NULL) != 1)
        return session_fail(database, NULL, error);
    return sql_done(session_result(database, error)) || error_prefix(error, "copying %s", relation->name);
}

static bool change_send(struct target *target, enum record kind, struct wire *in, struct error *error)
{
    struct replay *replay = &target->replay;
    PGconn *connection = target->move.database->connection;
    if (!replay_read(replay, &target->move, kind, in))
        return damaged(error);
    if (kind != RECORD_DELETE)
        references_watch(target->references, replay->relation, replay->sql);
    bool ok = true;
    if (!target->pending->len) {
        ok = PQenterPipelineMode(connection) &&
             PQsendQueryParams(connection, target->opening, 0, NULL, NULL, NULL, NULL, 0);
        g_array_append_vals(target->pending, &(struct pending){0}, 1);
    }
    char *name = g_hash_table_lookup(target->prepared, replay->sql->str);
    if (!name) {
        name = g_strdup_printf("change%u", g_hash_table_size(target->prepared));
        g_hash_table_insert(target->prepared, g_strdup(replay->sql->str), name);
        ok = ok && PQsendPrepare(connection, name, replay->sql->str, 0, NULL);
        g_array_append_vals(target->pending, &(struct pending){0}, 1);
    }
    g_array_append_vals(target->pending, &(struct pending){replay->relation, replay->certain}, 1);
    return (ok && PQsendQueryPrepared(connection, name, (int)replay->parameters->len,
                                      (const char *const *)replay->parameters->pdata, NULL, NULL, 0)) ||
           session_fail(target->move.database, NULL, error);
}

static bool changes_await(struct target *target, struct error *error)
{
    struct database *database = target->move.database;
    if (!target->pending->len)
        return true;
    if (!PQpipelineSync(database->connection))
        return session_fail(database, NULL, error);
    for (unsigned done = 0;;) {
        g_autoptr(PGresult) result = NULL;
        if (!session_next(database, &result, error))
            return false;
        if (!result && PQstatus(database->connection) == CONNECTION_OK)
            continue;
        if (PQresultStatus(result) == PGRES_PIPELINE_SYNC)
            break;
        if (PQresultStatus(result) == PGRES_FATAL_ERROR || done == target->pending->len)
            return session_fail(database, result, error);
        struct pending change = g_array_index(target->pending, struct pending, done++);
        if (change.relation && PQntuples(result) && !PQgetisnull(result, 0, 0))
            references_doubt(target->references, change.relation, PQgetvalue(result, 0, 0));
        if (change.certain && !g_str_equal(PQcmdTuples(result), "1"))
            return error_set(error, ERR_CORRUPT, "a row that changed in %s is not on the target",
                             change.relation->name);
    }
    g_array_set_size(target->pending, 0);
    return PQexitPipelineMode(database->connection) || session_fail(database, NULL, error);
}

/* The answer is fetched with the next chunk, so that both servers sum at once. The commit before it takes
 * the copy to disk, which leaves the seal little to wait for. */
static bool sum_begin(struct target *target, struct error *error)
{
    const struct move *move = &target->move;
    g_autofree char *sql = phrase_checksum(move->catalog, move->tenants);
    target->summing = true;
    return SQL_RUNF(move->database, error, "%s; UPDATE partdir.moves SET state = state WHERE number = %d",
                    move->unchanged, move->number) &&
           references_test(target->references, true, error) && SQL_SEND(move->database, error, sql);
}

static bool sum_compare(struct target *target, struct slice theirs, struct error *error)
{
    g_autoptr(PGresult) rows = session_result(target->move.database, error);
    target->summing = false;
    if (!rows)
        return false;
    g_autofree char *text = g_strndup((const char *)theirs.data, theirs.len);
    g_auto(GStrv) source = g_strsplit(text, " ", 0), here = g_strsplit(PQgetvalue(rows, 0, 0), " ", 0);
    if (g_strv_length(source) != g_strv_length(here))
        return damaged(error);
    for (size_t i = 0; here[i]; i++)
        if (!g_str_equal(source[i], here[i]))
            return error_set(
                error, ERR_CORRUPT,
                "the copy of %s differs: rows and checksum are %s on the source, %s on the target",
                target->move.catalog->relations[i].name, source[i], here[i]);
    return true;
}

static bool schema_compare(const struct target *target, struct slice theirs, struct error *error)
{
    g_autofree char *digest = catalog_digest(target->move.catalog);
    return slice_equal(theirs, slice_text(digest)) ||
           error_set(error, ERR_CONFLICT, "the schema differs between the source and the target");
}

static bool record_apply(struct target *target, struct wire *in, struct error *error)
{
    const struct move *move = &target->move;
    enum record kind = wire_number(in, RECORD_COUNT - 1);
    if (in->failed || target->summing != (kind == RECORD_COMPARE))
        return damaged(error);
    if (kind == RECORD_INSERT || kind == RECORD_UPDATE || kind == RECORD_DELETE)
        return change_send(target, kind, in, error);
    if (!changes_await(target, error))
        return false;
    switch (kind) {
    case RECORD_SCHEMA:
        return schema_compare(target, wire_bytes(in, SIZE_MAX), error);
    case RECORD_COPY:
        return copy_apply(target, in, error);
    case RECORD_SUM:
        return sum_begin(target, error);
    case RECORD_COMPARE:
        return sum_compare(target, wire_bytes(in, SIZE_MAX), error);
    default:
        /* A synchronous commit flushes all WAL before it. */
        return references_test(target->references, false, error) &&
               SQL_RUNF(move->database, error,
                        "%s; SELECT partdir.expect(%d, 'receiving', 'sealed');"
                        " UPDATE partdir.moves SET state = 'sealed' WHERE number = %d",
                        move->unchanged, move->number, move->number);
    }
}

bool target_apply(struct target *target, struct slice chunk, struct error *error)
{
    if (target->broken)
        return error_set(error, ERR_UNAVAILABLE, "an earlier chunk of the move failed");
    if (!chunk.len)
        return true;
    struct wire in = {chunk};
    uint64_t format = wire_number(&in, UINT32_MAX), serial = wire_number(&in, UINT64_MAX);
    if (format != CHUNK_FORMAT || !serial)
        return damaged(error);
    if (serial <= target->serial)
        return true;
    if (serial != target->serial + 1)
        return error_set(error, ERR_CORRUPT, "chunk %" PRIu64 " of the move is missing", target->serial + 1);
    bool ok = true;
    while (ok && in.rest.len)
        ok = record_apply(target, &in, error);
    target->broken = !ok || !changes_await(target, error);
    target->serial++;
    /* An open pipeline would keep the lock that move_undo() needs. */
    if (target->broken)
        session_drop(target->move.database);
    return !target->broken;
}
