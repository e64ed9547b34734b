#include "router/base/text.h"

#include <jansson.h>

size_t text_printable(struct slice bytes)
{
    uint8_t lead = bytes.len ? bytes.data[0] : 0;
    if (lead < 0x80)
        return lead >= ' ' && lead != 0x7f;
    size_t width = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (width > bytes.len || (lead == 0xc2 && bytes.data[1] < 0xa0))
        return 0;
    /* jansson holds the only UTF-8 check among libpartdir's libraries. */
    json_t *valid = json_stringn((const char *)bytes.data, width);
    json_decref(valid);
    return valid ? width : 0;
}
