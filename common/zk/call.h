/* Turns calls into the client's asynchronous requests. Private to the session's thread. */
#pragma once

#include <semaphore.h>

#include "common/zk/zk.h"

struct zk_link {
    zhandle_t *handle;
    const char *root;
    struct ACL_vector *acl;
    GQueue sent; /* closing a handle drops completions, so calls are tracked here */
};

struct zk_call {
    struct zk_op *ops;
    size_t count;
    bool atomic;
    sem_t done;
    int rc;

    struct zk_link *link;
    size_t unanswered;
    zoo_op_result_t *results;
};

/* Posts call->done once every op has its result. Without a connection they fail at once. */
void zk_link_send(struct zk_link *link, struct zk_call *call, bool connected);

/* Fails the calls of a handle that has been closed. */
void zk_link_abandon(struct zk_link *link);
