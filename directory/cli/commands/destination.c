#include "directory/cli/commands/destination.h"

static enum subject subject_of(const struct arguments *args, size_t key_count)
{
    if (key_count == 1)
        return arguments_is_dash(args, 1) ? SUBJECT_INPUT : SUBJECT_KEY;
    if (key_count)
        return SUBJECT_KEYS;
    return args->given[OPT_FROM] || args->given[OPT_UNTIL] ? SUBJECT_RANGE : SUBJECT_PARTITION;
}

static const char *const place_advice[] = {
    [SUBJECT_KEY] = "give one place for the key: --to TARGET, --agent ID or --partition P",
    [SUBJECT_KEYS] = "give one place for the keys: --to TARGET, --agent ID or --partition P",
    [SUBJECT_INPUT] = "give one place for the keys: --to TARGET, --agent ID or --partition P",
    [SUBJECT_RANGE] =
        "give one place for the range: --to TARGET, --agent ID or --partition P; its end is --until",
    [SUBJECT_PARTITION] = "give one agent for the partition: --to ID",
};

bool destination_parse(const struct arguments *args, struct destination *out, struct error *error)
{
    const char *partition = arguments_option(args, OPT_PARTITION), *agent = arguments_option(args, OPT_AGENT),
               *to = arguments_option(args, OPT_TO);
    /* Among more words than that, a forgotten target would turn the last key into one. */
    const char *word = args->word_count == 3 && !partition && !agent && !to ? arguments_word(args, 2) : NULL;
    size_t key_count = args->word_count - 1 - (word != NULL), given = 0;
    *out = (struct destination){subject_of(args, key_count), key_count};
    bool whole = out->subject == SUBJECT_PARTITION;
    const char *spellings[] = {agent, whole ? NULL : partition, to, word};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        if (spellings[i]) {
            out->name = spellings[i];
            given++;
        }
    }
    if (whole && !partition)
        return error_set(error, ERR_BAD_REQUEST,
                         "name a key to move, - for keys on standard input, a range with --from and --until, "
                         "or a whole partition with --partition");
    if (key_count && (args->given[OPT_FROM] || args->given[OPT_UNTIL]))
        return error_set(error, ERR_BAD_REQUEST, "give either keys or a range");
    if (out->subject != SUBJECT_KEY && (args->given[OPT_IF_MATCH] || args->given[OPT_IF_UNMAPPED]))
        return error_set(error, ERR_BAD_REQUEST, "--if-match and --if-unmapped apply to a single key");
    if (given != 1)
        return error_set(error, ERR_BAD_REQUEST, "%s", place_advice[out->subject]);
    if (agent || whole)
        out->kind = DESTINATION_AGENT;
    else if (partition)
        out->kind = DESTINATION_PARTITION;
    else
        out->kind = out->name[strspn(out->name, "0123456789")] ? DESTINATION_AGENT : DESTINATION_NUMBER;
    return true;
}
