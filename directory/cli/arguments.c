#include "directory/cli/arguments.h"

#define CLI_OPTION_SPEC(id, name, value, query, help) {name, value, query, help},
const struct cli_option_spec cli_option_specs[OPT_COUNT] = {CLI_OPTIONS(CLI_OPTION_SPEC)};

static gboolean on_option(const char *spelling, const char *value, void *context, GError **problem)
{
    (void)problem;
    struct arguments *args = context;
    for (size_t i = 0; i < OPT_COUNT; i++) {
        if (!(args->accepted >> i & 1) || !g_str_equal(spelling + strlen("--"), cli_option_specs[i].name))
            continue;
        if (!args->given[i])
            args->given[i] = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(args->given[i], g_strdup(value ? value : "true"));
    }
    return true;
}

static GOptionContext *parser_new(struct arguments *args, const struct cli_syntax *syntax)
{
    args->accepted = syntax->options;
    GOptionGroup *group = g_option_group_new(NULL, NULL, NULL, args, NULL);
    for (size_t i = 0; i < OPT_COUNT; i++) {
        const struct cli_option_spec *spec = &cli_option_specs[i];
        /* As a file name, a value is passed on unconverted. */
        GOptionEntry entry[2] = {{spec->name, 0, spec->value ? G_OPTION_FLAG_FILENAME : G_OPTION_FLAG_NO_ARG,
                                  G_OPTION_ARG_CALLBACK, on_option, spec->help, spec->value}};
        if (syntax->options >> i & 1)
            g_option_group_add_entries(group, entry);
    }
    GOptionContext *parser = g_option_context_new(syntax->usage);
    g_option_context_set_main_group(parser, group);
    g_option_context_set_summary(parser, syntax->summary);
    g_option_context_set_description(parser, syntax->details);
    return parser;
}

static bool parser_run(GOptionContext *parser, int *argc, char **argv, struct error *error)
{
    g_autoptr(GError) problem = NULL;
    return g_option_context_parse(parser, argc, &argv, &problem) ||
           error_set(error, ERR_BAD_REQUEST, "%s", problem->message);
}

bool arguments_parse_leading(struct arguments *args, const struct cli_syntax *syntax, int *argc, char **argv,
                             struct error *error)
{
    g_autoptr(GOptionContext) parser = parser_new(args, syntax);
    g_option_context_set_strict_posix(parser, true);
    return parser_run(parser, argc, argv, error);
}

static bool word_add(struct arguments *args, const struct cli_syntax *syntax, const char *text,
                     struct error *error)
{
    struct slice word = slice_text(text);
    bool value = syntax->ends_with_value && args->word_count + 1 == syntax->max_words;
    if (g_str_equal(text, "-") && !args->separated)
        args->dash = args->word_count;
    if (!word.len && !value)
        return error_set(error, ERR_BAD_REQUEST, "argument %zu is empty", args->word_count + 1);
    if (args->word_count && !value && args->given[OPT_ENCODED]) {
        AUTO_BUF key = {0};
        if (!arguments_key(args, word, &key, error))
            return false;
        void *copy = g_memdup2(buf_text(&key), key.len + 1);
        g_ptr_array_add(args->decoded, copy);
        word = slice_of(copy, key.len);
    }
    args->words[args->word_count++] = word;
    return true;
}

bool arguments_parse(struct arguments *args, const struct cli_syntax *syntax, int argc, char **argv,
                     struct error *error)
{
    g_autoptr(GOptionContext) parser = parser_new(args, syntax);
    /* To GOption a negative number is an unknown option, so those are told apart below. */
    g_option_context_set_ignore_unknown_options(parser, true);
    if (!parser_run(parser, &argc, argv, error))
        return false;
    args->words = g_new0(struct slice, argc);
    args->decoded = g_ptr_array_new_with_free_func(g_free);
    for (int i = 1; i < argc; i++) {
        const char *text = argv[i];
        if (!args->separated && g_str_equal(text, "--"))
            args->separated = true;
        else if (!args->separated && text[0] == '-' && text[1] && !g_ascii_isdigit(text[1]))
            return error_set(error, ERR_BAD_REQUEST, "unknown option %s; see `partdir %s --help`",
                             quote(slice_text(text)).text, syntax->name);
        else if (!word_add(args, syntax, text, error))
            return false;
    }
    if (args->word_count < syntax->min_words || args->word_count > syntax->max_words)
        return error_set(error, ERR_BAD_REQUEST, "too %s arguments; usage: partdir %s %s",
                         args->word_count < syntax->min_words ? "few" : "many", syntax->name, syntax->usage);
    return true;
}

void arguments_clear(struct arguments *args)
{
    for (size_t i = 0; i < OPT_COUNT; i++)
        g_clear_pointer(&args->given[i], g_ptr_array_unref);
    g_clear_pointer(&args->decoded, g_ptr_array_unref);
    g_clear_pointer(&args->words, g_free);
}

const char *arguments_option(const struct arguments *args, enum cli_option option)
{
    const GPtrArray *values = args->given[option];
    return values ? values->pdata[values->len - 1] : NULL;
}

const char *arguments_word(const struct arguments *args, size_t index)
{
    return index < args->word_count ? (const char *)args->words[index].data : NULL;
}

bool arguments_is_dash(const struct arguments *args, size_t index)
{
    return args->dash && args->dash == index;
}

bool arguments_bytes(const char *text, const char *option, uint64_t *out, struct error *error)
{
    static const char units[] = "kmg";
    if (!g_regex_match_simple("^\\d{1,13}(\\.\\d+)?([kmg]i?)?b?(/s)?$", text, G_REGEX_CASELESS | G_REGEX_RAW,
                              0))
        return error_set(error, ERR_BAD_REQUEST, "%s takes bytes, such as 500K or 20M, not %s", option,
                         quote(slice_text(text)).text);
    char *suffix;
    double number = g_ascii_strtod(text, &suffix);
    const char *unit = *suffix ? strchr(units, g_ascii_tolower(*suffix)) : NULL;
    number *= unit ? 1 << 10 * (unit - units + 1) : 1;
    /* Rounded down to 0, it would mean no limit. */
    if ((number > 0 && number < 1) || number > (double)(UINT64_C(1) << 40))
        return error_set(error, ERR_BAD_REQUEST, "%s must be 0, or from 1 to 1024G", option);
    *out = (uint64_t)number;
    return true;
}

bool arguments_key(const struct arguments *args, struct slice text, struct buf *key, struct error *error)
{
    g_autoptr(GBytes) bytes = NULL;
    if (args->given[OPT_ENCODED]) {
        bytes = g_uri_unescape_bytes((const char *)text.data, text.len, NULL, NULL);
        if (!bytes)
            return error_set(error, ERR_BAD_KEY, "%s is not percent-encoded; write %% as %%25",
                             quote(text).text);
        text = slice_of(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    }
    buf_add(key, text.data, text.len);
    return !key->failed || error_no_memory(error);
}

bool arguments_number(const char *text, const char *what, uint32_t max, uint32_t *out, struct error *error)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(text, 10, 0, max, &number, NULL))
        return error_set(error, ERR_BAD_REQUEST, "%s must be a whole number from 0 to %u, not %s", what, max,
                         quote(slice_text(text)).text);
    *out = (uint32_t)number;
    return true;
}
