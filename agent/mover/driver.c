#include "agent/mover/driver.h"

enum key_type layout_key_type(json_t *layout)
{
    enum key_type type = KEY_TYPE_COUNT - 1;
    while (type &&
           g_strcmp0(json_string_value(json_object_get(layout, "key_type")), key_type_names[type]) != 0)
        type--;
    return type;
}

bool passage_keys(json_t *passage, const char *list, void (*visit)(struct slice stored, void *context),
                  void *context)
{
    enum key_type type = layout_key_type(passage_layout(passage));
    AUTO_BUF scratch = {0};
    size_t index;
    json_t *key;
    json_array_foreach (json_object_get(passage, list), index, key) {
        struct key_room room;
        struct slice text, stored;
        if (!json_read_stored_key(key, type, &scratch, &room, &text, &stored, &(struct error){0}))
            return false;
        visit(stored, context);
    }
    return true;
}
