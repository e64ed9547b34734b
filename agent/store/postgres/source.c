/* The sending side of a move: the copy, then the changes, with a checksum and the hold among them. */
#include <inttypes.h>

#include "agent/store/postgres/decoder.h"
#include "agent/store/postgres/phrases.h"
#include "agent/store/postgres/slot.h"
#include "router/base/clock.h"

#define PATIENCE_DEFAULT_MS 10000
#define WAL_DEFAULT_BYTES (UINT64_C(4) << 30)
#define READ_MS 50
#define UPKEEP_MS 1000
/* A marker that took longer than this to come round says little about the present. */
#define FRESH_MS 200

enum checksum { CHECKSUM_NONE, CHECKSUM_AHEAD, CHECKSUM_REACHED };

struct source {
    struct move move;
    struct database *reader; /* in a slot's snapshot */
    struct slot slot;
    struct decoder decoder;
    int patience_ms;
    uint64_t wal_max_bytes;
    int64_t upkeep_ms;
    uint64_t serial; /* of the last chunk */

    unsigned table; /* being copied */
    bool copying;   /* its COPY has begun */
    bool header_due;
    uint64_t copied;

    /* A marker is a logical message of ours. When it comes out of the stream, so has all before it. */
    uint64_t marker;
    int64_t marker_ms;
    enum checksum checksum;
    uint64_t checksum_lsn;
    unsigned checksums;
    bool held, sealed;
};

struct source *source_open(struct database *database, const struct move_order *order, struct error *error)
{
    struct source *source = g_new0(struct source, 1);
    source->reader = session_sibling(database, false);
    source->patience_ms = order->patience_ms ? order->patience_ms : PATIENCE_DEFAULT_MS;
    source->wal_max_bytes = order->wal_max_bytes ? order->wal_max_bytes : WAL_DEFAULT_BYTES;
    /* The slot comes second, and outwaits every writer that passed the fence before it had our mark. */
    if (move_begin(&source->move, database, order, MOVE_SENDING, error) &&
        slot_open(&source->slot, source->reader, source->move.tag, source->patience_ms, error)) {
        decoder_init(&source->decoder, &source->move);
        return source;
    }
    source_close(source);
    return NULL;
}

void source_close(struct source *source)
{
    if (!source)
        return;
    slot_close(&source->slot);
    database_free(source->reader);
    decoder_clear(&source->decoder);
    move_clear(&source->move);
    g_free(source);
}

/* All of a table's users queue behind a migration that waits for our snapshot's locks. */
static bool reader_yield(struct source *source, struct error *error)
{
    if (source->slot.streaming && source->checksum == CHECKSUM_NONE)
        return true;
    g_autoptr(PGresult) waiters = sql_rowsf(source->move.database, error,
                                            "SELECT pid FROM pg_locks WHERE NOT granted AND locktype = "
                                            "'relation' AND %d = ANY (pg_blocking_pids(pid))",
                                            PQbackendPID(source->reader->connection));
    if (!PQntuples(waiters))
        return waiters;
    session_drop(source->reader);
    return error_set(error, ERR_OVERLOADED, "gave way to process %s, which needs a table for itself",
                     PQgetvalue(waiters, 0, 0));
}

static bool upkeep(struct source *source, struct error *error)
{
    if (source->held || clock_ms() < source->upkeep_ms)
        return true;
    source->upkeep_ms = clock_ms() + UPKEEP_MS;
    if (!slot_confirm(&source->slot, error) || !reader_yield(source, error))
        return false;
    g_autoptr(PGresult) kept = sql_rowsf(
        source->move.database, error,
        "%s; SELECT pg_current_wal_lsn() - restart_lsn FROM pg_replication_slots WHERE slot_name = '%s'",
        source->move.unchanged, source->move.tag);
    if (!PQntuples(kept) || (uint64_t)sql_int(kept, 0, 0) <= source->wal_max_bytes)
        return kept;
    session_drop(source->slot.session);
    return error_set(error, ERR_TOO_LARGE, "the move fell behind and kept more than %" PRIu64 " bytes of WAL",
                     source->wal_max_bytes);
}

static bool copy_begin(struct source *source, const struct relation *relation, struct error *error)
{
    g_autofree char *member = phrase_member(source->move.tenants, relation->tenant);
    source->copying = true;
    source->header_due = relation->binary;
    return SQL_RUNF(source->reader, error, "COPY (SELECT %s FROM %s WHERE %s) TO STDOUT (FORMAT %s)",
                    relation->column_list, relation->name, member, relation->binary ? "binary" : "text");
}

static bool copy_end(struct source *source, struct error *error)
{
    source->copying = false;
    if (!sql_done(session_result(source->reader, error)))
        return false;
    return ++source->table < source->move.catalog->count ||
           (SQL_RUN(source->reader, error, "COMMIT") && slot_start(&source->slot, source->move.tag, error));
}

/* The server sends one row in each message. */
static bool copy_read(struct source *source, struct buf *chunk, struct error *error)
{
    const struct relation *relation = &source->move.catalog->relations[source->table];
    if (!source->copying && !copy_begin(source, relation, error))
        return false;
    size_t empty = chunk->len;
    for (int64_t until_ms = clock_ms() + UPKEEP_MS; chunk->len < CHUNK_BYTES;) {
        char *data;
        int len = PQgetCopyData(source->reader->connection, &data, true);
        if (len < 0)
            return len == -1 ? copy_end(source, error) : session_fail(source->reader, NULL, error);
        if (!len) {
            if (clock_ms() >= until_ms)
                break;
            if (!session_wait(source->reader, until_ms, error))
                return false;
            continue;
        }
        struct wire row = {slice_of(data, len)};
        wire_take(&row, source->header_due ? COPY_HEADER_BYTES : 0);
        source->header_due = false;
        if (row.rest.len && !slice_equal(row.rest, slice_text(COPY_TRAILER))) {
            if (chunk->len == empty) {
                wire_put_number(chunk, RECORD_COPY);
                wire_put_number(chunk, source->table);
            }
            buf_add(chunk, row.rest.data, row.rest.len);
            source->copied++;
        }
        PQfreemem(data);
    }
    return true;
}

/* Commits `first` and the next marker together. */
static bool marker_send(struct source *source, const char *first, struct error *error)
{
    if (!SQL_RUNF(source->move.database, error,
                  "%s; SELECT pg_logical_emit_message(true, '%s', '%" PRIu64 "')", first, source->move.tag,
                  source->marker + 1))
        return false;
    source->marker++;
    source->marker_ms = clock_ms();
    return true;
}

/* Both servers are summing by now. Changes wait, since the target could not take them. */
static bool checksum_read(struct source *source, struct buf *chunk, struct error *error)
{
    if (PQisBusy(source->reader->connection) && !session_wait(source->reader, clock_ms() + READ_MS, error))
        return false;
    if (PQisBusy(source->reader->connection))
        return true;
    g_autoptr(PGresult) sum = session_result(source->reader, error);
    if (!sum)
        return false;
    wire_put_number(chunk, RECORD_COMPARE);
    wire_put_text(chunk, PQgetvalue(sum, 0, 0));
    source->checksum = CHECKSUM_NONE;
    return SQL_RUN(source->reader, error, "COMMIT");
}

static bool changes_read(struct source *source, struct buf *chunk, enum flow *flow, struct error *error)
{
    struct decoder *decoder = &source->decoder;
    if (!source->held && decoder->marker == source->marker && !marker_send(source, "", error))
        return false;
    for (int64_t until_ms = clock_ms() + READ_MS; decoder->marker != source->marker;) {
        struct slice message;
        if (chunk->len >= CHUNK_BYTES || clock_ms() >= until_ms)
            return true;
        if (!slot_next(&source->slot, until_ms, &message, error) ||
            (message.len && !decoder_feed(decoder, message, chunk, error)))
            return false;
        if (source->checksum == CHECKSUM_AHEAD && decoder->commit_lsn >= source->checksum_lsn) {
            wire_put_number(chunk, RECORD_SUM);
            source->checksum = CHECKSUM_REACHED;
            return true;
        }
    }
    if (source->held) {
        wire_put_number(chunk, RECORD_SEAL);
        source->sealed = true;
    } else if (clock_ms() - source->marker_ms <= FRESH_MS) {
        *flow = FLOW_LEVEL;
    }
    return true;
}

bool source_read(struct source *source, struct buf *chunk, struct source_progress *progress,
                 struct error *error)
{
    chunk->len = 0;
    wire_put_number(chunk, CHUNK_FORMAT);
    wire_put_number(chunk, source->serial + 1);
    size_t empty = chunk->len;
    if (!source->serial) {
        g_autofree char *digest = catalog_digest(source->move.catalog);
        wire_put_number(chunk, RECORD_SCHEMA);
        wire_put_text(chunk, digest);
    }
    enum flow flow = source->slot.streaming ? FLOW_FOLLOWING : FLOW_COPYING;
    bool ok = upkeep(source, error);
    if (ok && flow == FLOW_COPYING)
        ok = copy_read(source, chunk, error);
    else if (ok && source->checksum == CHECKSUM_REACHED)
        ok = checksum_read(source, chunk, error);
    else if (ok && !source->sealed)
        ok = changes_read(source, chunk, &flow, error);
    if (chunk->len == empty)
        chunk->len = 0;
    source->serial += chunk->len > 0;
    *progress = (struct source_progress){source->sealed ? FLOW_SEALED : flow,
                                         source->copied + source->decoder.changes};
    return ok && (!chunk->failed || error_no_memory(error));
}

/* Only a slot gives a snapshot that matches a point in the stream, so this makes a second one. */
bool source_verify(struct source *source, struct error *error)
{
    g_assert(source->slot.streaming && !source->held);
    if (source->checksum != CHECKSUM_NONE)
        return true;
    g_autofree char *name = g_strdup_printf("%s_%u", source->move.tag, ++source->checksums);
    g_autofree char *sql = phrase_checksum(source->move.catalog, source->move.tenants);
    struct slot point;
    bool ok = slot_open(&point, source->reader, name, source->patience_ms, error);
    source->checksum_lsn = point.start_lsn;
    slot_close(&point);
    if (!ok || !marker_send(source, source->move.unchanged, error) || !SQL_SEND(source->reader, error, sql))
        return false;
    source->checksum = CHECKSUM_AHEAD;
    return true;
}

bool source_hold(struct source *source, int timeout_ms, struct error *error)
{
    g_assert(source->slot.streaming);
    const struct move *move = &source->move;
    g_autofree char *sql = g_strdup_printf("SET LOCAL lock_timeout = %d; SELECT partdir.hold(%d); %s",
                                           MAX(timeout_ms, 1), move->number, move->unchanged);
    if (marker_send(source, sql, error)) {
        source->held = true;
        return true;
    }
    g_autofree char *condition =
        g_strdup_printf("locktype = 'advisory' AND classid = x'70646972'::int AND objid = %d AND database ="
                        " (SELECT oid FROM pg_database WHERE datname = current_database())",
                        move->number);
    session_blame(move->database, condition, error);
    return error_prefix(error, "cannot hold writes");
}

bool source_release(struct source *source, struct error *error)
{
    source->held = source->sealed = false;
    return SQL_RUNF(source->move.database, error,
                    "SELECT partdir.expect(%d, 'held', 'sending');"
                    " UPDATE partdir.moves SET state = 'sending' WHERE number = %d",
                    source->move.number, source->move.number);
}
