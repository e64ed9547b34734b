/* Subscribers that wait for a change, each on a thread and a connection of its own. */
#pragma once

#include "tests/bench/harness/site.h"

/* A pin of SITE_TABLE moves. */
struct change {
    struct sample_key key;
    uint32_t partition;
    const char *text; /* as it stands in the change stream */
};

struct audience *audience_new(void);
void audience_free(struct audience *audience);

/* Has the change when, in its callback, it routes the key to the new partition. */
void audience_add_router(struct audience *audience, const struct site *site);
/* Has the change when it has read the text from the socket, which it will close. */
void audience_add_reader(struct audience *audience, int socket);
/* Watches the node, and has the change when it has read the text from it. */
void audience_add_watcher(struct audience *audience, const char *hosts, const char *path);

/* Call it before making the change, which must last as long as the audience. */
void audience_expect(struct audience *audience, const struct change *change);
/* Waits until every subscriber has the change, and gives the seconds_now() at which the last one got it. */
double audience_await(struct audience *audience);
