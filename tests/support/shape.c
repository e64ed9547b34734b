#include "tests/support/shape.h"

#include <stdlib.h>

static const char *shown(json_t *json)
{
    g_autofree char *text = json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY);
    return text_keep(text ? text : "nothing");
}

json_t *value_at(json_t *json, const char *path)
{
    g_auto(GStrv) steps = g_strsplit(path, ".", -1);
    for (char **step = steps; *step; step++)
        json = json_is_array(json) ? json_array_get(json, strtoul(*step, NULL, 10))
                                   : json_object_get(json, *step);
    return json;
}

static json_t *typed_at(json_t *json, const char *path, json_type type)
{
    json_t *value = value_at(json, path);
    if (!value || json_typeof(value) != type)
        check_fail("\"%s\" is missing or of the wrong type in %s", path, shown(json));
    return value;
}

const char *text_at(json_t *json, const char *path)
{
    return text_keep(json_string_value(typed_at(json, path, JSON_STRING)));
}

int64_t int_at(json_t *json, const char *path)
{
    return json_integer_value(typed_at(json, path, JSON_INTEGER));
}

size_t length_at(json_t *json, const char *path)
{
    return json_array_size(typed_at(json, path, JSON_ARRAY));
}

static bool fits(json_t *json, json_t *shape)
{
    if (json_is_object(shape) && json_is_object(json)) {
        for (void *field = json_object_iter(shape); field; field = json_object_iter_next(shape, field))
            if (!fits(json_object_get(json, json_object_iter_key(field)), json_object_iter_value(field)))
                return false;
        return true;
    }
    if (json_is_array(shape) && json_is_array(json)) {
        for (size_t i = 0; i < json_array_size(shape); i++)
            if (!fits(json_array_get(json, i), json_array_get(shape, i)))
                return false;
        return json_array_size(json) == json_array_size(shape);
    }
    return json_equal(json, shape);
}

static json_t *shape_parse(char *text)
{
    json_t *shape = json_loads(g_strdelimit(text, "'", '"'), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    if (!shape)
        check_fail("the shape %s is not JSON", text);
    return shape;
}

bool shape_matches(json_t *json, const char *format, ...)
{
    FORMATTED(text, format);
    g_autoptr(json_t) shape = shape_parse(text);
    return fits(json, shape);
}

void shape_require(const char *where, json_t *json, const char *shape)
{
    if (!shape_matches(json, "%s", shape))
        check_fail("%s: expected %s in %s", where, shape, shown(json));
}

size_t shape_count(json_t *array, const char *format, ...)
{
    FORMATTED(text, format);
    g_autoptr(json_t) shape = shape_parse(text);
    REQUIRE(json_is_array(array));
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(array); i++)
        count += fits(json_array_get(array, i), shape);
    return count;
}

json_t *shape_find(json_t *array, const char *format, ...)
{
    FORMATTED(text, format);
    g_autoptr(json_t) shape = shape_parse(text);
    for (size_t i = 0; i < json_array_size(array); i++)
        if (fits(json_array_get(array, i), shape))
            return json_array_get(array, i);
    return NULL;
}
