#include "tests/bench/harness/steady.h"

#include <stdatomic.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "tests/bench/harness/load.h"
#include "tests/bench/harness/machine.h"

#define SERVERS 2
#define TICK_MS 1

/* Client N has the turns N, N + LOAD_CLIENTS and so on, so two writes of one key cannot overtake each other.
 */
struct client {
    struct connection connections[SERVERS];
    size_t turn;
    unsigned server;
    bool waiting;
};

struct steady {
    const GArray *script;
    double start, per_second;
    _Atomic double end, slowest;
    int epoll;
    GThread *thread;
    struct client clients[LOAD_CLIENTS];
};

static double client_due(const struct steady *steady, const struct client *client)
{
    return steady->start + (double)client->turn / steady->per_second;
}

/* These two give false if the client's connection has failed. */
static bool client_send(struct client *client, const struct exchange *exchange)
{
    client->waiting = true;
    return connection_send(&client->connections[client->server], exchange);
}

static bool client_receive(struct steady *steady, struct client *client)
{
    struct connection *connection = &client->connections[client->server];
    enum outcome outcome = connection_receive(connection);
    if (outcome == REPLY_MOVED) {
        client->server = !client->server;
        return client_send(client, connection->exchange);
    }
    if (outcome == REPLY_RIGHT) {
        double seconds = seconds_now() - client_due(steady, client);
        if (seconds > steady->slowest)
            steady->slowest = seconds;
        client->turn += LOAD_CLIENTS;
        client->waiting = false;
    }
    return outcome != REPLY_WRONG;
}

/* Gives the client that failed, if one did. */
static void *steady_run(void *argument)
{
    struct steady *steady = argument;
    for (;;) {
        double now = seconds_now(), end = steady->end;
        bool finished = true;
        for (struct client *client = steady->clients; client < steady->clients + LOAD_CLIENTS; client++) {
            double due = client_due(steady, client);
            if (!client->waiting && due <= MIN(now, end) &&
                !client_send(client, script_take(steady->script, client->turn)))
                return client;
            if (client->waiting && now - due > PATIENCE_MS / 1e3)
                return client;
            finished &= !client->waiting && due > end;
        }
        if (finished)
            return NULL;

        struct epoll_event events[LOAD_CLIENTS];
        int ready = epoll_wait(steady->epoll, events, LOAD_CLIENTS, TICK_MS);
        for (int i = 0; i < ready; i++) {
            size_t offset = (char *)events[i].data.ptr - (char *)steady->clients;
            struct client *client = &steady->clients[offset / sizeof *client];
            if (client->waiting && events[i].data.ptr == &client->connections[client->server] &&
                !client_receive(steady, client))
                return client;
        }
    }
}

struct steady *steady_start(uint16_t port, uint16_t other_port, const GArray *script, double per_second)
{
    REQUIRE(script->len % LOAD_CLIENTS == 0);
    struct steady *steady = g_new(struct steady, 1);
    *steady = (struct steady){script, .per_second = per_second, .end = G_MAXDOUBLE,
                              .epoll = epoll_create1(EPOLL_CLOEXEC)};
    for (size_t i = 0; i < LOAD_CLIENTS; i++) {
        steady->clients[i].turn = i;
        connection_open(&steady->clients[i].connections[0], port, steady->epoll);
        connection_open(&steady->clients[i].connections[1], other_port, steady->epoll);
    }
    steady->start = seconds_now();
    steady->thread = g_thread_new(NULL, steady_run, steady);
    return steady;
}

double steady_lap(struct steady *steady)
{
    return atomic_exchange(&steady->slowest, 0);
}

double steady_stop(struct steady *steady)
{
    steady->end = seconds_now();
    const struct client *failed = g_thread_join(steady->thread);
    if (failed)
        connection_fail(&failed->connections[failed->server]);
    for (size_t i = 0; i < LOAD_CLIENTS * SERVERS; i++)
        connection_close(&steady->clients[i / SERVERS].connections[i % SERVERS]);
    close(steady->epoll);
    double slowest = steady->slowest;
    g_free(steady);
    return slowest;
}
