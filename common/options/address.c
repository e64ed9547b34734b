#include "common/options/address.h"

#include <arpa/inet.h>
#include <glib.h>
#include <netdb.h>

/* Not GUri: every request's Host comes through here, and that allocates. */
bool address_parse(const char *text, struct address *out)
{
    bool bracketed = *text == '[';
    const char *host = text + bracketed, *end = host;
    while (g_ascii_isalnum(*end) || *end == '.' || *end == '-' || *end == '_' || (bracketed && *end == ':'))
        end++;
    size_t len = (size_t)(end - host);
    if (!len || len >= sizeof out->host || (bracketed && *end++ != ']'))
        return false;
    *(char *)mempcpy(out->host, host, len) = 0;
    guint64 port = 0;
    out->port =
        *end == ':' && g_ascii_string_to_unsigned(end + 1, 10, 0, UINT16_MAX, &port, NULL) ? (int)port : -1;
    return !*end || out->port >= 0;
}

bool host_is_loopback(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    return g_ascii_strcasecmp(host, "localhost") == 0;
}

bool host_is_wildcard(const char *host)
{
    return strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0;
}

bool address_resolve(const struct address *address, struct sockaddr_storage *out, struct error *error)
{
    g_autofree char *port = g_strdup_printf("%d", address->port);
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int failure = getaddrinfo(address->host, port, &hints, &found);
    if (failure)
        return error_set(error, ERR_BAD_REQUEST, "cannot resolve %s: %s", address->host,
                         gai_strerror(failure));
    memcpy(out, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

struct address address_of_socket(const struct sockaddr *socket)
{
    struct address address = {0};
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)socket;
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)socket;
    bool is_v4 = socket->sa_family == AF_INET;
    inet_ntop(socket->sa_family, is_v4 ? (const void *)&v4->sin_addr : &v6->sin6_addr, address.host,
              sizeof address.host);
    address.port = ntohs(is_v4 ? v4->sin_port : v6->sin6_port);
    return address;
}

char *address_text(const struct address *address)
{
    return g_strdup_printf(strchr(address->host, ':') ? "[%s]:%d" : "%s:%d", address->host, address->port);
}
