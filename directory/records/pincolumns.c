#include "directory/records/pincolumns.h"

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
    if (names_same(name, "partition"))
        return PINFILE_PARTITION;
    return names_same(name, "agent") ? PINFILE_AGENT : PINFILE_EITHER;
}

enum pincolumns_role pincolumns_add(struct pincolumns *columns, struct slice name)
{
    size_t index = columns->count++;
    if (names_same(name, pincolumns_key_name(columns->options))) {
        columns->keys++;
        columns->key = index;
        return PINCOLUMNS_KEY;
    }
    const char *chosen = columns->options->target_column;
    enum pinfile_target kind = kind_named(name);
    if (chosen ? !names_same(name, chosen) : kind == PINFILE_EITHER)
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
