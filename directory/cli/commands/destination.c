#include "directory/cli/commands/destination.h"

bool destination_read(const struct arguments *args, struct destination *out, struct error *error)
{
    bool has_key = args->word_count > 1;
    const char *partition = arguments_option(args, OPT_PARTITION), *agent = arguments_option(args, OPT_AGENT);
    const char *spellings[] = {agent, has_key ? partition : NULL, arguments_option(args, OPT_TO),
                               arguments_word(args, 2)};
    *out = (struct destination){.whole_partition = has_key ? NULL : partition};
    size_t given = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        if (spellings[i]) {
            out->name = spellings[i];
            given++;
        }
    }
    if (!has_key && !partition)
        return error_set(error, ERR_BAD_REQUEST, "name a key to move, or a whole partition with --partition");
    if (!has_key && (args->given[OPT_IF_MATCH] || args->given[OPT_IF_UNMAPPED]))
        return error_set(error, ERR_BAD_REQUEST,
                         "--if-match and --if-unmapped apply to a key, not a partition");
    if (given != 1)
        return error_set(error, ERR_BAD_REQUEST, "%s",
                         has_key ? "give one place for the key: --to TARGET, --agent ID or --partition P"
                                 : "give one agent for the partition: --to ID");
    if (agent || !has_key)
        out->kind = DESTINATION_AGENT;
    else if (partition)
        out->kind = DESTINATION_PARTITION;
    else
        out->kind = out->name[strspn(out->name, "0123456789")] ? DESTINATION_AGENT : DESTINATION_NUMBER;
    return true;
}
