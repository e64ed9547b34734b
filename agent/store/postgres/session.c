#include "agent/store/postgres/session.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "router/base/clock.h"

#define CONNECT_MS 5000
#define PING_MS 3000

/* Values must print alike on all servers, and no default of the user's may weaken a commit or end a copy.
 * The check interval makes a server give up a statement once we hang up. Older servers lack some of these,
 * and must get far enough to be told that they are too old. */
static const char settings[] =
    "SELECT set_config(key, value, false) FROM json_each_text('{"
    "\"DateStyle\":\"ISO, YMD\", \"IntervalStyle\":\"postgres\", \"TimeZone\":\"UTC\", \"lc_monetary\":\"C\","
    "\"extra_float_digits\":3, \"bytea_output\":\"hex\", \"standard_conforming_strings\":\"on\","
    "\"array_nulls\":\"on\", \"xmloption\":\"content\", \"quote_all_identifiers\":\"off\","
    "\"default_transaction_isolation\":\"read committed\", \"synchronous_commit\":\"on\","
    "\"row_security\":\"off\", \"jit\":\"off\", \"work_mem\":\"32MB\", \"cursor_tuple_fraction\":1,"
    "\"statement_timeout\":0, \"lock_timeout\":\"5s\", \"idle_session_timeout\":0, \"transaction_timeout\":0,"
    "\"idle_in_transaction_session_timeout\":0, \"client_connection_check_interval\":200}')"
    " WHERE current_setting(key, true) IS NOT NULL";

/* libpq's own complaints quote the string, and a password with a bare @ would end up in a host name. */
static bool conninfo_valid(const char *conninfo)
{
    PQconninfoOption *options = PQconninfoParse(conninfo, NULL);
    bool valid = options;
    for (const PQconninfoOption *option = options; valid && option->keyword; option++) {
        if (option->val && g_str_equal(option->keyword, "host"))
            valid = !*option->val || !strchr(option->val + 1, '@');
        if (option->val && g_str_equal(option->keyword, "port"))
            valid = !option->val[strspn(option->val, "0123456789, ")];
    }
    PQconninfoFree(options);
    return valid;
}

struct database *database_new(const char *conninfo, struct error *error)
{
    if (!conninfo_valid(conninfo)) {
        error_format(error, ERR_BAD_REQUEST,
                     "the connection string is malformed: write \"host=... dbname=...\", or a postgresql:// "
                     "URL with special characters percent-encoded");
        return NULL;
    }
    struct database *database = g_new0(struct database, 1);
    database->conninfo = g_strdup(conninfo);
    database->cancelled = eventfd(0, EFD_CLOEXEC);
    return database;
}

struct database *session_sibling(const struct database *database, bool replication)
{
    struct database *sibling = g_new0(struct database, 1);
    sibling->conninfo = g_strdup(database->conninfo);
    sibling->replication = replication;
    sibling->cancelled = fcntl(database->cancelled, F_DUPFD_CLOEXEC, 0);
    return sibling;
}

void session_drop(struct database *database)
{
    g_clear_pointer(&database->connection, PQfinish);
}

void database_free(struct database *database)
{
    if (!database)
        return;
    session_drop(database);
    close(database->cancelled);
    g_free(database->conninfo);
    g_free(database);
}

void database_cancel(struct database *database)
{
    eventfd_write(database->cancelled, 1);
}

static enum error_code state_code(const char *state)
{
    static const struct {
        const char *prefix;
        enum error_code code;
    } codes[] = {
        {"08", ERR_UNAVAILABLE},  {"57", ERR_UNAVAILABLE},   {"25006", ERR_UNAVAILABLE},
        {"53100", ERR_DISK_FULL}, {"53", ERR_OVERLOADED},    {"55P03", ERR_OVERLOADED},
        {"40", ERR_OVERLOADED},   {"PD003", ERR_OVERLOADED}, {"42501", ERR_FORBIDDEN},
        {"PD002", ERR_CONFLICT},  {"23", ERR_CONFLICT},      {"42703", ERR_CONFLICT},
        {"42P01", ERR_CONFLICT},  {"22", ERR_CONFLICT},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(codes); i++)
        if (g_str_has_prefix(state, codes[i].prefix))
            return codes[i].code;
    return ERR_INTERNAL;
}

bool session_fail(struct database *database, const PGresult *result, struct error *error)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (state) {
        const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
        bool fatal = g_strcmp0(severity, "ERROR") != 0;
        /* Not the detail, which may hold a row. */
        return error_set(error, fatal ? ERR_UNAVAILABLE : state_code(state), "PostgreSQL: %s",
                         PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    }
    const char *message = database->connection ? PQerrorMessage(database->connection) : "";
    message = *message ? message : "the connection was lost";
    error_format(error, ERR_UNAVAILABLE, "PostgreSQL: %.*s", (int)strcspn(message, "\n"), message);
    session_drop(database);
    return false;
}

static bool socket_wait(struct database *database, short events, int64_t until_ms, struct error *error)
{
    int64_t deadline_ms = database->deadline_ms;
    if (deadline_ms && (!until_ms || deadline_ms < until_ms))
        until_ms = deadline_ms;
    struct pollfd watched[] = {{PQsocket(database->connection), events}, {database->cancelled, POLLIN}};
    int ready = poll(watched, 2, until_ms ? (int)MAX(until_ms - clock_ms(), 0) : -1);
    if (!watched[1].revents && (ready > 0 || !deadline_ms || clock_ms() < deadline_ms))
        return true;
    session_drop(database);
    return error_set(error, ERR_UNAVAILABLE, "%s",
                     watched[1].revents ? "cancelled" : "PostgreSQL did not answer in time");
}

bool session_wait(struct database *database, int64_t until_ms, struct error *error)
{
    int unsent = PQstatus(database->connection) == CONNECTION_OK ? PQflush(database->connection) : -1;
    if (unsent < 0)
        return session_fail(database, NULL, error);
    return socket_wait(database, unsent ? POLLIN | POLLOUT : POLLIN, until_ms, error) &&
           (PQconsumeInput(database->connection) || session_fail(database, NULL, error));
}

static void notice_ignore(void *unused G_GNUC_UNUSED, const char *message G_GNUC_UNUSED)
{
}

static bool session_connect(struct database *database, struct error *error)
{
    /* The user's string overrides what comes before it, and not what comes after. */
    const char *names[] = {"fallback_application_name",
                           "keepalives_idle",
                           "keepalives_interval",
                           "keepalives_count",
                           "dbname",
                           "client_encoding",
                           "replication",
                           NULL};
    const char *values[] = {
        "partdir", "10", "5", "3", database->conninfo, "UTF8", database->replication ? "database" : "false",
        NULL};
    database->connection = PQconnectStartParams(names, values, true);
    PQsetNoticeProcessor(database->connection, notice_ignore, NULL);
    for (PostgresPollingStatusType step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK;
         step = PQconnectPoll(database->connection)) {
        if (step == PGRES_POLLING_FAILED || PQstatus(database->connection) == CONNECTION_BAD)
            return session_fail(database, NULL, error);
        if (!socket_wait(database, step == PGRES_POLLING_READING ? POLLIN : POLLOUT, 0, error))
            return false;
    }
    PQsetnonblocking(database->connection, true);
    return SQL_RUN(database, error, settings);
}

bool session_ready(struct database *database, struct error *error)
{
    if (database->cancelled < 0)
        return error_set(error, ERR_UNAVAILABLE, "out of file descriptors");
    /* An idle connection has something to read only if the server has hung up. */
    struct pollfd idle = {PQsocket(database->connection), POLLIN};
    if (PQtransactionStatus(database->connection) == PQTRANS_IDLE && !poll(&idle, 1, 0))
        return socket_wait(database, POLLOUT, 0, error);
    session_drop(database);
    int64_t outer_ms = database->deadline_ms;
    database->deadline_ms = outer_ms ? outer_ms : clock_ms() + CONNECT_MS;
    bool ok = session_connect(database, error);
    database->deadline_ms = outer_ms;
    if (!ok)
        session_drop(database);
    return ok;
}

bool session_next(struct database *database, PGresult **result, struct error *error)
{
    while (!database->connection || PQisBusy(database->connection))
        if (!session_wait(database, 0, error))
            return false;
    *result = PQgetResult(database->connection);
    return true;
}

PGresult *session_result(struct database *database, struct error *error)
{
    g_autoptr(PGresult) last = NULL;
    for (PGresult *result;;) {
        if (!session_next(database, &result, error)) {
            /* A server says why before it hangs up. */
            if (PQresultErrorField(last, PG_DIAG_SQLSTATE))
                session_fail(database, last, error);
            return NULL;
        }
        if (!result)
            break;
        PQclear(last);
        last = result;
        ExecStatusType status = PQresultStatus(result);
        if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH)
            break;
    }
    if (PQresultStatus(last) != PGRES_FATAL_ERROR)
        return g_steal_pointer(&last);
    sql_end(database, session_fail(database, last, error), error);
    return NULL;
}

bool sql_send(struct database *database, const char *const *words, size_t count, struct error *error)
{
    PGconn *connection = database->connection;
    int sent = count == 1
                   ? PQsendQuery(connection, words[0])
                   : PQsendQueryParams(connection, words[0], (int)count - 1, NULL, words + 1, NULL, NULL, 0);
    return sent || session_fail(database, NULL, error);
}

PGresult *sql_rows(struct database *database, const char *const *words, size_t count, struct error *error)
{
    return sql_send(database, words, count, error) ? session_result(database, error) : NULL;
}

PGresult *sql_rowsf(struct database *database, struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sql = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return SQL_ROWS(database, error, sql);
}

bool sql_done(PGresult *result)
{
    bool ok = result;
    PQclear(result);
    return ok;
}

bool sql_end(struct database *database, bool ok, struct error *error)
{
    if (ok)
        return SQL_RUN(database, error, "COMMIT");
    PGTransactionStatusType status = PQtransactionStatus(database->connection);
    struct error ignored;
    if (status == PQTRANS_INTRANS || status == PQTRANS_INERROR)
        SQL_RUN(database, &ignored, "ROLLBACK");
    return false;
}

struct decimal decimal(uint64_t number)
{
    struct decimal out;
    snprintf(out.text, sizeof out.text, "%" PRIu64, number);
    return out;
}

void session_blame(struct database *database, const char *condition, struct error *error)
{
    if (error->code != ERR_OVERLOADED || !strstr(error->message, "timeout"))
        return;
    struct error ignored;
    /* Not its statement, which may hold a password. */
    g_autoptr(PGresult) rows = sql_rowsf(
        database, &ignored,
        "SELECT CASE WHEN pid IS NULL THEN 'a prepared transaction' ELSE"
        " format('process %%s (user %%s, application %%L, %%s, in a transaction for %%s s)', pid, usename,"
        " application_name, state, round(extract(epoch FROM clock_timestamp() - xact_start), 1)) END"
        " FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)"
        " WHERE granted AND pid IS DISTINCT FROM pg_backend_pid() AND %s ORDER BY xact_start LIMIT 1",
        condition);
    if (PQntuples(rows))
        error_format(error, ERR_OVERLOADED, "blocked by %s", PQgetvalue(rows, 0, 0));
}

bool database_ping(struct database *database, struct error *error)
{
    database->deadline_ms = clock_ms() + PING_MS;
    g_autoptr(PGresult) rows =
        session_ready(database, error) ? SQL_ROWS(database, error, "SELECT pg_is_in_recovery()") : NULL;
    database->deadline_ms = 0;
    return rows && (!sql_true(rows, 0, 0) || error_set(error, ERR_UNAVAILABLE, "PostgreSQL is a standby"));
}
