/* Keys: the text that users write, and the stored form, which is unique and sorts in the key type's order. */
#pragma once

#include "router/base/error.h"

enum key_type { KEY_STRING, KEY_INT, KEY_UUID, KEY_TYPE_COUNT };
extern const char *const key_type_names[KEY_TYPE_COUNT];

/* Room for the stored form or the text of an int or uuid key. A string key needs none. */
struct key_room {
    uint8_t bytes[36];
};

bool key_parse_typed(enum key_type type, struct slice text, struct key_room *room, struct slice *stored);

/* `stored` borrows from text or room. */
static inline bool key_parse(enum key_type type, struct slice text, struct key_room *room,
                             struct slice *stored)
{
    *stored = text;
    return text.len - 1 < PARTDIR_KEY_MAX &&
           (type == KEY_STRING || key_parse_typed(type, text, room, stored));
}

/* key_parse(), saying what is wrong. */
bool key_check(enum key_type type, struct slice text, struct key_room *room, struct slice *stored,
               struct error *error);

bool key_stored_valid(enum key_type type, struct slice stored);

/* The one text of a stored key: a plain decimal, or a lower-case uuid. Borrows from stored or room. */
struct slice key_text(enum key_type type, struct slice stored, struct key_room *room);

int64_t key_int(struct slice stored);
