#include "common/load/figures.h"

#include <glib.h>
#include <math.h>

void figure_add(struct buf *out, const char *name, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE] = "null";
    if (!isnan(value))
        g_ascii_formatd(text, sizeof text, value == floor(value) ? "%.0f" : "%.3f", value);
    buf_printf(out, ",\"%s\":%s", name, text);
}
