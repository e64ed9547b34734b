/* Loopback ports that no other program can take, even while the server that uses one is down. */
#pragma once

#include <stdint.h>

/* It stays ours until the program ends. The server must set SO_REUSEADDR, as nearly all do. */
uint16_t port_reserve(void);
