/* Who a request is from, and whether it may go ahead. No I/O. */
#pragma once

#include "router/base/error.h"

enum role { ROLE_NONE, ROLE_READ, ROLE_WRITE, ROLE_ADMIN };

struct tokens;
/* Lines of ROLE TOKEN [NAME]; # starts a comment. */
struct tokens *tokens_parse(const char *text, struct error *error);
void tokens_free(struct tokens *tokens);
/* The first admin token, which a daemon shows to other daemons; NULL if there is none, or no tokens at all.
 */
const char *tokens_own(const struct tokens *tokens);

/* Headers of the request, each NULL if absent. */
struct credentials {
    const char *authorization;
    const char *host;
    const char *origin;
    const char *fetch_site;
    const char *fetch_mode;
};

/* With tokens, checks the bearer's role. Without, checks that no other site's page sent the request.
 * *actor lasts as long as the tokens. */
bool auth_check(const struct tokens *tokens, const struct credentials *from, enum role needed,
                const char **actor, struct error *error);
