#include "common/registration/registration.h"

#include <glib.h>

#include "router/base/wire.h"

#define REGISTRATION_FORMAT 1

void registration_put(struct buf *out, uint64_t instance, const struct agent *agent)
{
    wire_put_number(out, REGISTRATION_FORMAT);
    wire_put_word(out, instance);
    agent_put(out, agent);
}

const struct agent *registration_read(struct roster *roster, struct slice node, uint64_t *instance,
                                      struct error *error)
{
    struct wire in = {node};
    if (wire_number(&in, UINT32_MAX) != REGISTRATION_FORMAT) {
        error_format(error, ERR_UNSUPPORTED, "this release reads only registrations of format %d",
                     REGISTRATION_FORMAT);
        return NULL;
    }
    *instance = wire_word(&in);
    return roster_intern(roster, in.rest, error);
}

void presence_put(struct buf *out, const char *address)
{
    wire_put_number(out, REGISTRATION_FORMAT);
    wire_put_text(out, address);
}

struct slice presence_read(struct slice node)
{
    struct wire in = {node};
    return wire_number(&in, UINT32_MAX) == REGISTRATION_FORMAT ? wire_bytes(&in, AGENT_TEXT_MAX)
                                                               : (struct slice){0};
}

uint64_t random_id(void)
{
    return (uint64_t)g_random_int() << 32 | g_random_int();
}
