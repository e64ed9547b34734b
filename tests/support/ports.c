#include "tests/support/ports.h"

#include <netinet/in.h>

#include "tests/support/check.h"

/* Linux gives a bound port neither to a bind to port 0 nor to an outgoing connection. As this socket never
 * listens, a server that names the port can still have it. */
uint16_t port_reserve(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t len = sizeof address;
    int held = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(held >= 0 && bind(held, (struct sockaddr *)&address, len) == 0);
    /* Only after the bind, which might otherwise share another program's port. */
    REQUIRE(setsockopt(held, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
    REQUIRE(getsockname(held, (struct sockaddr *)&address, &len) == 0);
    return ntohs(address.sin_port);
}
