#include "tests/bench/harness/load.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/bench/harness/machine.h"

#define AWAIT_POLL_US 1000

struct load {
    int epoll;
    size_t servers; /* connection N goes to server N % servers */
    unsigned count;
    struct connection connections[];
};

struct load *load_open_all(const uint16_t *ports, size_t servers, unsigned connections)
{
    struct load *load = g_malloc0(sizeof *load + servers * connections * sizeof *load->connections);
    load->epoll = epoll_create1(EPOLL_CLOEXEC);
    load->servers = servers;
    load->count = servers * connections;
    for (unsigned i = 0; i < load->count; i++)
        connection_open(&load->connections[i], ports[i % servers], load->epoll);
    return load;
}

struct load *load_open(uint16_t port, unsigned connections)
{
    return load_open_all(&port, 1, connections);
}

void load_close(struct load *load)
{
    for (unsigned i = 0; i < load->count; i++)
        connection_close(&load->connections[i]);
    close(load->epoll);
    g_free(load);
}

static void script_send(struct load *load, struct connection *connection, const GArray *const *scripts,
                        size_t turn)
{
    if (!connection_send(connection,
                         script_take(scripts[(connection - load->connections) % load->servers], turn)))
        connection_fail(connection);
}

double load_run_all(struct load *load, const GArray *const *scripts, double seconds)
{
    double start = seconds_now();
    size_t limit = seconds > 0 ? SIZE_MAX : scripts[0]->len;
    /* Or turns too short to go round would all use the same few keys. */
    size_t first = seconds > 0 ? g_random_int() : 0;
    size_t sent = 0;
    for (; sent < MIN(load->count, limit); sent++)
        script_send(load, &load->connections[sent], scripts, first + sent);

    for (size_t answered = 0; answered < sent;) {
        struct epoll_event events[LOAD_CLIENTS];
        int ready = epoll_wait(load->epoll, events, LOAD_CLIENTS, REPLY_PATIENCE_MS);
        REQUIRE(ready != 0);
        if (seconds > 0 && seconds_now() - start >= seconds)
            limit = sent;
        for (int i = 0; i < ready; i++) {
            struct connection *connection = events[i].data.ptr;
            enum outcome outcome = connection_receive(connection);
            if (outcome == REPLY_PARTIAL)
                continue;
            if (outcome != REPLY_RIGHT)
                connection_fail(connection);
            answered++;
            if (sent < limit)
                script_send(load, connection, scripts, first + sent++);
        }
    }
    return (double)sent / (seconds_now() - start);
}

double load_run(struct load *load, const GArray *script, double seconds)
{
    REQUIRE(load->servers == 1);
    return load_run_all(load, &script, seconds);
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
    if (connection->socket < 0)
        connection->socket = loopback_connect(port);
    if (connection->socket < 0)
        return false;
    struct timeval patience = {.tv_sec = PATIENCE_MS / 1000};
    setsockopt(connection->socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    enum outcome outcome = connection_send(connection, exchange) ? REPLY_PARTIAL : REPLY_WRONG;
    while (outcome == REPLY_PARTIAL)
        outcome = connection_receive(connection);
    /* A server that is taking in a move should not also pay for a new connection each time. */
    if (outcome == REPLY_WRONG) {
        close(connection->socket);
        connection->socket = -1;
    }
    return outcome == REPLY_RIGHT;
}

size_t load_await_any(const uint16_t *ports, struct process *const *servers, size_t count,
                      const GArray *script)
{
    const struct exchange *exchange = script_take(script, 0);
    g_autofree struct connection *connections = g_new(struct connection, count);
    for (size_t i = 0; i < count; i++)
        connections[i] = (struct connection){.socket = -1, .exchange = exchange};
    int64_t deadline_ms = clock_ms() + REPLY_PATIENCE_MS;
    size_t asked = 0;
    while (!exchange_try(&connections[asked], ports[asked], exchange)) {
        if (process_wait(servers[asked], 0) || clock_ms() >= deadline_ms)
            connection_fail(&connections[asked]);
        asked = (asked + 1) % count;
        if (!asked)
            g_usleep(AWAIT_POLL_US);
    }
    for (size_t i = 0; i < count; i++)
        connection_close(&connections[i]);
    return asked;
}

void load_await(uint16_t port, const GArray *script, struct process *server)
{
    load_await_any(&port, &server, 1, script);
}
