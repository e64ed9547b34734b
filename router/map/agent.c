#include "router/map/agent.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "router/base/wire.h"
#include "router/map/hash.h"

#define ROSTER_CHAINS 1024

const char *const store_names[STORE_COUNT] = {"none", "builtin", "postgres", "exec"};

struct member {
    struct agent agent;
    struct member *next;
    size_t encoded_len;
    char bytes[]; /* the encoding, then the strings with terminators */
};

/* Chains rather than tsearch(): one store adds a record, so a fork() never sees the roster half changed. */
struct roster {
    _Atomic(struct member *) chains[ROSTER_CHAINS];
};

bool name_check(const char *what, struct slice name, struct error *error)
{
    bool valid = name.len - 1 < NAME_MAX_LEN;
    for (size_t i = 0; valid && i < name.len; i++) {
        uint8_t c = name.data[i], lower = c | 0x20;
        valid = (lower >= 'a' && lower <= 'z') || (c >= '0' && c <= '9') || c == '_' ||
                (i && (c == '-' || c == '.'));
    }
    return valid || error_set(error, ERR_BAD_REQUEST,
                              "%s %s is not valid: use 1 to %d letters, digits, _, - and ., starting with a "
                              "letter, digit or _",
                              what, quote(name).text, NAME_MAX_LEN);
}

bool store_parse(const char *name, enum store *out, struct error *error)
{
    for (*out = STORE_NONE; *out < STORE_COUNT; (*out)++)
        if (strcmp(name, store_names[*out]) == 0)
            return true;
    return error_set(error, ERR_BAD_REQUEST, "unknown store %s; use builtin, postgres, exec or none",
                     quote(slice_text(name)).text);
}

void agent_put(struct buf *out, const struct agent *agent)
{
    wire_put_text(out, agent->owner.id);
    wire_put_text(out, agent->owner.address);
    wire_put_text(out, agent->owner.endpoint);
    wire_put_text(out, agent->owner.zone);
    wire_put_number(out, agent->store);
    wire_put_number(out, agent->weight);
    wire_put_number(out, agent->owner.live);
    if (agent->disk || agent->labels)
        wire_put_word(out, agent->disk);
    if (agent->labels)
        wire_put_text(out, agent->labels);
}

bool agent_equal(const struct agent *a, const struct agent *b)
{
    AUTO_BUF first = {0};
    AUTO_BUF second = {0};
    agent_put(&first, a);
    agent_put(&second, b);
    return slice_equal(buf_slice(&first), buf_slice(&second));
}

struct roster *roster_new(void)
{
    return calloc(1, sizeof(struct roster));
}

void roster_free(struct roster *roster)
{
    for (size_t i = 0; roster && i < ROSTER_CHAINS; i++) {
        for (struct member *member = roster->chains[i], *next; member; member = next) {
            next = member->next;
            free(member);
        }
    }
    free(roster);
}

static const char *text_read(struct wire *in, char **room)
{
    struct slice text = wire_bytes(in, AGENT_TEXT_MAX);
    if (memchr(text.data, 0, text.len))
        wire_fail(in);
    char *copy = memcpy(*room, text.data, text.len);
    *room += text.len + 1;
    return text.len ? copy : NULL;
}

static bool agent_read(struct wire *in, char *room, struct agent *out, struct error *error)
{
    out->owner.id = text_read(in, &room);
    out->owner.address = text_read(in, &room);
    out->owner.endpoint = text_read(in, &room);
    out->owner.zone = text_read(in, &room);
    out->store = wire_number(in, STORE_COUNT - 1);
    out->weight = wire_number(in, WEIGHT_MAX);
    out->owner.live = wire_number(in, 1);
    out->disk = in->rest.len ? wire_word(in) : 0;
    out->labels = in->rest.len ? text_read(in, &room) : NULL;
    return (!in->failed && !in->rest.len && out->owner.id && out->owner.address && out->weight &&
            name_check("id", slice_text(out->owner.id), error)) ||
           error_set(error, ERR_CORRUPT, "an agent record is malformed");
}

/* A member with no id holds only labels. */
static struct member *member_intern(struct roster *roster, struct slice encoded, bool is_agent,
                                    struct error *error)
{
    _Atomic(struct member *) *chain = &roster->chains[hash_text(HASH_XXH3, encoded) % ROSTER_CHAINS];
    for (struct member *member = *chain; member; member = member->next)
        if (!member->agent.owner.id != is_agent &&
            slice_equal(encoded, slice_of(member->bytes, member->encoded_len)))
            return member;

    struct member *member = calloc(1, sizeof *member + 2 * encoded.len + 5);
    if (!member) {
        error_no_memory(error);
        return NULL;
    }
    member->next = *chain;
    member->encoded_len = encoded.len;
    char *room = mempcpy(member->bytes, encoded.data, encoded.len);
    if (is_agent && !agent_read(&(struct wire){encoded}, room, &member->agent, error)) {
        free(member);
        return NULL;
    }
    *chain = member;
    return member;
}

const struct agent *roster_intern(struct roster *roster, struct slice encoded, struct error *error)
{
    const struct member *member = member_intern(roster, encoded, true, error);
    return member ? &member->agent : NULL;
}

bool roster_intern_labels(struct roster *roster, struct slice text, const char **out, struct error *error)
{
    const struct member *member = text.len ? member_intern(roster, text, false, error) : NULL;
    *out = member ? member->bytes : NULL;
    return member || !text.len;
}
