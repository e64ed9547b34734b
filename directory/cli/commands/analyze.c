/* partdir analyze: compares partition keys and schemes on a file of rows, with no cluster. */
#include <inttypes.h>
#include <stdio.h>

#include "directory/cli/analyze/findings.h"
#include "directory/cli/analyze/writeup.h"
#include "directory/cli/commands/commands.h"

#define AGENTS_DEFAULT 3
#define AGENTS_MOST 1000
#define PARTITIONS_MOST 16384
#define HASHED_PARTITIONS 256
/* Enough to give a new agent some, and few enough to read as splits. */
#define PARTITIONS_PER_AGENT 4

static bool count_read(const struct arguments *args, enum cli_option option, uint32_t max, uint32_t *out,
                       struct error *error)
{
    const char *text = arguments_option(args, option);
    return !text || (arguments_number(text, "", max, out, error) && *out) ||
           error_set(error, ERR_BAD_REQUEST, "--%s must be a whole number from 1 to %u, not %s",
                     cli_option_specs[option].name, max, quote(slice_text(text)).text);
}

static bool schemes_read(const GPtrArray *lists, unsigned *schemes, struct error *error)
{
    *schemes = lists ? 0 : ~0U;
    for (size_t i = 0; lists && i < lists->len; i++) {
        g_auto(GStrv) names = g_strsplit(lists->pdata[i], ",", -1);
        for (char **name = names; *name; name++) {
            int scheme;
            if (!choice_parse("--scheme", slice_text(g_strstrip(*name)), scheme_names, SCHEME_COUNT, &scheme,
                              error))
                return false;
            *schemes |= 1U << scheme;
        }
    }
    return *schemes || error_set(error, ERR_BAD_REQUEST, "--scheme names no scheme");
}

static void progress_show(const struct rowfile *file, uint64_t rows)
{
    g_autofree char *detail = g_strdup_printf("%" PRIu64 " rows", rows);
    if (file->inflow->size)
        print_progress("Reading", (int64_t)file->inflow->taken, (int64_t)file->inflow->size, detail);
    else
        print_activity(detail);
}

static json_t *file_analyze(const struct cli *cli, const struct fixtures *fixtures,
                            struct ranking_terms terms, struct error *error)
{
    const GPtrArray *keys = cli->args.given[OPT_CANDIDATE], *texts = cli->args.given[OPT_QUERY];
    struct rowfile file = {0};
    g_autoptr(GArray) queries =
        workload_parse(texts ? (char **)texts->pdata : NULL, texts ? texts->len : 0, error);
    if (!queries || !rowfile_format_parse(arguments_option(&cli->args, OPT_LOAD_FORMAT), &file.format, error))
        return NULL;
    g_autoptr(Inflow) inflow = inflow_open(arguments_word(&cli->args, 0), error);
    if (!inflow)
        return NULL;
    file.inflow = inflow;
    struct survey_request request = {keys ? (char **)keys->pdata : NULL, keys ? keys->len : 0, fixtures,
                                     progress_show};
    g_autoptr(Survey) survey = survey_take(file, &request, error);
    print_progress_end();
    if (!survey || !workload_resolve(queries, survey, error))
        return NULL;
    if (survey->title_lines && !cli->json)
        print_note("the header is on line %zu; what is above it is left out", survey->title_lines + 1);
    terms.queries = queries;
    return findings_make(survey, &terms, error);
}

bool command_analyze(struct cli *cli, struct error *error)
{
    uint32_t agents = AGENTS_DEFAULT, partitions = 0;
    struct ranking_terms terms = {0};
    if (!count_read(&cli->args, OPT_AGENT_COUNT, AGENTS_MOST, &agents, error) ||
        !count_read(&cli->args, OPT_PARTITIONS, PARTITIONS_MOST, &partitions, error) ||
        !schemes_read(cli->args.given[OPT_SCHEMES], &terms.schemes, error))
        return false;
    terms.partitions = partitions ? partitions : PARTITIONS_PER_AGENT * agents;
    struct fixtures fixtures;
    fixtures_init(&fixtures, agents, partitions ? partitions : MAX(HASHED_PARTITIONS, 4 * terms.partitions));
    g_autoptr(json_t) findings = file_analyze(cli, &fixtures, terms, error);
    fixtures_clear(&fixtures);
    if (!findings)
        return false;
    if (cli->json) {
        print_json(findings);
        return true;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    writeup_render(text, findings, cli->args.given[OPT_CANDIDATE]);
    fputs(text->str, stdout);
    return true;
}
