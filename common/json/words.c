#include "common/json/words.h"

#include "router/map/key.h"

bool name_is_listed(const char *list, const char *name)
{
    size_t len = strlen(name);
    while (*list) {
        size_t word = strcspn(list, ",");
        if (word == len && memcmp(list, name, len) == 0)
            return true;
        list += word + strspn(list + word, ", ");
    }
    return false;
}

bool number_parse(struct slice text, uint64_t max, uint64_t *out)
{
    struct key_room room;
    struct slice stored;
    if (!key_parse(KEY_INT, text, &room, &stored) || text.data[0] < '0' || (uint64_t)key_int(stored) > max)
        return false;
    *out = (uint64_t)key_int(stored);
    return true;
}

bool choice_parse(const char *what, struct slice text, const char *const *choices, size_t count, int *out,
                  struct error *error)
{
    AUTO_BUF all = {0};
    for (size_t i = 0; i < count; i++) {
        if (slice_equal(text, slice_text(choices[i]))) {
            *out = (int)i;
            return true;
        }
        buf_printf(&all, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " or ", choices[i]);
    }
    return error_set(error, ERR_BAD_REQUEST, "%s must be %s, not %s", what, buf_text(&all), quote(text).text);
}
