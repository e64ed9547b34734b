/* A TCP proxy between two loopback ports that stands for a faulty network. It runs on its own thread. */
#pragma once

#include "directory/cli/dev/process.h"
#include "tests/support/check.h"

enum proxy_direction { PROXY_REQUESTS, PROXY_REPLIES };

enum proxy_bar {
    PROXY_BAR_SILENT,  /* a black hole */
    PROXY_BAR_REPLIES, /* requests arrive, and replies are held back */
    PROXY_BAR_REFUSED, /* connections are closed, new ones as soon as they are made */
};

typedef struct proxy Proxy;

struct proxy *proxy_start(uint16_t target_port);
void proxy_stop(struct proxy *proxy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Proxy, proxy_stop)

/* 127.0.0.1:PORT */
const char *proxy_address(const struct proxy *proxy);
/* How many bytes it has passed on. */
uint64_t proxy_bytes(struct proxy *proxy, enum proxy_direction direction);

/* Passes nothing on and closes nothing, on old and new connections, until it is healed. */
void proxy_black_hole(struct proxy *proxy);
/* Becomes a black hole after passing on about this many more bytes of requests. */
void proxy_black_hole_after(struct proxy *proxy, uint64_t request_bytes);
/* Passes on the next request that holds this text, and from then on no reply. */
void proxy_mute_after(struct proxy *proxy, const char *text);
/* Holds back each request that has this text, and lets other connections be. NULL ends it. */
void proxy_stall_at(struct proxy *proxy, const char *text);
/* Whether one of the four above has taken effect. */
bool proxy_holding(struct proxy *proxy);
/* Holds back the replies on each connection, old or new, whose first request has this text. */
void proxy_deafen(struct proxy *proxy, const char *text);
/* Acts only on the connections of this process, whichever pid it has by then. Bars add up. */
void proxy_bar(struct proxy *proxy, const struct process *caller, enum proxy_bar bar);
void proxy_unbar(struct proxy *proxy, const struct process *caller, enum proxy_bar bar);
/* Ends them; what was held back flows again. */
void proxy_heal(struct proxy *proxy);

/* Closes every connection, drops what was held back, and heals. New connections go to target_port, or are
 * closed at once if it is 0. */
void proxy_cut(struct proxy *proxy, uint16_t target_port);
