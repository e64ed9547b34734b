/* The server's own side of a request. Private to this folder. */
#pragma once

#include <microhttpd.h>
#include <stdatomic.h>

#include "common/server/server.h"

#define QUERY_MAX 8
#define HEADERS_MAX 4
#define HEADER_VALUE_BYTES 96

struct server {
    struct server_options options;
    struct MHD_Daemon *daemon;
    struct address address;
    atomic_bool closing;
    atomic_uint active;       /* requests that have begun and not ended */
    atomic_size_t body_bytes; /* held by them */
    GMutex streams_lock;
    GQueue streams;
};

struct exchange {
    struct request request; /* first, so that the two convert */
    struct server *server;
    struct MHD_Connection *connection;
    struct MHD_Response *response;
    unsigned status;
    bool deferred;
    bool linger;
    size_t body_counted;
    size_t header_count;
    struct {
        const char *name;
        char value[HEADER_VALUE_BYTES];
    } headers[HEADERS_MAX];
    size_t query_count;
    struct {
        const char *name;
        GBytes *value;
    } query[QUERY_MAX];
    char path[];
};

static inline struct exchange *exchange_of(const struct request *request)
{
    return (struct exchange *)request;
}

/* Finds the endpoint and decodes the path's arguments and the query. Sets request.endpoint if it matched. */
bool exchange_match(struct exchange *exchange, const char *method, struct error *error);
bool exchange_decode(struct exchange *exchange, struct error *error);

/* Counts memory until the request ends; false if the server is then over its limit. */
bool exchange_count(struct exchange *exchange, size_t bytes);

/* Takes the response, which may be NULL if memory ran out. */
void exchange_answer(struct exchange *exchange, unsigned status, const char *type,
                     struct MHD_Response *response);

void streams_wake_all(struct server *server);

/* Closing a socket with unread bytes resets it, and a client that is still sending would lose our refusal.
 * This keeps a copy of the socket and discards its input for a while. */
void linger_on(int socket);
