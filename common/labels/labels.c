#include "common/labels/labels.h"

static int text_compare(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool labels_from_json(json_t *object, char **out, struct error *error)
{
    if (!json_is_object(object) && !json_is_null(object))
        return error_set(error, ERR_BAD_REQUEST, "\"labels\" must be an object, such as {\"region\":\"eu\"}");
    g_autoptr(GPtrArray) pairs = g_ptr_array_new_with_free_func(g_free);
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (!name_check("label", slice_text(name), error))
            return false;
        if (!json_is_string(value))
            return error_set(error, ERR_BAD_REQUEST, "label \"%s\" must have a string as its value", name);
        if (!name_check("label value", slice_of(json_string_value(value), json_string_length(value)), error))
            return false;
        g_ptr_array_add(pairs, g_strconcat(name, "=", json_string_value(value), NULL));
    }
    g_ptr_array_sort(pairs, text_compare);
    g_ptr_array_add(pairs, NULL);
    g_autofree char *text = g_strjoinv(",", (char **)pairs->pdata);
    if (strlen(text) > LABELS_MAX_LEN)
        return error_set(error, ERR_BAD_REQUEST, "labels may take up to %d bytes together", LABELS_MAX_LEN);
    *out = *text ? g_steal_pointer(&text) : NULL;
    return true;
}

static bool pairs_read(const char *text, json_t *object, struct error *error)
{
    g_auto(GStrv) pairs = g_strsplit(text ? text : "", ",", -1);
    for (char **pair = pairs; *pair; pair++) {
        g_auto(GStrv) parts = g_strsplit(*pair, "=", 2);
        if (g_strv_length(parts) < 2)
            return error_set(error, ERR_BAD_REQUEST, "%s is not NAME=VALUE", quote(slice_text(*pair)).text);
        if (json_object_get(object, g_strstrip(parts[0])))
            return error_set(error, ERR_BAD_REQUEST, "label %s is given twice",
                             quote(slice_text(parts[0])).text);
        json_object_set_new_nocheck(object, parts[0], json_string_nocheck(g_strstrip(parts[1])));
    }
    return true;
}

bool labels_from_text(const char *text, char **out, struct error *error)
{
    g_autoptr(json_t) object = json_object();
    return pairs_read(text, object, error) && labels_from_json(object, out, error);
}

json_t *labels_json(const char *labels)
{
    json_t *object = json_object();
    pairs_read(labels, object, &(struct error){0});
    return object;
}

bool labels_match(const char *required, const struct agent *agent)
{
    if (!required)
        return true;
    g_autofree char *all = g_strconcat(agent->labels ? agent->labels : "", ",zone=", agent->owner.zone, NULL);
    g_auto(GStrv) had = g_strsplit(all, ",", -1);
    g_auto(GStrv) wanted = g_strsplit(required, ",", -1);
    for (char **pair = wanted; *pair; pair++)
        if (!g_strv_contains((const char *const *)had, *pair))
            return false;
    return true;
}
