/* One request at a time on a socket, in HTTP or Valkey's protocol, and the verdict on its reply. */
#pragma once

#include "tests/bench/harness/script.h"

#define REPLY_PATIENCE_MS (4 * PATIENCE_MS)

/* Start from all zero. */
struct connection {
    int socket;
    const struct exchange *exchange;
    char *reply;
    size_t len, room;
};

enum outcome { REPLY_PARTIAL, REPLY_RIGHT, REPLY_MOVED /* another server has the key */, REPLY_WRONG };

/* A blocking socket connected to a loopback port, or -1. */
int loopback_connect(uint16_t port);

/* Its events in `epoll` point to it. */
void connection_open(struct connection *connection, uint16_t port, int epoll);
void connection_close(struct connection *connection);

/* Neither fails a check, so any thread may call them. */
bool connection_send(struct connection *connection, const struct exchange *exchange);
enum outcome connection_receive(struct connection *connection);

/* Fails the run, showing the request and its reply. */
G_NORETURN void connection_fail(const struct connection *connection);
