#include "directory/records/names.h"

#include <glib.h>

#include "directory/records/lines.h"

enum { LIST_BYTES = 120 };

/* Takes the first character, in lower case; 0 at the end and where the text is not UTF-8. */
static gunichar take_lower(struct slice *text)
{
    if (!text->len)
        return 0;
    gunichar character = g_utf8_get_char_validated((const char *)text->data, (gssize)text->len);
    if (!g_unichar_validate(character))
        return 0;
    size_t width = (uint8_t)g_utf8_skip[text->data[0]];
    *text = slice_of(text->data + width, text->len - width);
    return g_unichar_tolower(character);
}

bool names_same(struct slice name, const char *wanted)
{
    /* Every CSV row is compared with the header, and nearly all differ at once. */
    if (name.len && g_ascii_isgraph(name.data[0]) && g_ascii_isgraph(*wanted) &&
        (name.data[0] | 0x20) != (*wanted | 0x20))
        return false;
    struct slice a = lines_trim(name), b = lines_trim(slice_text(wanted));
    while (a.len || b.len) {
        gunichar character = take_lower(&a);
        if (!character || character != take_lower(&b))
            return false;
    }
    return true;
}

void names_list(struct buf *list, struct slice name)
{
    if (list->len >= LIST_BYTES)
        return;
    buf_printf(list, "%s%s", list->len ? ", " : "", quote(name).text);
    if (list->len >= LIST_BYTES)
        buf_add_text(list, ", ...");
}

bool names_offer(struct names_search *search, struct slice name)
{
    if (!search->wanted || !names_same(name, search->wanted))
        return false;
    bool exact = slice_equal(name, slice_text(search->wanted));
    if (search->exact && !exact)
        return false;
    search->matches = exact == search->exact ? search->matches + 1 : 1;
    search->exact = exact;
    return true;
}

bool names_check(const struct names_search *search, const char *noun, struct buf *list, struct error *error)
{
    if (names_settled(search))
        return true;
    struct quoted name = quote(slice_text(search->wanted));
    if (search->matches)
        return error_set(error, ERR_BAD_FILE, "more than one %s is named %s", noun, name.text);
    return error_set(error, ERR_BAD_FILE, "there is no %s %s (found %s)", noun, name.text,
                     list->len ? buf_text(list) : "none");
}
