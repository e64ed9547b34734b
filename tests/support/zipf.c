#include "tests/support/zipf.h"

#include <math.h>

#define EXPONENT 0.99
#define WRITES_ONE_IN 10

struct zipf {
    const struct partdir_table *table;
    double below[ZIPF_KEYS]; /* the weight of each key and those before it */
    GPtrArray *threads;
    gint stopping;
    gint seeds;

    GMutex lock;
    GHashTable *served; /* an agent's interned id to its count */
    unsigned requests;
    const char *fault;
};

static unsigned key_draw(const struct zipf *zipf, GRand *random)
{
    double point = g_rand_double(random) * zipf->below[ZIPF_KEYS - 1];
    unsigned low = 0;
    for (unsigned high = ZIPF_KEYS - 1; low < high;)
        if (zipf->below[(low + high) / 2] < point)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    return low;
}

static void *client_run(void *context)
{
    struct zipf *zipf = context;
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)g_atomic_int_add(&zipf->seeds, 1));
    char problem[PARTDIR_MESSAGE_MAX] = "";
    struct partdir_call call = PARTDIR_CALL_INIT;
    call.error = problem;
    while (!g_atomic_int_get(&zipf->stopping)) {
        char key[16];
        size_t len = (size_t)g_snprintf(key, sizeof key, "k%05u", key_draw(zipf, random));
        struct partdir_value value = {0};
        enum partdir_status status = g_rand_int_range(random, 0, WRITES_ONE_IN)
                                         ? partdir_get(zipf->table, key, len, "", 0, &call, &value)
                                         : partdir_put(zipf->table, key, len, "", 0, key, len, &call, NULL);
        bool ok = status == PARTDIR_NOT_FOUND ||
                  (status == PARTDIR_OK && (!value.data || g_str_equal(value.data, key)));
        free(value.data);
        struct partdir_route route;
        ok = ok && partdir_route(zipf->table, key, len, &route) == PARTDIR_OK;
        LOCK_SCOPE(&zipf->lock);
        if (!ok) {
            zipf->fault = textf("key %s: %s: %s", key, partdir_strerror(status), problem);
            break;
        }
        void *id = (void *)g_intern_string(route.owner->id);
        g_hash_table_insert(zipf->served, id,
                            GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(zipf->served, id)) + 1));
        zipf->requests++;
    }
    return NULL;
}

struct zipf *zipf_start(const struct partdir_table *table, unsigned clients)
{
    struct zipf *zipf = g_new0(struct zipf, 1);

    zipf->table = table;
    zipf->threads = g_ptr_array_new();
    zipf->served = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < ZIPF_KEYS; i++)
        zipf->below[i] = (i ? zipf->below[i - 1] : 0) + pow(i + 1, -EXPONENT);
    while (clients--)
        g_ptr_array_add(zipf->threads, g_thread_new("zipf", client_run, zipf));
    return zipf;
}

void zipf_stop(struct zipf *zipf)
{
    g_atomic_int_set(&zipf->stopping, true);
    for (size_t i = 0; i < zipf->threads->len; i++)
        g_thread_join(zipf->threads->pdata[i]);
    g_ptr_array_unref(zipf->threads);
    g_hash_table_unref(zipf->served);
    g_free(zipf);
}

/* True, with the skew, once there have been enough requests. */
static bool skew_take(struct zipf *zipf, unsigned agents, unsigned requests, double *skew, const char **fault)
{
    LOCK_SCOPE(&zipf->lock);
    g_autoptr(GList) counts = g_hash_table_get_values(zipf->served);
    *skew = 0;
    for (const GList *count = counts; count; count = count->next)
        *skew = MAX(*skew, (double)GPOINTER_TO_UINT(count->data) * agents / zipf->requests);
    *fault = zipf->fault;
    return zipf->fault || zipf->requests >= requests;
}

double zipf_skew(struct zipf *zipf, unsigned agents, unsigned requests)
{
    g_mutex_lock(&zipf->lock);
    g_hash_table_remove_all(zipf->served);
    zipf->requests = 0;
    g_mutex_unlock(&zipf->lock);
    double skew;
    const char *fault;
    WAIT_UNTIL(skew_take(zipf, agents, requests, &skew, &fault));
    if (fault)
        check_fail("%s", fault);
    return skew;
}
