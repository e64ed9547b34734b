#include "tests/bench/harness/load.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "tests/bench/harness/machine.h"

#define REPLY_MAX (32 * 1024)
#define REPLY_PATIENCE_MS (4 * PATIENCE_MS)
#define AWAIT_POLL_US 1000

struct connection {
    int socket;
    const struct exchange *exchange;
    size_t len;
    char reply[REPLY_MAX + 1];
};

struct load {
    int epoll;
    unsigned count;
    struct connection connections[];
};

enum outcome { REPLY_PARTIAL, REPLY_RIGHT, REPLY_WRONG };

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

static bool resp_complete(const char *reply, size_t len)
{
    const char *end = strstr(reply, "\r\n");
    long bulk = reply[0] == '$' ? strtol(reply + 1, NULL, 10) : -1;
    return end && (bulk < 0 || reply + len - end >= bulk + 4);
}

static bool request_send(struct connection *connection, const struct exchange *exchange)
{
    connection->exchange = exchange;
    connection->len = 0;
    const GString *request = exchange->request;
    return send(connection->socket, request->str, request->len, 0) == (ssize_t)request->len;
}

static enum outcome reply_receive(struct connection *connection)
{
    char *reply = connection->reply;
    ssize_t got = recv(connection->socket, reply + connection->len, REPLY_MAX - connection->len, 0);
    size_t len = connection->len += MAX(got, 0);
    reply[len] = '\0';
    if (got <= 0)
        return REPLY_WRONG;
    bool http = reply[0] == 'H';
    if (!(http ? http_complete(reply, len) : resp_complete(reply, len)))
        return REPLY_PARTIAL;
    bool success = http ? g_str_has_prefix(reply, "HTTP/1.1 200 ") : reply[0] != '-';
    return success && strstr(reply, connection->exchange->expected) ? REPLY_RIGHT : REPLY_WRONG;
}

static G_NORETURN void exchange_fail(const struct connection *connection)
{
    check_fail("sent %.300s\n  expected %.300s\n  got %.*s", connection->exchange->request->str,
               connection->exchange->expected, (int)connection->len, connection->reply);
}

struct load *load_open(uint16_t port, unsigned connections)
{
    struct load *load = g_malloc0(sizeof *load + connections * sizeof *load->connections);
    load->epoll = epoll_create1(EPOLL_CLOEXEC);
    load->count = connections;
    for (unsigned i = 0; i < connections; i++) {
        struct connection *connection = &load->connections[i];
        connection->socket = loopback_connect(port);
        struct epoll_event event = {EPOLLIN, {connection}};
        REQUIRE(epoll_ctl(load->epoll, EPOLL_CTL_ADD, connection->socket, &event) == 0);
    }
    return load;
}

void load_close(struct load *load)
{
    for (unsigned i = 0; i < load->count; i++)
        close(load->connections[i].socket);
    close(load->epoll);
    g_free(load);
}

static void script_send(struct connection *connection, const GArray *script, size_t turn)
{
    if (!request_send(connection, &g_array_index(script, struct exchange, turn % script->len)))
        exchange_fail(connection);
}

double load_run(struct load *load, const GArray *script, double seconds)
{
    double start = seconds_now();
    size_t limit = seconds > 0 ? SIZE_MAX : script->len;
    size_t sent = 0;
    for (; sent < MIN(load->count, limit); sent++)
        script_send(&load->connections[sent], script, sent);

    for (size_t answered = 0; answered < sent;) {
        struct epoll_event events[LOAD_CLIENTS];
        int ready = epoll_wait(load->epoll, events, LOAD_CLIENTS, REPLY_PATIENCE_MS);
        REQUIRE(ready != 0);
        if (seconds > 0 && seconds_now() - start >= seconds)
            limit = sent;
        for (int i = 0; i < ready; i++) {
            struct connection *connection = events[i].data.ptr;
            enum outcome outcome = reply_receive(connection);
            if (outcome == REPLY_WRONG)
                exchange_fail(connection);
            if (outcome == REPLY_PARTIAL)
                continue;
            answered++;
            if (sent < limit)
                script_send(connection, script, sent++);
        }
    }
    return (double)sent / (seconds_now() - start);
}

double load_once(uint16_t port, unsigned connections, const GArray *script)
{
    struct load *load = load_open(port, MIN(connections, script->len));
    double rate = load_run(load, script, 0);
    load_close(load);
    return script->len / rate;
}

static bool exchange_try(struct connection *connection, uint16_t port, const struct exchange *exchange)
{
    connection->socket = loopback_connect(port);
    if (connection->socket < 0)
        return false;
    struct timeval patience = {.tv_sec = PATIENCE_MS / 1000};
    setsockopt(connection->socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    enum outcome outcome = request_send(connection, exchange) ? REPLY_PARTIAL : REPLY_WRONG;
    while (outcome == REPLY_PARTIAL)
        outcome = reply_receive(connection);
    close(connection->socket);
    return outcome == REPLY_RIGHT;
}

void load_await(uint16_t port, const GArray *script, struct process *server)
{
    struct connection connection = {.exchange = &g_array_index(script, struct exchange, 0)};
    int64_t deadline_ms = clock_ms() + REPLY_PATIENCE_MS;
    while (!exchange_try(&connection, port, connection.exchange)) {
        if (process_wait(server, 0) || clock_ms() >= deadline_ms)
            exchange_fail(&connection);
        g_usleep(AWAIT_POLL_US);
    }
}
