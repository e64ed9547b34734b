/* libmicrohttpd on one thread, giving every request the same ready-made reply. */
#include <microhttpd.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static enum MHD_Result answer(void *reply, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *body, size_t *body_len,
                              void **state)
{
    (void)url, (void)method, (void)version, (void)body, (void)body_len;
    if (*state)
        return MHD_queue_response(connection, MHD_HTTP_OK, reply);
    /* A reply to the first call would close the connection. */
    *state = reply;
    return MHD_YES;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: bare-http PORT REPLY\n", stderr);
        return 2;
    }
    struct MHD_Response *reply =
        MHD_create_response_from_buffer(strlen(argv[2]), argv[2], MHD_RESPMEM_PERSISTENT);
    MHD_add_response_header(reply, MHD_HTTP_HEADER_CONTENT_TYPE, "application/json");
    struct sockaddr_in address = {AF_INET, htons(strtoul(argv[1], NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    if (!MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ERROR_LOG, 0, NULL, NULL, answer, reply,
                          MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_END))
        return 1;
    pause();
    return 0;
}
