#include "tests/support/postgres.h"

#include <glob.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/files.h"
#include "tests/support/ports.h"

/* No shared memory segment that a killed server would leave behind, but for one of a few bytes. */
#define SETTINGS                                                                                             \
    "listen_addresses=127.0.0.1 unix_socket_directories= wal_level=logical shared_buffers=64MB "             \
    "dynamic_shared_memory_type=mmap max_connections=60"

static const char *pristine;

static const char *program_path(const char *name)
{
    glob_t found;
    if (glob(textf("/usr/lib/postgresql/*/bin/%s", name), 0, NULL, &found) != 0)
        return name;
    const char *newest = text_keep(found.gl_pathv[found.gl_pathc - 1]);
    globfree(&found);
    return newest;
}

/* The server refuses to run as root. */
static const struct passwd *stand_in(void)
{
    return geteuid() ? NULL : getpwnam("nobody");
}

static const char *folder_make(void)
{
    const char *folder = scratch_make();
    const struct passwd *user = stand_in();
    REQUIRE(!user || chown(folder, user->pw_uid, user->pw_gid) == 0);
    return folder;
}

static void command_start(struct process *process, const char *folder, const char *line)
{
    const struct passwd *user = stand_in();
    /* A change of user clears the signal that ends a child with its parent. */
    const char *as = user ? textf("setpriv --reuid %u --regid %u --clear-groups --pdeathsig KILL",
                                  user->pw_uid, user->pw_gid)
                          : "";
    g_auto(GStrv) argv = NULL;
    REQUIRE(g_shell_parse_argv(textf("%s env -C '%s' %s", as, folder, line), NULL, &argv, NULL));
    const char *log = textf("%s/postgres.log", folder);
    check_note_log(log);
    struct error error;
    if (!process_start(process, argv, NULL, log, &error))
        check_fail("%s", error.message);
}

static void command_run(const char *folder, const char *line)
{
    struct process process;
    command_start(&process, folder, line);
    WAIT_UNTIL(process_wait(&process, 20));
    REQUIRE(process.status == 0);
}

static void pristine_remove(void)
{
    scratch_remove(pristine);
}

static const char *maintenance_conninfo(const struct postgres *server)
{
    return textf("%s dbname=postgres", server->conninfo);
}

static void notice_ignore(void *unused G_GNUC_UNUSED, const char *message G_GNUC_UNUSED)
{
}

static PGconn *connection_open(const char *conninfo)
{
    PGconn *connection = PQconnectdb(conninfo);
    if (PQstatus(connection) != CONNECTION_OK)
        check_fail("%s", PQerrorMessage(connection));
    PQsetNoticeProcessor(connection, notice_ignore, NULL);
    return connection;
}

PGconn *postgres_connect(const struct postgres *server)
{
    return connection_open(server->conninfo);
}

static bool server_up(struct postgres *server)
{
    /* It exits at once while processes of its killed predecessor remain. */
    if (process_wait(&server->process, 0)) {
        g_auto(GStrv) settings = g_strsplit(server->settings, " ", 0);
        g_autofree char *flags = g_strjoinv(" -c ", settings);
        command_start(&server->process, server->folder,
                      textf("%s -D data -p %u -c %s", program_path("postgres"), server->port, flags));
    }
    return PQping(maintenance_conninfo(server)) == PQPING_OK;
}

void postgres_revive(struct postgres *server)
{
    WAIT_UNTIL(server_up(server));
}

struct postgres *postgres_start(const char *settings)
{
    if (!pristine) {
        pristine = folder_make();
        atexit(pristine_remove);
        command_run(pristine, textf("%s -D data -U postgres -A trust -E UTF8 --locale=C --no-sync",
                                    program_path("initdb")));
    }
    struct postgres *server = g_new0(struct postgres, 1);
    server->folder = folder_make();
    server->port = port_reserve();
    server->settings = settings ? textf(SETTINGS " %s", settings) : SETTINGS;
    server->conninfo = textf("host=127.0.0.1 port=%u user=postgres dbname=app", server->port);
    server->url = textf("postgresql://postgres@127.0.0.1:%u/app", server->port);
    command_run(server->folder, textf("cp -a '%s/data' data", pristine));
    postgres_revive(server);
    postgres_reset(server);
    return server;
}

void postgres_kill(struct postgres *server)
{
    g_clear_pointer(&server->connection, PQfinish);
    pid_t pid = server->process.pid;
    if (!pid)
        return;
    /* Each child has a process group of its own. Stopped, the parent neither forks nor reaps. */
    process_signal(&server->process, SIGSTOP);
    g_autofree char *children = NULL;
    if (g_file_get_contents(textf("/proc/%d/task/%d/children", pid, pid), &children, NULL, NULL)) {
        char *at = children;
        for (long child; (child = strtol(at, &at, 10)) > 0;)
            kill((pid_t)child, SIGKILL);
    }
    process_signal(&server->process, SIGKILL);
    process_reap(&server->process, PATIENCE_MS);
}

void postgres_free(struct postgres *server)
{
    if (!server)
        return;
    PQfinish(server->connection);
    process_signal(&server->process, SIGQUIT);
    process_reap(&server->process, PATIENCE_MS);
    scratch_remove(server->folder);
    g_free(server);
}

void postgres_reset(struct postgres *server)
{
    g_clear_pointer(&server->connection, PQfinish);
    postgres_revive(server);
    g_autoptr(PGconn) connection = connection_open(maintenance_conninfo(server));
    postgres_try(connection, "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots");
    WAIT_UNTIL(!*postgres_try(connection, "DROP DATABASE IF EXISTS app WITH (FORCE)"));
    REQUIRE(!*postgres_try(connection, "CREATE DATABASE app"));
}

const char *postgres_try(PGconn *connection, const char *format, ...)
{
    FORMATTED(sql, format);
    PGresult *result = PQexec(connection, sql);
    const char *state = text_keep(PQresultErrorField(result, PG_DIAG_SQLSTATE));
    PQclear(result);
    return PQstatus(connection) != CONNECTION_OK ? "08006" : state ? state : "";
}

const char *postgres_run(struct postgres *server, const char *format, ...)
{
    FORMATTED(sql, format);
    if (!server->connection)
        server->connection = postgres_connect(server);
    PGresult *result = PQexec(server->connection, sql);
    bool ok = PQresultStatus(result) == PGRES_TUPLES_OK || PQresultStatus(result) == PGRES_COMMAND_OK;
    const char *value = PQntuples(result) && PQnfields(result) ? text_keep(PQgetvalue(result, 0, 0)) : "";
    PQclear(result);
    if (!ok)
        check_fail("%s: %s", sql, PQerrorMessage(server->connection));
    return value;
}

int64_t postgres_number(struct postgres *server, const char *format, ...)
{
    FORMATTED(sql, format);
    return g_ascii_strtoll(postgres_run(server, "%s", sql), NULL, 10);
}

int64_t postgres_leftovers(struct postgres *server)
{
    bool installed = *postgres_run(server, "SELECT to_regclass('partdir.moves')");
    return postgres_number(server,
                           "SELECT (SELECT count(*) FROM pg_replication_slots) +"
                           " (SELECT count(*) FROM pg_publication) + %s",
                           installed ? "(SELECT count(*) FROM partdir.moves)" : "0");
}
