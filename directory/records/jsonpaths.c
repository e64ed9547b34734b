#include "directory/records/jsonpaths.h"

#include "directory/records/jsontext.h"

static void walk(struct slice object, unsigned depth, struct buf *path, jsonpaths_visit *visit, void *context)
{
    AUTO_BUF scratch = {0};
    size_t prefix = path->len;
    struct slice inside = jsontext_inside(object), name, value;
    while (jsontext_next(&inside, &name) && jsontext_next(&inside, &value)) {
        name = jsontext_string(name, &scratch);
        buf_add(path, name.data, name.len);
        if (value.data[0] == '{' && depth < JSONPATHS_DEPTH) {
            buf_add_byte(path, '.');
            walk(value, depth + 1, path, visit, context);
        } else {
            visit(buf_slice(path), value, context);
        }
        path->len = prefix;
    }
}

void jsonpaths_walk(struct slice object, struct buf *path, jsonpaths_visit *visit, void *context)
{
    walk(object, 1, path, visit, context);
}
