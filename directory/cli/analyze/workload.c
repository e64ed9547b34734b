#include "directory/cli/analyze/workload.h"

#define NO_SHARE (-1)

static void query_clear(void *element)
{
    struct stated_query *query = element;
    g_ptr_array_unref(query->equal);
    g_ptr_array_unref(query->ranged);
}

static bool query_parse(const char *text, struct stated_query *query, struct error *error)
{
    g_autofree char *conditions = g_strdup(text);
    char *colon = strrchr(conditions, ':');
    /* A field may be named dc:title. */
    if (colon && !g_ascii_isalpha(colon[1])) {
        if (!g_regex_match_simple("^ ?(\\d{1,12}(\\.\\d+)?|\\.\\d+)%?$", colon + 1, G_REGEX_RAW, 0))
            return error_set(error, ERR_BAD_REQUEST, "the share must be a number, as in customer:90");
        query->share = g_ascii_strtod(colon + 1, NULL);
        *colon = '\0';
    }
    g_auto(GStrv) fields = g_strsplit(conditions, ",", -1);
    bool named = *fields;
    for (char **field = fields; *field; field++) {
        bool ranged = g_str_has_suffix(g_strstrip(*field), "..");
        size_t len = strlen(*field) - (ranged ? strlen("..") : 0);
        named &= len > 0;
        g_ptr_array_add(ranged ? query->ranged : query->equal, g_strndup(*field, len));
    }
    return named ||
           error_set(error, ERR_BAD_REQUEST, "a field's name is empty; write it as in customer,day..:90");
}

static bool shares_settle(GArray *queries, struct error *error)
{
    struct stated_query *all = (struct stated_query *)queries->data;
    double stated = 0, unstated = 0;
    for (size_t i = 0; i < queries->len; i++) {
        stated += MAX(all[i].share, 0);
        unstated += all[i].share == NO_SHARE;
    }
    if (unstated && stated >= 100)
        return error_set(error, ERR_BAD_REQUEST,
                         "the shares of --query leave nothing of 100 for those without one");
    if (queries->len && !unstated && !stated)
        return error_set(error, ERR_BAD_REQUEST, "every --query has a share of 0");
    for (size_t i = 0; i < queries->len; i++)
        all[i].share =
            (all[i].share == NO_SHARE ? (100 - stated) / unstated : all[i].share) / (unstated ? 100 : stated);
    return true;
}

GArray *workload_parse(char *const *texts, size_t count, struct error *error)
{
    g_autoptr(GArray) queries = g_array_new(false, false, sizeof(struct stated_query));
    g_array_set_clear_func(queries, query_clear);
    for (size_t i = 0; i < count; i++) {
        struct stated_query query = {g_ptr_array_new_with_free_func(g_free),
                                     g_ptr_array_new_with_free_func(g_free), NO_SHARE};
        bool ok = query_parse(texts[i], &query, error) ||
                  error_prefix(error, "--query %s", quote(slice_text(texts[i])).text);
        g_array_append_val(queries, query);
        if (!ok)
            return NULL;
    }
    return shares_settle(queries, error) ? g_steal_pointer(&queries) : NULL;
}

static bool fields_resolve(GPtrArray *fields, const struct survey *survey, struct error *error)
{
    for (size_t i = 0; i < fields->len; i++) {
        const char *spelled = survey_field(survey, fields->pdata[i], error);
        if (!spelled)
            return error_prefix(error, "--query");
        g_free(fields->pdata[i]);
        fields->pdata[i] = g_strdup(spelled);
    }
    return true;
}

bool workload_resolve(GArray *queries, const struct survey *survey, struct error *error)
{
    for (size_t i = 0; i < queries->len; i++) {
        struct stated_query *query = &g_array_index(queries, struct stated_query, i);
        if (!fields_resolve(query->equal, survey, error) || !fields_resolve(query->ranged, survey, error))
            return false;
    }
    return true;
}

static bool names_field(GPtrArray *fields, const char *field)
{
    return g_ptr_array_find_with_equal_func(fields, field, g_str_equal, NULL);
}

struct fanout workload_fanout(const GArray *queries, char *const *key_fields, enum scheme scheme,
                              bool ordered)
{
    struct fanout fanout = {0};
    for (size_t i = 0; i < queries->len; i++) {
        const struct stated_query *query = &g_array_index(queries, struct stated_query, i);
        size_t given = 0;
        while (key_fields[given] && names_field(query->equal, key_fields[given]))
            given++;
        if (!key_fields[given])
            fanout.one += query->share;
        else if (scheme == SCHEME_RANGE && (given || (ordered && names_field(query->ranged, key_fields[0]))))
            fanout.some += query->share;
        else
            fanout.all += query->share;
    }
    return fanout;
}
