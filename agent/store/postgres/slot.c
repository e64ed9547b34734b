#include "agent/store/postgres/slot.h"

#include "agent/store/postgres/decoder.h"
#include "router/base/clock.h"

bool slot_open(struct slot *slot, struct database *reader, const char *name, int patience_ms,
               struct error *error)
{
    *slot = (struct slot){.session = session_sibling(reader, true)};
    /* The timeouts bound the WAL that is kept for an agent that hangs. */
    if (!session_ready(reader, error) || !session_ready(slot->session, error) ||
        !SQL_RUNF(slot->session, error,
                  "SET lock_timeout = %d; SET wal_sender_timeout = '2min'; SET idle_session_timeout = '2min';"
                  " SET idle_in_transaction_session_timeout = '2min'",
                  patience_ms))
        return false;
    g_autoptr(PGresult) made =
        sql_rowsf(slot->session, error,
                  "CREATE_REPLICATION_SLOT %s TEMPORARY LOGICAL pgoutput (SNAPSHOT 'export')", name);
    if (!made) {
        session_blame(reader, "locktype = 'transactionid'", error);
        return error_prefix(error, "cannot make a replication slot");
    }
    char *low;
    slot->start_lsn = g_ascii_strtoull(PQgetvalue(made, 0, 1), &low, 16) << 32;
    slot->start_lsn |= *low ? g_ascii_strtoull(low + 1, NULL, 16) : 0;
    return SQL_RUNF(reader, error,
                    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT '%s'",
                    PQgetvalue(made, 0, 2));
}

void slot_close(struct slot *slot)
{
    database_free(slot->session);
    PQfreemem(slot->message);
    *slot = (struct slot){0};
}

bool slot_start(struct slot *slot, const char *name, struct error *error)
{
    slot->streaming = SQL_RUNF(slot->session, error,
                               "START_REPLICATION SLOT %s LOGICAL 0/0"
                               " (proto_version '1', publication_names '%s', messages 'true')",
                               name, name);
    return slot->streaming;
}

bool slot_confirm(struct slot *slot, struct error *error)
{
    if (!slot->streaming)
        return SQL_RUN(slot->session, error, "SELECT");
    /* Written, flushed and applied; then a clock and a request for a reply, both zero. The slot is never
     * read twice, so what was seen need not be safe anywhere. */
    char status[1 + 4 * 8 + 1] = {'r'};
    uint64_t lsn = htobe64(slot->seen_lsn);
    for (size_t i = 0; i < 3; i++)
        memcpy(status + 1 + i * sizeof lsn, &lsn, sizeof lsn);
    PGconn *connection = slot->session->connection;
    return (PQputCopyData(connection, status, sizeof status) > 0 && PQflush(connection) >= 0) ||
           session_fail(slot->session, NULL, error);
}

bool slot_next(struct slot *slot, int64_t until_ms, struct slice *message, struct error *error)
{
    *message = slice_of("", 0);
    for (;;) {
        g_clear_pointer(&slot->message, PQfreemem);
        int len = PQgetCopyData(slot->session->connection, &slot->message, true);
        if (len == -1 && !sql_done(session_result(slot->session, error)))
            return false;
        if (len < 0)
            return session_fail(slot->session, NULL, error);
        if (!len) {
            if (clock_ms() >= until_ms)
                return true;
            if (!session_wait(slot->session, until_ms, error))
                return false;
            continue;
        }
        struct wire in = {slice_of(slot->message, len)};
        bool data = network_number(&in, 1) == 'w';
        uint64_t lsn = network_number(&in, 8);
        slot->seen_lsn = MAX(slot->seen_lsn, lsn);
        if (data) {
            wire_take(&in, 2 * 8);
            *message = in.rest;
            return true;
        }
        /* A server that shuts down waits for this answer to its keepalive. */
        if (!slot_confirm(slot, error))
            return false;
    }
}
