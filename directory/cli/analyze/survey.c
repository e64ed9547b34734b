#include "directory/cli/analyze/survey.h"

#include "directory/records/names.h"

#define COLUMNS_MAX 64
#define PARTS_MAX 8
#define PROGRESS_EVERY 65536
#define NAME_BYTES 1024

/* A field that some candidate needs, and its value in the row being read. */
struct column {
    char *name;
    uint64_t row; /* the last that had it, from 1 */
    bool exact;   /* as in a load, that spelling of the name beats any other */
    enum rowfile_kind kind;
    size_t len;
    uint8_t text[PARTDIR_KEY_MAX];
};

/* A name as the file spells it, with a bit for each column that it fills. */
struct spelling {
    struct slice name;
    uint64_t columns, exact;
    bool considered;       /* as a candidate */
    struct spelling *next; /* what followed it last time, which spares most lookups */
};

struct parts {
    size_t count;
    struct column *columns[PARTS_MAX];
};

struct pass {
    struct survey *survey;
    const struct survey_request *request;
    const struct rowfile *file;
    uint64_t row;
    GHashTable *spellings;
    struct spelling row_start, *previous;
    size_t column_count;
    struct column columns[COLUMNS_MAX];
    struct parts parts[SURVEY_CANDIDATES];
    struct parts wholes[SURVEY_CANDIDATES]; /* the field that is named "a+b", if there is one */
    struct buf key;
};

static struct column *column_add(struct pass *pass, const char *name)
{
    for (size_t i = 0; i < pass->column_count; i++)
        if (g_str_equal(pass->columns[i].name, name))
            return &pass->columns[i];
    if (pass->column_count == COLUMNS_MAX)
        return NULL;
    pass->columns[pass->column_count].name = g_strdup(name);
    return &pass->columns[pass->column_count++];
}

static void candidate_enter(struct pass *pass, struct parts parts)
{
    pass->parts[pass->survey->candidates->len] = parts;
    g_ptr_array_add(pass->survey->candidates, candidate_new(pass->request->fixtures));
}

static bool key_enter(struct pass *pass, const char *key, struct error *error)
{
    g_auto(GStrv) names = g_strsplit(key, "+", -1);
    struct parts parts = {0}, whole = {1, {column_add(pass, key)}};
    bool fits = whole.columns[0] && g_strv_length(names) <= PARTS_MAX &&
                pass->survey->candidates->len < SURVEY_CANDIDATES;
    for (char **name = names; fits && *name; name++) {
        parts.columns[parts.count] = column_add(pass, *name);
        fits = parts.columns[parts.count++];
    }
    if (!fits)
        return error_set(error, ERR_BAD_REQUEST,
                         "too many keys; compare up to %d, of up to %d fields each and %d in all",
                         SURVEY_CANDIDATES, PARTS_MAX, COLUMNS_MAX - SURVEY_CANDIDATES);
    pass->wholes[pass->survey->candidates->len] = whole;
    candidate_enter(pass, parts.count ? parts : whole);
    return true;
}

static void spelling_match(const struct pass *pass, struct spelling *spelling)
{
    for (size_t i = 0; i < pass->column_count; i++) {
        spelling->columns |= (uint64_t)names_same(spelling->name, pass->columns[i].name) << i;
        spelling->exact |= (uint64_t)slice_equal(spelling->name, slice_text(pass->columns[i].name)) << i;
    }
}

/* Past SURVEY_NAMES a name is not kept, and `spare` stands in for it. */
static struct spelling *spelling_find(struct pass *pass, struct slice name, struct spelling *spare)
{
    struct spelling *spelling = pass->previous->next;
    if (spelling && slice_equal(spelling->name, name))
        return pass->previous = spelling;
    g_autofree char *text = g_strndup(name.len ? (const char *)name.data : "", name.len);
    spelling = g_hash_table_lookup(pass->spellings, text);
    if (!spelling) {
        *spare = (struct spelling){name, .considered = true};
        spelling_match(pass, spare);
        bool room = pass->survey->names->len < SURVEY_NAMES && name.len <= NAME_BYTES;
        if (!room)
            return spare;
        spelling = g_memdup2(spare, sizeof *spare);
        spelling->name = slice_text(text);
        spelling->considered = pass->request->key_count || !*text;
        g_hash_table_insert(pass->spellings, text, spelling);
        g_ptr_array_add(pass->survey->names, g_steal_pointer(&text));
    }
    pass->previous->next = spelling;
    return pass->previous = spelling;
}

static void spelling_consider(struct pass *pass, struct spelling *spelling)
{
    spelling->considered = true;
    /* "ID" is the "id" of earlier rows, unless this row has both. */
    for (size_t i = 0; i < pass->column_count; i++)
        if (spelling->columns >> i & 1 && pass->columns[i].row != pass->row)
            return;
    if (pass->survey->candidates->len == SURVEY_CANDIDATES) {
        pass->survey->left_out++;
        return;
    }
    candidate_enter(pass, (struct parts){1, {column_add(pass, (const char *)spelling->name.data)}});
    spelling_match(pass, spelling);
}

static void on_field(struct slice name, enum rowfile_kind kind, struct slice text, void *context)
{
    struct pass *pass = context;
    struct spelling spare, *spelling = spelling_find(pass, name, &spare);
    if (!spelling->considered && kind != ROWFILE_LIST)
        spelling_consider(pass, spelling);
    for (uint64_t left = spelling->columns; left; left &= left - 1) {
        int index = __builtin_ctzll(left);
        struct column *column = &pass->columns[index];
        bool exact = spelling->exact >> index & 1;
        if (column->row == pass->row && column->exact && !exact)
            continue;
        column->row = pass->row;
        column->exact = exact;
        column->kind = kind;
        column->len = text.len;
        if (text.len && text.len <= sizeof column->text)
            memcpy(column->text, text.data, text.len);
    }
}

/* LACK_COUNT if it has a value that a key can be made of. */
static enum lack column_lack(const struct column *column, uint64_t row)
{
    return column->row != row              ? LACK_MISSING
           : column->kind == ROWFILE_NULL  ? LACK_NULL
           : column->kind == ROWFILE_LIST  ? LACK_LIST
           : !column->len                  ? LACK_EMPTY
           : column->len > PARTDIR_KEY_MAX ? LACK_TOO_LONG
                                           : LACK_COUNT;
}

static enum lack key_make(struct pass *pass, const struct parts *parts, struct slice *key)
{
    pass->key.len = 0;
    for (size_t i = 0; i < parts->count; i++) {
        const struct column *column = parts->columns[i];
        enum lack lack = column_lack(column, pass->row);
        *key = slice_of(column->text, column->len);
        if (lack != LACK_COUNT || parts->count == 1)
            return lack;
        if (i)
            buf_add_byte(&pass->key, CANDIDATE_JOINT);
        buf_add(&pass->key, key->data, key->len);
    }
    *key = buf_slice(&pass->key);
    return key->len > PARTDIR_KEY_MAX ? LACK_TOO_LONG : LACK_COUNT;
}

static bool on_record(const struct rowfile_record *record, void *context, struct error *error)
{
    struct pass *pass = context;
    for (size_t i = 0; pass->row == 1 && i < pass->request->key_count; i++)
        if (pass->wholes[i].columns[0]->row)
            pass->parts[i] = pass->wholes[i];
    for (size_t i = 0; i < pass->survey->candidates->len; i++) {
        struct candidate *candidate = pass->survey->candidates->pdata[i];
        const struct parts *parts = &pass->parts[i];
        struct slice key;
        enum lack lack = key_make(pass, parts, &key);
        if (lack != LACK_COUNT) {
            candidate->lacking[lack]++;
            continue;
        }
        candidate->scalars += parts->count == 1 && parts->columns[0]->kind == ROWFILE_SCALAR;
        candidate_add(candidate, key, record->bytes);
    }
    amount_add(&pass->survey->total, (struct amount){1, (double)record->bytes});
    if (pass->request->progress && pass->row % PROGRESS_EVERY == 0)
        pass->request->progress(pass->file, pass->row);
    pass->row++;
    pass->previous = &pass->row_start;
    return !pass->key.failed || error_no_memory(error);
}

static bool candidate_finish(const struct pass *pass, struct candidate *candidate, const struct parts *parts,
                             struct error *error)
{
    counts_flush(candidate->counts);
    candidate->fields = g_new0(char *, parts->count + 1);
    for (size_t i = 0; i < parts->count; i++) {
        const struct column *column = parts->columns[i];
        const char *field = survey_field(pass->survey, column->name, error);
        if (!field && !column->row)
            return false;
        candidate->fields[i] = g_strdup(field ? field : column->name);
    }
    candidate->name = g_strjoinv("+", candidate->fields);
    /* The rows before a field first appeared lack it too. */
    candidate->lacking[LACK_MISSING] +=
        (uint64_t)(pass->survey->total.rows - candidate->total.rows) - candidate_keyless(candidate);
    return true;
}

static bool pass_run(struct pass *pass, struct rowfile file, struct error *error)
{
    for (size_t i = 0; i < pass->request->key_count; i++)
        if (!key_enter(pass, pass->request->keys[i], error))
            return false;
    const char *hint = pass->request->key_count ? pass->parts[0].columns[0]->name : "";
    file.key_field = *hint ? hint : NULL;
    file.visit_field = on_field;
    file.field_context = pass;
    pass->file = &file;
    bool ok = rowfile_read(&file, on_record, pass, error);
    pass->file = NULL;
    pass->survey->title_lines = file.title_lines;
    for (size_t i = 0; ok && i < pass->survey->candidates->len; i++)
        ok = candidate_finish(pass, pass->survey->candidates->pdata[i], &pass->parts[i], error);
    return ok;
}

struct survey *survey_take(struct rowfile file, const struct survey_request *request, struct error *error)
{
    g_autoptr(Survey) survey = g_new0(struct survey, 1);
    survey->candidates = g_ptr_array_new_with_free_func((GDestroyNotify)candidate_free);
    survey->names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) spellings = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    struct pass pass = {survey, request, .row = 1, .spellings = spellings, .previous = &pass.row_start};
    bool ok = pass_run(&pass, file, error);
    for (size_t i = 0; i < pass.column_count; i++)
        g_free(pass.columns[i].name);
    buf_free(&pass.key);
    return ok ? g_steal_pointer(&survey) : NULL;
}

void survey_free(struct survey *survey)
{
    g_ptr_array_unref(survey->candidates);
    g_ptr_array_unref(survey->names);
    g_free(survey);
}

const char *survey_field(const struct survey *survey, const char *wanted, struct error *error)
{
    AUTO_BUF found = {0};
    struct names_search search = {wanted};
    const char *best = NULL;
    for (size_t i = 0; i < survey->names->len; i++) {
        const char *name = survey->names->pdata[i];
        names_list(&found, slice_text(name));
        if (names_offer(&search, slice_text(name)) && search.matches == 1)
            best = name;
    }
    if (!best)
        names_check(&search, "field", &found, error);
    return best;
}
