#include "directory/cli/analyze/writeup.h"

#include "directory/cli/analyze/advice.h"
#include "directory/cli/analyze/chart.h"
#include "directory/cli/view/grid.h"
#include "directory/cli/view/render.h"

#define LINE_WIDTH 100
#define SPLITS_SHOWN 15

static double number_at(const json_t *object, const char *path)
{
    return json_number_value(render_field(object, path));
}

static const char *text_at(const json_t *object, const char *path)
{
    return json_string_value(render_field(object, path));
}

/* What goes before a figure of a candidate or a scheme. */
static const char *mark_of(const json_t *object)
{
    return json_is_true(json_object_get(object, "estimated")) ? "~" : "";
}

static json_t *share_cell(const char *mark, const json_t *share)
{
    if (!share)
        return NULL;
    struct percent percent = percent_of(json_number_value(share));
    return json_sprintf("%s%s", g_ascii_isdigit(*percent.text) ? mark : "", percent.text);
}

static json_t *skew_cell(const json_t *scheme, const char *path)
{
    const json_t *skew = render_field(scheme, path);
    return skew ? json_sprintf("%s%.2f/%.2f", mark_of(scheme), number_at(skew, "rows"),
                               number_at(skew, "bytes"))
                : NULL;
}

static json_t *keyless_cell(const json_t *candidate)
{
    json_t *causes = json_array(), *count;
    const char *cause;
    json_object_foreach (json_object_get(candidate, "keyless"), cause, count) {
        g_autofree char *words = g_strdelimit(g_strdup(cause), "_", ' ');
        if (json_integer_value(count))
            json_array_append_new(causes, json_sprintf("%lld %s", json_integer_value(count), words));
    }
    return causes;
}

/* Appends a sentence after `lead`, folded into lines that are indented to match. */
static void paragraph_render(GString *out, const char *lead, const char *sentence)
{
    g_autoptr(GString) safe = g_string_new(NULL);
    render_bytes(safe, slice_text(sentence));
    g_auto(GStrv) words = g_strsplit(safe->str, " ", -1);
    size_t used = strlen(lead);
    g_string_append(out, lead);
    for (char **word = words; *word; word++) {
        if (word > words && used + 1 + render_width(*word) > LINE_WIDTH) {
            used = strlen(lead);
            g_string_append_printf(out, "\n%*s", (int)used, "");
        } else if (word > words) {
            g_string_append_c(out, ' ');
            used++;
        }
        g_string_append(out, *word);
        used += render_width(*word);
    }
    g_string_append_c(out, '\n');
}

static void comparison_render(GString *out, const json_t *candidates)
{
    g_autoptr(Grid) grid = grid_new("key type values heaviest trend? scheme skew ask-all? no-key?");
    bool estimates = false;
    size_t i;
    json_t *candidate;
    json_array_foreach (candidates, i, candidate) {
        const char *best = text_at(candidate, "best_scheme"), *trend = text_at(candidate, "trend"),
                   *mark = mark_of(candidate);
        const json_t *scheme = best ? json_object_get(json_object_get(candidate, "schemes"), best) : NULL;
        const json_t *heaviest = json_array_get(json_object_get(candidate, "heaviest"), 0);
        g_autoptr(json_t) row =
            json_pack("{s:o,s:s?,s:o,s:o?,s:s?,s:s?,s:o?,s:o?,s:o}", "key",
                      chart_label(json_object_get(candidate, "key")), "type",
                      heaviest ? text_at(candidate, "key_type") : NULL, "values",
                      json_sprintf("%s%.0f", mark, number_at(candidate, "distinct")), "heaviest",
                      share_cell(mark, json_object_get(heaviest, "share")), "trend",
                      g_str_equal(trend, direction_names[DIRECTION_NONE]) ? NULL : trend, "scheme", best,
                      "skew", skew_cell(scheme, "agent_skew"), "ask-all",
                      share_cell("", render_field(scheme, "queries.all")), "no-key", keyless_cell(candidate));
        grid_add(grid, row);
        estimates |= *mark;
    }
    grid_render(grid, out);
    g_string_append_printf(out, "\nSkew is the fullest agent over the mean, in rows/bytes; 1.00 is even.%s\n",
                           estimates ? " ~ marks an estimate." : "");
}

static void splits_render(GString *out, const json_t *splits)
{
    size_t count = json_array_size(splits);
    if (!count)
        return;
    g_autoptr(json_t) shown = json_array();
    for (size_t i = 0; i < MIN(count, SPLITS_SHOWN); i++)
        json_array_append_new(shown, chart_label(json_array_get(splits, i)));
    g_autoptr(GString) text = g_string_new(NULL);
    render_value(text, shown);
    if (count > SPLITS_SHOWN)
        g_string_append_printf(text, " and %zu more", count - SPLITS_SHOWN);
    paragraph_render(out, "Range splits: ", text->str);
}

static void candidate_render(GString *out, const json_t *candidate, double agents)
{
    if (!text_at(candidate, "best_scheme"))
        return;
    g_autoptr(Grid) grid =
        grid_new("scheme partitions partition-skew agent-skew ask-all? moved skew-after writes?");
    const char *name;
    json_t *scheme;
    json_object_foreach (json_object_get(candidate, "schemes"), name, scheme) {
        g_autoptr(json_t) row =
            json_pack("{s:s,s:O,s:o,s:o,s:o?,s:o,s:o,s:s?}", "scheme", name, "partitions",
                      json_object_get(scheme, "partitions"), "partition-skew",
                      skew_cell(scheme, "partition_skew"), "agent-skew", skew_cell(scheme, "agent_skew"),
                      "ask-all", share_cell("", render_field(scheme, "queries.all")), "moved",
                      share_cell(mark_of(scheme), render_field(scheme, "growth.moved")), "skew-after",
                      skew_cell(scheme, "growth.agent_skew"), "writes",
                      json_is_true(json_object_get(scheme, "write_hot_spot")) ? "hot spot" : NULL);
        grid_add(grid, row);
    }
    render_sentence(out, "\nKey {key}\n\n", candidate);
    grid_render(grid, out);
    g_string_append_printf(out,
                           "\nMoved is the share of bytes that go to agent %.0f, in whole partitions; hash "
                           "%% agents would move %s.\n",
                           agents + 1, percent_of(number_at(candidate, "hash_mod_agents_moved")).text);
    splits_render(out, render_field(candidate, "schemes.range.definition.splits"));
    const json_t *heaviest = json_object_get(candidate, "heaviest");
    if (number_at(json_array_get(heaviest, 0), "rows") > 1)
        chart_render(out, *mark_of(candidate) ? "~heaviest" : "heaviest", "value", heaviest,
                     number_at(candidate, "rows"));
    else
        g_string_append(out, *mark_of(candidate) ? "No sampled value repeats.\n" : "No value repeats.\n");
}

static void sentences_render(GString *out, const char *lead, const json_t *sentences)
{
    for (size_t i = 0; i < json_array_size(sentences); i++)
        paragraph_render(out, lead, json_string_value(json_array_get(sentences, i)));
}

static void argument_render(GString *out, const char *before, const char *text)
{
    bool plain = g_regex_match_simple("^[\\w.]+$", text, G_REGEX_RAW, 0);
    g_autofree char *word = plain ? g_strdup(text) : g_shell_quote(text);
    render_bytes(g_string_append(out, before), slice_text(word));
}

static void commands_render(GString *out, const json_t *advice, const json_t *candidate)
{
    g_autoptr(GString) definition = g_string_new(NULL);
    render_json(definition, json_object_get(advice, "definition"));
    argument_render(out, "\n  partdir create TABLE ", definition->str);
    const json_t *fields = json_object_get(candidate, "fields");
    bool composite = json_array_size(fields) > 1;
    argument_render(out, "\n  partdir load TABLE FILE --key ", composite ? "KEY" : text_at(advice, "key"));
    const json_t *heaviest = json_array_get(json_object_get(candidate, "heaviest"), 0);
    const char *row_field = text_at(advice, "row_field");
    bool repeats = number_at(heaviest, "rows") > 1;
    if (repeats)
        argument_render(out, " --row ", row_field ? row_field : "ROW");
    g_string_append(out, composite || (repeats && !row_field) ? "\n\n" : "\n");
    if (composite) {
        render_sentence(out, "KEY is a field that you add: {fields}", candidate);
        g_string_append_printf(out, " joined by \"%c\"", CANDIDATE_JOINT);
        render_sentence(out, ", as in {value}\n", heaviest);
    }
    if (repeats && !row_field)
        g_string_append(out, "ROW is a field that tells the rows of one key apart.\n");
}

void writeup_render(GString *out, const json_t *findings, bool every_key)
{
    const json_t *candidates = json_object_get(findings, "candidates"),
                 *winner = json_array_get(candidates, 0);
    const json_t *advice = json_object_get(findings, "recommendation");
    g_autoptr(json_t) size = chart_size(number_at(findings, "bytes"));
    render_sentence(out, "Rows: {rows}", findings);
    g_string_append_printf(out, " (%s as stored). ", json_string_value(size));
    render_sentence(out, "Agents: {agents}. The best key is first.\n", findings);
    if (number_at(findings, "fields_left_out"))
        render_sentence(out, "Later fields left out: {fields_left_out}. Name them with --key.\n", findings);
    comparison_render(g_string_append_c(out, '\n'), candidates);
    for (size_t i = 0; i < (every_key ? json_array_size(candidates) : 1); i++)
        candidate_render(out, json_array_get(candidates, i), number_at(findings, "agents"));

    render_sentence(out, "\nRecommended: {scheme} on {key}\n", advice);
    chart_render(out, "agent", "id", json_object_get(advice, "agents"), number_at(winner, "rows"));
    chart_render(out, "partition", "id", json_object_get(advice, "partitions"), number_at(winner, "rows"));
    sentences_render(g_string_append_c(out, '\n'), "  - ", json_object_get(advice, "reasons"));
    sentences_render(out, "  ! ", json_object_get(advice, "warnings"));
    commands_render(out, advice, winner);
}
