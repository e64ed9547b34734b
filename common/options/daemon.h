/* The flags of both daemons, and the rules that keep their defaults safe. */
#pragma once

#include "common/auth/auth.h"
#include "common/options/address.h"
#include "common/zk/zk.h"

#define EXIT_USAGE 2

/* *value holds the default, then $PARTDIR_<NAME>, then what the command line says. */
struct flag {
    const char *name;
    const char *placeholder;
    const char *help;
    const char **value;
};

struct daemon_options {
    struct zk_options zk;
    struct sockaddr_storage listen;
    struct tokens *tokens; /* NULL without a token file */
};

/* Sets the process up and reads the shared flags and `own`, which ends with a NULL name. Exits on a bad one.
 */
void daemon_configure(char **argv, const char *summary, const char *listen, const struct flag *own,
                      struct daemon_options *out);

uint32_t flag_number(const char *name, const char *value, uint32_t min, uint32_t max);

/* NULL is fine. */
void advertise_check(const char *value);

__attribute__((noreturn, format(printf, 1, 2))) void usage_fail(const char *format, ...);
