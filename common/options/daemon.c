#include "common/options/daemon.h"

#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "common/loop/loop.h"

void usage_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    fprintf(stderr, "%s: %s\n", g_get_prgname(), message);
    exit(EXIT_USAGE);
}

uint32_t flag_number(const char *name, const char *value, uint32_t min, uint32_t max)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(value, 10, min, max, &number, NULL))
        usage_fail("--%s must be a whole number from %u to %u, not %s", name, min, max,
                   quote(slice_text(value)).text);
    return (uint32_t)number;
}

void advertise_check(const char *value)
{
    struct address address;
    if (value && (!address_parse(value, &address) || address.port <= 0))
        usage_fail("--advertise: %s is not HOST:PORT", quote(slice_text(value)).text);
}

static void flags_add(GOptionContext *context, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag->name; flag++) {
        g_autofree char *help = *flag->value ? g_strdup_printf("%s (%s)", flag->help, *flag->value) : NULL;
        g_autofree char *upper = g_strdelimit(g_ascii_strup(flag->name, -1), "-", '_');
        g_autofree char *variable = g_strconcat("PARTDIR_", upper, NULL);
        const char *inherited = g_getenv(variable);
        if (inherited && *inherited)
            *flag->value = inherited;
        /* FILENAME takes the bytes as they are, whatever the locale. */
        GOptionEntry entries[] = {{flag->name, 0, 0, G_OPTION_ARG_FILENAME, flag->value,
                                   g_intern_string(help ? help : flag->help), flag->placeholder},
                                  {0}};
        g_option_context_add_main_entries(context, entries, NULL);
    }
}

/* Values last as long as the process. Holding them here says so to leak checkers. */
static void flags_keep(const struct flag *flags)
{
    static GSList *values;
    for (; flags->name; flags++)
        values = g_slist_prepend(values, (void *)*flags->value);
}

static void flags_parse(char **argv, const char *summary, const struct flag *shared, const struct flag *own)
{
    gboolean version = FALSE;
    GOptionEntry entries[] = {{"version", 0, 0, G_OPTION_ARG_NONE, &version, "Print the version"}, {0}};
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, summary);
    g_option_context_set_description(context, "Each flag can also be set as PARTDIR_<FLAG>.");
    flags_add(context, shared);
    flags_add(context, own);
    g_option_context_add_main_entries(context, entries, NULL);

    g_autoptr(GError) problem = NULL;
    g_auto(GStrv) rest = g_strdupv(argv);
    if (!g_option_context_parse_strv(context, &rest, &problem))
        usage_fail("%s; see --help", problem->message);
    flags_keep(shared);
    flags_keep(own);
    if (version) {
        printf("%s %s\n", g_get_prgname(), PARTDIR_VERSION);
        exit(EXIT_SUCCESS);
    }
    if (rest[1])
        usage_fail("unexpected argument %s; see --help", quote(slice_text(rest[1])).text);
}

static char *file_read(const char *flag, const char *path)
{
    char *text;
    size_t len;
    g_autoptr(GError) problem = NULL;
    if (!g_file_get_contents(path, &text, &len, &problem))
        usage_fail("--%s: %s", flag, problem->message);
    if (!g_utf8_validate_len(text, len, NULL))
        usage_fail("--%s: %s is not UTF-8 text", flag, path);
    if (g_str_has_prefix(text, "\xef\xbb\xbf"))
        memmove(text, text + 3, len - 2);
    return text;
}

static void zookeeper_check(struct zk_options *zk, const char *auth_file)
{
    if (!zk->hosts || !*zk->hosts)
        usage_fail("--zookeeper HOST:PORT[,HOST:PORT] is required");
    if (!g_regex_match_simple("^(/(?!\\.\\.?(/|$))[A-Za-z0-9_.-]+)+$", zk->root, G_REGEX_DOLLAR_ENDONLY, 0) ||
        strlen(zk->root) >= ZK_PATH_MAX || strcmp(zk->root, "/zookeeper") == 0)
        usage_fail("--root %s is not a path such as /partdir", quote(slice_text(zk->root)).text);
    if (auth_file) {
        zk->credentials = g_strstrip(file_read("zookeeper-auth-file", auth_file));
        if (!g_regex_match_simple("^[^:\\s]+:[^\\r\\n]+$", zk->credentials, 0, 0))
            usage_fail("--zookeeper-auth-file must hold one line, USER:PASSWORD");
    }
    g_auto(GStrv) hosts = g_strsplit(zk->hosts, ",", -1);
    for (char **host = hosts; *host; host++) {
        struct address address;
        if (!address_parse(g_strstrip(*host), &address) || address.port <= 0)
            usage_fail("--zookeeper: %s is not HOST:PORT%s", quote(slice_text(*host)).text,
                       strchr(*host, '/') ? "; give a path with --root" : "");
        if (!host_is_loopback(address.host) && !zk->credentials)
            usage_fail("ZooKeeper at %s is not on loopback, so anyone who reaches it could change the map; "
                       "give digest credentials with --zookeeper-auth-file",
                       *host);
    }
    g_autofree char *tidy = g_strjoinv(",", hosts);
    zk->hosts = g_intern_string(tidy);
}

static void listener_check(struct daemon_options *out, const char *listen, const char *token_file)
{
    struct error error;
    struct address address;
    if (token_file) {
        g_autofree char *text = file_read("token-file", token_file);
        if (!(out->tokens = tokens_parse(text, &error)))
            usage_fail("--token-file: %s", error.message);
    }
    if (!address_parse(listen, &address) || address.port < 0)
        usage_fail("--listen: %s is not HOST:PORT", quote(slice_text(listen)).text);
    if (!address_resolve(&address, &out->listen, &error))
        usage_fail("--listen: %s", error.message);
    if (!out->tokens && !host_is_loopback(address_of_socket((struct sockaddr *)&out->listen).host))
        usage_fail("%s is not on loopback, so listening there needs --token-file", listen);
}

void daemon_configure(char **argv, const char *summary, const char *listen, const struct flag *own,
                      struct daemon_options *out)
{
    static const char *token_file, *auth_file, *timeout = "6000", *address;
    address = listen;
    *out = (struct daemon_options){.zk.root = "/partdir"};
    const struct flag shared[] = {
        {"zookeeper", "HOSTS", "ZooKeeper servers, as HOST:PORT[,HOST:PORT]", &out->zk.hosts},
        {"root", "PATH", "Where the cluster lives in ZooKeeper", &out->zk.root},
        {"listen", "HOST:PORT", "Where to serve HTTP", &address},
        {"token-file", "FILE", "Lines of ROLE TOKEN [NAME]; required off loopback", &token_file},
        {"zookeeper-auth-file", "FILE", "USER:PASSWORD; required for a ZooKeeper off loopback", &auth_file},
        {"session-timeout-ms", "N", "How soon a crash is noticed", &timeout},
        {0},
    };
    flags_parse(argv, summary, shared, own);
    out->zk.timeout_ms = (int)flag_number("session-timeout-ms", timeout, 100, 600000);
    zookeeper_check(&out->zk, auth_file);
    listener_check(out, address, token_file);

    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signal(SIGPIPE, SIG_IGN);
    loop_catch_signals();
    json_object_seed(0);
}
