/* Which bytes are safe to show as they are. */
#pragma once

#include "router/base/buf.h"

/* The length of the first character, or 0 if it is a control character or not UTF-8. */
size_t text_printable(struct slice bytes);
