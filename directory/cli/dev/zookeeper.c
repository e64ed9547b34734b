#include "directory/cli/dev/zookeeper.h"

#include <errno.h>
#include <glib.h>
#include <netinet/in.h>
#include <unistd.h>

#define DEBIAN_SERVER_JAR "/usr/share/java/zookeeper.jar"
/* The server's jar finds its other dependencies, but no logger. */
#define DEBIAN_LOGGER_JAR "/usr/share/java/slf4j-simple.jar"
#define INSTALL_HINT "install the Debian packages default-jre-headless, libzookeeper-java and libslf4j-java"

/* Java reads the file as Latin-1 with backslash escapes, so the folder's name is kept out of it:
 * the server runs in the folder instead. */
static char *settings_text(const struct zookeeper_config *config)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text,
                    "dataDir=./data\nclientPortAddress=127.0.0.1\nclientPort=%u\ntickTime=%u\nforceSync=%s\n"
                    "admin.enableServer=false\n4lw.commands.whitelist=srvr,mntr\nmaxClientCnxns=0\n"
                    "autopurge.purgeInterval=1\n",
                    config->members[config->index].client, config->tick_ms ? config->tick_ms : 2000,
                    config->no_sync ? "no" : "yes");
    if (config->member_count > 1) {
        g_string_append(text, "initLimit=50\nsyncLimit=10\n");
        for (size_t i = 0; i < config->member_count; i++)
            g_string_append_printf(text, "server.%zu=127.0.0.1:%u:%u\n", i + 1, config->members[i].quorum,
                                   config->members[i].election);
    }
    return g_string_free(text, false);
}

static bool file_write(const char *folder, const char *name, const char *text, struct error *error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(GError) problem = NULL;
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0666, &problem) ||
           error_set(error, ERR_INTERNAL, "%s", problem->message);
}

static bool folder_write(const struct zookeeper_config *config, struct error *error)
{
    g_autofree char *data = g_build_filename(config->folder, "data", NULL);
    if (g_mkdir_with_parents(data, 0700) != 0)
        return error_set(error, ERR_INTERNAL, "cannot make %s: %s", data, strerror(errno));
    g_autofree char *settings = settings_text(config);
    g_autofree char *id = g_strdup_printf("%zu\n", config->index + 1);
    return file_write(config->folder, "zoo.cfg", settings, error) && file_write(data, "myid", id, error);
}

static bool installed(const char *java, const char *classpath, struct error *error)
{
    if (!java)
        return error_set(error, ERR_INTERNAL, "ZooKeeper needs java, which is not on PATH: " INSTALL_HINT);
    if (!classpath && (access(DEBIAN_SERVER_JAR, R_OK) != 0 || access(DEBIAN_LOGGER_JAR, R_OK) != 0))
        return error_set(error, ERR_INTERNAL,
                         "ZooKeeper's jars are missing: " INSTALL_HINT
                         ", or set PARTDIR_ZOOKEEPER_CLASSPATH");
    return true;
}

char **zookeeper_prepare(const struct zookeeper_config *config, struct error *error)
{
    g_autofree char *java = g_find_program_in_path("java");
    const char *classpath = g_getenv("PARTDIR_ZOOKEEPER_CLASSPATH");
    if (!installed(java, classpath, error) || !folder_write(config, error))
        return NULL;
    const char *argv[] = {"env",
                          "-C",
                          config->folder,
                          "LC_ALL=C.UTF-8", /* or Java cannot open a folder with an accent in its name */
                          java,
                          "-XX:+UseSerialGC",
                          "-XX:-UsePerfData", /* would leave a file in /tmp after a kill */
                          "-Dzookeeper.jmx.log4j.disable=true",
                          "-Dorg.slf4j.simpleLogger.showDateTime=true",
                          "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSS",
                          "-cp",
                          classpath ? classpath : DEBIAN_SERVER_JAR ":" DEBIAN_LOGGER_JAR,
                          "org.apache.zookeeper.server.quorum.QuorumPeerMain",
                          "./zoo.cfg",
                          NULL};
    return g_strdupv((char **)argv);
}

bool zookeeper_ask(uint16_t port, const char *word, struct buf *reply)
{
    int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (server < 0)
        return false;
    /* A server that is still starting can accept a connection and never answer it. */
    struct timeval patience = {.tv_usec = 500000};
    setsockopt(server, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    ssize_t got = -1;
    if (connect(server, (struct sockaddr *)&address, sizeof address) == 0 &&
        send(server, word, strlen(word), MSG_NOSIGNAL) > 0) {
        char piece[4096];
        while ((got = recv(server, piece, sizeof piece, 0)) > 0)
            buf_add(reply, piece, (size_t)got);
    }
    close(server);
    return got == 0;
}

bool zookeeper_ready(uint16_t port)
{
    AUTO_BUF reply = {0};
    return zookeeper_ask(port, "srvr", &reply) && strstr(buf_text(&reply), "Mode: ");
}
