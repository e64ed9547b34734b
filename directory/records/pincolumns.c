#include "directory/records/pincolumns.h"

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

bool pincolumns_same_name(struct slice name, const char *wanted)
{
    struct slice a = lines_trim(name), b = lines_trim(slice_text(wanted));
    while (a.len || b.len) {
        gunichar character = take_lower(&a);
        if (!character || character != take_lower(&b))
            return false;
    }
    return true;
}

const char *pincolumns_key_name(const struct pinfile_options *options)
{
    return options->key_column ? options->key_column : "key";
}

const char *pincolumns_target_name(const struct pinfile_options *options, enum pinfile_target kind)
{
    return options->target_column ? options->target_column : kind == PINFILE_AGENT ? "agent" : "partition";
}

static enum pinfile_target kind_named(struct slice name)
{
    if (pincolumns_same_name(name, "partition"))
        return PINFILE_PARTITION;
    return pincolumns_same_name(name, "agent") ? PINFILE_AGENT : PINFILE_EITHER;
}

enum pincolumns_role pincolumns_add(struct pincolumns *columns, struct slice name)
{
    size_t index = columns->count++;
    if (pincolumns_same_name(name, pincolumns_key_name(columns->options))) {
        columns->keys++;
        columns->key = index;
        return PINCOLUMNS_KEY;
    }
    const char *chosen = columns->options->target_column;
    enum pinfile_target kind = kind_named(name);
    if (chosen ? !pincolumns_same_name(name, chosen) : kind == PINFILE_EITHER)
        return PINCOLUMNS_EXTRA;
    columns->both_kinds |= columns->targets && kind != columns->kind;
    columns->targets++;
    columns->target = index;
    columns->kind = kind;
    return PINCOLUMNS_TARGET;
}

bool pincolumns_check_unique(const struct pincolumns *columns, const char *noun, struct error *error)
{
    if (columns->both_kinds)
        return error_set(error, ERR_BAD_FILE,
                         "there are both \"partition\" and \"agent\" %ss; choose one with --target-column "
                         "(target_column over HTTP)",
                         noun);
    if (columns->keys <= 1 && columns->targets <= 1)
        return true;
    const char *name = columns->keys > 1 ? pincolumns_key_name(columns->options)
                                         : pincolumns_target_name(columns->options, columns->kind);
    return error_set(error, ERR_BAD_FILE, "more than one %s is named %s; rename or remove the others", noun,
                     quote(slice_text(name)).text);
}

void pincolumns_list(struct buf *list, struct slice name)
{
    if (list->len >= LIST_BYTES)
        return;
    buf_printf(list, "%s%s", list->len ? ", " : "", quote(name).text);
    if (list->len >= LIST_BYTES)
        buf_add_text(list, ", ...");
}

bool pincolumns_missing(const struct pincolumns *columns, const char *noun, struct buf *list,
                        struct error *error)
{
    const struct pinfile_options *options = columns->options;
    AUTO_BUF missing = {0};
    if (!columns->keys)
        buf_printf(&missing, "no %s %s", quote(slice_text(pincolumns_key_name(options))).text, noun);
    if (!columns->targets)
        buf_printf(&missing, "%sno %s %s", missing.len ? " and " : "",
                   options->target_column ? quote(slice_text(options->target_column)).text
                                          : "\"partition\" or \"agent\"",
                   noun);
    return error_set(error, ERR_BAD_FILE,
                     "%s (found %s); name others with --key-column and --target-column (key_column and "
                     "target_column over HTTP)",
                     buf_text(&missing), list->len ? buf_text(list) : "none");
}
