#include "tests/bench/peers/znodes.h"

#include <poll.h>
#include <stdio.h>

#include "tests/bench/harness/load.h"
#include "tests/bench/harness/machine.h"
#include "tests/bench/harness/sample.h"

#define SESSION_TIMEOUT_MS 30000

struct call {
    bool done;
    int children;
};

bool sessions_step(zhandle_t **sessions, size_t count, int stop)
{
    struct pollfd polled[LOAD_CLIENTS + 1];
    int timeout_ms = SESSION_TIMEOUT_MS;
    for (size_t i = 0; i < count; i++) {
        int wanted = 0;
        struct timeval due = {0};
        polled[i].fd = -1;
        zookeeper_interest(sessions[i], &polled[i].fd, &wanted, &due);
        polled[i].events = (wanted & ZOOKEEPER_READ ? POLLIN : 0) | (wanted & ZOOKEEPER_WRITE ? POLLOUT : 0);
        timeout_ms = MIN(timeout_ms, due.tv_sec * 1000 + due.tv_usec / 1000 + 1);
    }
    polled[count] = (struct pollfd){stop, POLLIN};
    if (poll(polled, count + 1, timeout_ms) < 0)
        return true;
    for (size_t i = 0; i < count; i++)
        if (polled[i].revents)
            zookeeper_process(sessions[i], (polled[i].revents & ~POLLOUT ? ZOOKEEPER_READ : 0) |
                                               (polled[i].revents & POLLOUT ? ZOOKEEPER_WRITE : 0));
    return !polled[count].revents;
}

zhandle_t *session_open(const char *hosts)
{
    zoo_set_debug_level(ZOO_LOG_LEVEL_ERROR);
    zhandle_t *session = zookeeper_init(hosts, NULL, SESSION_TIMEOUT_MS, NULL, NULL, ZOO_NO_LOG_CLIENTENV);
    REQUIRE(session);
    /* By default the client resolves the address again on every step, which would slow the peer. */
    zoo_set_servers_resolution_delay(session, -1);
    int64_t deadline_ms = clock_ms() + PATIENCE_MS;
    while (zoo_state(session) != ZOO_CONNECTED_STATE) {
        REQUIRE(clock_ms() < deadline_ms);
        sessions_step(&session, 1, -1);
    }
    return session;
}

static void code_require(int code)
{
    if (code != ZOK)
        check_fail("ZooKeeper: %s", zerror(code));
}

static void call_ended(int code, const struct Stat *stat, const void *context)
{
    code_require(code);
    *(struct call *)context = (struct call){true, stat ? stat->numChildren : 0};
}

static void call_created(int code, const char *path G_GNUC_UNUSED, const void *context)
{
    call_ended(code, NULL, context);
}

static void call_await(zhandle_t *session, int code, const struct call *call)
{
    code_require(code);
    while (!call->done)
        sessions_step(&session, 1, -1);
}

static int create_begin(zhandle_t *session, const char *path, struct slice value, struct call *call)
{
    *call = (struct call){0};
    return zoo_acreate(session, path, (const char *)value.data, (int)value.len, &ZOO_OPEN_ACL_UNSAFE,
                       ZOO_PERSISTENT, call_created, call);
}

void znode_create(zhandle_t *session, const char *path, struct slice value)
{
    struct call call;
    call_await(session, create_begin(session, path, value, &call), &call);
}

void znode_set(zhandle_t *session, const char *path, const char *text)
{
    struct call call = {0};
    call_await(session, zoo_aset(session, path, text, (int)strlen(text), -1, call_ended, &call), &call);
}

static void sample_create_begin(zhandle_t *session, const char *parent, size_t number, struct call *call)
{
    char path[128];
    snprintf(path, sizeof path, "%s/%s", parent, sample_key(number).text);
    uint32_t partition = sample_partition(number);
    code_require(create_begin(session, path, slice_of(&partition, sizeof partition), call));
}

double znodes_create_samples(const char *hosts, const char *parent, size_t count)
{
    zhandle_t *sessions[LOAD_CLIENTS];
    struct call calls[LOAD_CLIENTS];
    for (size_t i = 0; i < LOAD_CLIENTS; i++) {
        sessions[i] = session_open(hosts);
        calls[i].done = true;
    }
    znode_create(sessions[0], parent, slice_text(""));

    double start = seconds_now();
    for (size_t begun = 0, busy = 1; busy;) {
        busy = 0;
        for (size_t i = 0; i < LOAD_CLIENTS; i++) {
            if (calls[i].done && begun < count)
                sample_create_begin(sessions[i], parent, begun++, &calls[i]);
            busy += !calls[i].done;
        }
        if (busy)
            sessions_step(sessions, LOAD_CLIENTS, -1);
    }
    double seconds = seconds_now() - start;

    struct call listing = {0};
    call_await(sessions[0], zoo_aexists(sessions[0], parent, false, call_ended, &listing), &listing);
    REQUIRE((size_t)listing.children == count);
    for (size_t i = 0; i < LOAD_CLIENTS; i++)
        zookeeper_close(sessions[i]);
    return (double)count / seconds;
}
