#include "tests/bench/harness/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define REPLY_ROOM (32 * 1024)

int loopback_connect(uint16_t port)
{
    int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(client >= 0);
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct sockaddr_in server = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    if (connect(client, (struct sockaddr *)&server, sizeof server) == 0)
        return client;
    close(client);
    return -1;
}

static bool http_complete(const char *reply, size_t len)
{
    static const char field[] = "\r\nContent-Length:";
    const char *blank = strstr(reply, "\r\n\r\n");
    if (!blank)
        return false;
    const char *length = strstr(reply, field);
    if (length)
        return (size_t)(reply + len - blank) >= 4 + strtoul(length + strlen(field), NULL, 10);
    return strstr(blank, "\r\n0\r\n") && g_str_has_suffix(blank, "\r\n\r\n");
}

static bool resp_complete(const char *reply, size_t len, unsigned replies)
{
    for (size_t done = 0; replies--;) {
        const char *end = strstr(reply + done, "\r\n");
        if (!end)
            return false;
        long bulk = reply[done] == '$' ? strtol(reply + done + 1, NULL, 10) : -1;
        done = end + 2 - reply + (bulk < 0 ? 0 : bulk + 2);
        if (done > len)
            return false;
    }
    return true;
}

void connection_open(struct connection *connection, uint16_t port, int epoll)
{
    connection->socket = loopback_connect(port);
    struct epoll_event event = {EPOLLIN, {connection}};
    REQUIRE(epoll_ctl(epoll, EPOLL_CTL_ADD, connection->socket, &event) == 0);
}

void connection_close(struct connection *connection)
{
    close(connection->socket);
    g_free(connection->reply);
}

bool connection_send(struct connection *connection, const struct exchange *exchange)
{
    connection->exchange = exchange;
    connection->len = 0;
    const GString *request = exchange->request;
    return send(connection->socket, request->str, request->len, 0) == (ssize_t)request->len;
}

enum outcome connection_receive(struct connection *connection)
{
    if (connection->len == connection->room) {
        connection->room = MAX(REPLY_ROOM, 2 * connection->room);
        connection->reply = g_realloc(connection->reply, connection->room + 1);
    }
    char *reply = connection->reply;
    ssize_t got = recv(connection->socket, reply + connection->len, connection->room - connection->len, 0);
    size_t len = connection->len += MAX(got, 0);
    reply[len] = '\0';
    if (got <= 0)
        return REPLY_WRONG;
    const struct exchange *exchange = connection->exchange;
    bool http = reply[0] == 'H';
    if (!(http ? http_complete(reply, len) : resp_complete(reply, len, exchange->replies)))
        return REPLY_PARTIAL;
    if (http ? !g_str_has_prefix(reply, "HTTP/1.1 200 ") : reply[0] == '-')
        return g_str_has_prefix(reply, http ? "HTTP/1.1 421 " : "-MOVED ") ? REPLY_MOVED : REPLY_WRONG;
    /* Searching for a large value would take longer than serving it. */
    bool found = g_str_has_suffix(reply, exchange->expected) || strstr(reply, exchange->expected);
    return found ? REPLY_RIGHT : REPLY_WRONG;
}

void connection_fail(const struct connection *connection)
{
    check_fail("sent %.300s\n  expected %.300s\n  got %.1000s", connection->exchange->request->str,
               connection->exchange->expected, connection->len ? connection->reply : "nothing");
}
