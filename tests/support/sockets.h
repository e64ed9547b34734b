/* Tells which of our child processes made a loopback connection. Needs no privilege. */
#pragma once

#include <sys/types.h>

#include "tests/support/check.h"

/* The inode of the socket at the other end, or 0 if that has been closed. */
unsigned socket_peer_inode(int connection);
/* The inodes of a process's sockets, as a set. */
GHashTable *sockets_of(pid_t pid);
