#include "tests/bench/peers/bare_rocks.h"

#include <rocksdb/c.h>
#include <unistd.h>

#include "tests/bench/harness/machine.h"
#include "tests/bench/harness/sample.h"
#include "tests/support/files.h"

struct bare_rocks {
    const char *folder;
    rocksdb_t *db;
    rocksdb_writeoptions_t *synced;
    size_t count, next;
    struct bare_row {
        struct sample_key key;
        char value[SAMPLE_VALUE_LEN];
    } rows[];
};

static void problem_refuse(const char *problem)
{
    if (problem)
        check_fail("RocksDB: %s", problem);
}

struct bare_rocks *bare_rocks_open(size_t rows)
{
    struct bare_rocks *rocks = g_malloc(sizeof *rocks + rows * sizeof *rocks->rows);
    *rocks = (struct bare_rocks){scratch_make(), .synced = rocksdb_writeoptions_create(), .count = rows};
    rocksdb_writeoptions_set_sync(rocks->synced, true);
    for (size_t i = 0; i < rows; i++) {
        g_autofree char *value = sample_value(i, SAMPLE_VALUE_LEN);
        rocks->rows[i].key = sample_key(i);
        memcpy(rocks->rows[i].value, value, SAMPLE_VALUE_LEN);
    }
    rocksdb_options_t *options = rocksdb_options_create();
    rocksdb_options_set_create_if_missing(options, true);
    rocksdb_options_set_compression(options, rocksdb_no_compression);
    char *problem = NULL;
    rocks->db = rocksdb_open(options, rocks->folder, &problem);
    problem_refuse(problem);
    rocksdb_options_destroy(options);
    return rocks;
}

void bare_rocks_close(struct bare_rocks *rocks)
{
    rocksdb_close(rocks->db);
    rocksdb_writeoptions_destroy(rocks->synced);
    scratch_remove(rocks->folder);
    g_free(rocks);
}

double bare_rocks_write(struct bare_rocks *rocks, double seconds)
{
    rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
    size_t first = rocks->next;
    double start = seconds_now();
    while (seconds_now() - start < seconds) {
        rocksdb_writebatch_clear(batch);
        for (unsigned i = 0; i < BARE_ROCKS_SYNC_WRITES; i++) {
            const struct bare_row *row = &rocks->rows[rocks->next++ % rocks->count];
            rocksdb_writebatch_put(batch, row->key.text, SAMPLE_KEY_LEN, row->value, SAMPLE_VALUE_LEN);
        }
        char *problem = NULL;
        rocksdb_write(rocks->db, rocks->synced, batch, &problem);
        problem_refuse(problem);
    }
    rocksdb_writebatch_destroy(batch);
    return (double)(rocks->next - first) / (seconds_now() - start);
}

void bare_rocks_settle(const struct bare_rocks *rocks)
{
    disk_settle(getpid(), rocks->folder);
}
