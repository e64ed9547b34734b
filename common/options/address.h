/* HOST:PORT, and whether a host is this machine. */
#pragma once

#include <sys/socket.h>

#include "router/base/error.h"

struct address {
    char host[256]; /* without the brackets of an IPv6 address */
    int port;       /* -1 if there is none */
};

bool address_parse(const char *text, struct address *out);

/* Goes by the name alone: what a name resolves to is up to whoever runs its DNS. */
bool host_is_loopback(const char *host);
bool host_is_wildcard(const char *host);

bool address_resolve(const struct address *address, struct sockaddr_storage *out, struct error *error);

/* The numeric host and the port of a socket address. */
struct address address_of_socket(const struct sockaddr *socket);

/* Free with g_free(). */
char *address_text(const struct address *address);
