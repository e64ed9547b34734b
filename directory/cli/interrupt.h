/* Last words for Ctrl-C, when ending the command does not undo its work. */
#pragma once

/* From now on SIGINT prints this note before it ends the process. */
__attribute__((format(printf, 1, 2))) void interrupt_say(const char *format, ...);
