#include "common/auth/auth.h"

#include <glib.h>

#include "common/options/address.h"
#include "router/http/client.h"
#include "router/map/agent.h"

#define TOKEN_MIN 16
#define TOKEN_MAX 256

static const char *const role_names[] = {"none", "read", "write", "admin"};

struct token {
    enum role role;
    char name[NAME_MAX_LEN + 1];
    char secret[TOKEN_MAX + 1]; /* padded with zeros */
};

struct tokens {
    GArray *list;
};

/* Takes the same time wherever the first wrong byte is. */
static const struct token *token_find(const struct tokens *tokens, const char *secret)
{
    size_t len = strlen(secret);
    const struct token *found = NULL;
    for (size_t i = 0; len <= TOKEN_MAX && i < tokens->list->len; i++) {
        const struct token *token = &g_array_index(tokens->list, struct token, i);
        unsigned difference = 0;
        for (size_t at = 0; at <= len; at++)
            difference |= (uint8_t)(token->secret[at] ^ secret[at]);
        found = difference ? found : token;
    }
    return found;
}

/* No message repeats a word of the line, which may be a secret in the wrong column. */
static bool token_add(struct tokens *tokens, const char *line, struct error *error)
{
    g_auto(GStrv) words = g_regex_split_simple("\\s+", line, 0, 0);
    size_t count = 0;
    while (words[count] && words[count][0] != '#')
        count++;
    if (!count)
        return true;
    struct token token = {ROLE_ADMIN};
    while (token.role && g_ascii_strcasecmp(words[0], role_names[token.role]) != 0)
        token.role--;
    if (!token.role || count < 2 || count > 3)
        return error_set(error, ERR_BAD_FILE,
                         "expected ROLE TOKEN [NAME], where ROLE is read, write or admin");
    if (strlen(words[1]) < TOKEN_MIN || strlen(words[1]) > TOKEN_MAX || !http_token_check(words[1], error))
        return error_set(error, ERR_BAD_FILE,
                         "a token is %d to %d ASCII characters; try: openssl rand -hex 24", TOKEN_MIN,
                         TOKEN_MAX);
    if (token_find(tokens, words[1]))
        return error_set(error, ERR_BAD_FILE, "this token is also on an earlier line");
    const char *name = count == 3 ? words[2] : role_names[token.role];
    if (!name_check("name", slice_text(name), error))
        return error_set(error, ERR_BAD_FILE, "a name is 1 to %d letters, digits, _, - and .", NAME_MAX_LEN);
    g_strlcpy(token.name, name, sizeof token.name);
    g_strlcpy(token.secret, words[1], sizeof token.secret);
    g_array_append_val(tokens->list, token);
    return true;
}

struct tokens *tokens_parse(const char *text, struct error *error)
{
    struct tokens *tokens = g_new(struct tokens, 1);
    tokens->list = g_array_new(FALSE, FALSE, sizeof(struct token));
    g_auto(GStrv) lines = g_regex_split_simple("\\R", text, 0, 0);
    bool ok = true;
    for (size_t i = 0; ok && lines[i]; i++)
        ok = token_add(tokens, g_strstrip(lines[i]), error) || error_prefix(error, "line %zu", i + 1);
    if (ok && (tokens->list->len || error_set(error, ERR_BAD_FILE, "the file holds no token")))
        return tokens;
    tokens_free(tokens);
    return NULL;
}

void tokens_free(struct tokens *tokens)
{
    g_array_unref(tokens->list);
    g_free(tokens);
}

const char *tokens_own(const struct tokens *tokens)
{
    for (size_t i = 0; tokens && i < tokens->list->len; i++)
        if (g_array_index(tokens->list, struct token, i).role == ROLE_ADMIN)
            return g_array_index(tokens->list, struct token, i).secret;
    return NULL;
}

static bool same_site_check(const struct credentials *from, struct error *error)
{
    /* A site that points its own name at 127.0.0.1 is "the same origin" to a browser; only Host shows it. */
    struct address host;
    if (from->host && !(address_parse(from->host, &host) && host_is_loopback(host.host)))
        return error_set(error, ERR_FORBIDDEN,
                         "without a token file, Host must be localhost or a loopback address");
    bool foreign_origin = from->origin && !(from->host && g_str_has_prefix(from->origin, "http://") &&
                                            strcmp(from->origin + strlen("http://"), from->host) == 0);
    /* <script> and <img> send no Origin. Following a link shows the page nothing. */
    bool embedded = from->fetch_site && g_str_has_suffix(from->fetch_site, "-site") &&
                    g_strcmp0(from->fetch_mode, "navigate") != 0;
    return !(foreign_origin || embedded) ||
           error_set(error, ERR_FORBIDDEN, "without a token file, requests from another Origin are refused");
}

bool auth_check(const struct tokens *tokens, const struct credentials *from, enum role needed,
                const char **actor, struct error *error)
{
    *actor = "anonymous";
    if (!tokens)
        return same_site_check(from, error);
    if (needed == ROLE_NONE)
        return true;
    const char *header = from->authorization;
    if (!header || g_ascii_strncasecmp(header, "Bearer ", 7) != 0)
        return error_set(error, ERR_UNAUTHORIZED, "a token is required: send Authorization: Bearer TOKEN");
    const struct token *token = token_find(tokens, header + 7 + strspn(header + 7, " "));
    if (!token)
        return error_set(error, ERR_UNAUTHORIZED, "the token is not valid");
    *actor = token->name;
    return token->role >= needed ||
           error_set(error, ERR_FORBIDDEN, "this needs the %s role; the token has %s", role_names[needed],
                     role_names[token->role]);
}
