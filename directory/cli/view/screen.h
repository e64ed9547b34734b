/* Draws whole frames on the terminal's alternate screen, and leaves that however the process ends or stops.
 */
#pragma once

#include <stddef.h>

/* How many lines the terminal has. */
size_t screen_height(void);

/* Replaces what is shown with rendered text, cut to fit. */
void screen_draw(const char *text);
void screen_leave(void);
