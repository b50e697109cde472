/* Keeps the values of unfinished jobs, as the rows that the daemon reads. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/lib/api.h"
#include "client/lib/descriptors.h"
#include "client/lib/values.h"
#include "proto/memfd.h"

/* Rows are put together in a buffer of this many numbers, and written a buffer at a time. */
#define CHUNK_NUMBERS 2048

/* A job with more values than this gives their memory back when it completes. */
#define MAX_IDLE_BYTES (64 << 10)

_Static_assert(CHUNK_NUMBERS >= GPUIMG_MAX_VALUES * OP_MAX_PARAMS, "a row must fit a chunk");

/* What one cell of the ring has. Its piece of the file is used again by that cell's later jobs. */
struct kept {
    uint64_t bytes; /* of its present job's rows */
    uint64_t offset, capacity;
    double numbers[ANNEX_NUMBERS];
};

struct value_store {
    int file;
    uint64_t end; /* of the pieces that have been given out */
    uint32_t depth;
    struct kept cells[];
};

int value_store_create(uint32_t depth, struct value_store **store)
{
    struct value_store *made = calloc(1, sizeof *made + depth * sizeof *made->cells);
    if (!made)
        return api_fail(GPUIMG_ERR_NO_MEMORY, "no memory for values");
    standard_streams_reserve();
    made->file = memfd_create("gpuimg-values", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    standard_streams_restore();
    if (made->file < 0) {
        const int status = api_fail_errno("cannot make shared memory for values");
        free(made);
        return status;
    }
    made->depth = depth;
    *store = made;
    return GPUIMG_OK;
}

void value_store_destroy(struct value_store *store)
{
    if (store)
        close(store->file);
    free(store);
}

int value_store_file(const struct value_store *store)
{
    return store->file;
}

/* Makes the rows of `count` frames from `first` on. A variable with fewer rows is repeated. */
static void join_rows(const struct given_values *given, uint64_t first, uint64_t count, double *to)
{
    const struct variables *variables = given->variables;
    for (uint64_t frame = first; frame < first + count; frame++) {
        for (uint32_t i = 0; i < variables->count; i++) {
            const uint32_t width = variables->each[i].width;
            const uint64_t row = given->each[i].rows > 1 ? frame / variables->groups[i] : 0;
            to = mempcpy(to, given->each[i].numbers + row * width, width * sizeof *to);
        }
    }
}

static bool write_rows(int file, uint64_t offset, const struct given_values *given, uint64_t rows)
{
    double chunk[CHUNK_NUMBERS];
    const uint64_t most = CHUNK_NUMBERS / given->row_width;
    for (uint64_t first = 0; first < rows; first += most) {
        const uint64_t count = rows - first < most ? rows - first : most;
        const size_t bytes = count * given->row_width * sizeof *chunk;
        join_rows(given, first, count, chunk);
        errno = ENOSPC; /* what a short write means */
        if (pwrite(file, chunk, bytes, (off_t)offset) != (ssize_t)bytes)
            return false;
        offset += bytes;
    }
    return true;
}

static void free_piece(const struct value_store *store, const struct kept *kept)
{
    if (kept->capacity)
        fallocate(store->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)kept->offset,
                  (off_t)kept->capacity);
}

/* Pieces at least double, so the file's size stays in proportion. Unused parts take no memory. */
static void make_room(struct value_store *store, struct kept *kept)
{
    if (kept->bytes <= kept->capacity)
        return;
    free_piece(store, kept);
    kept->offset = store->end;
    kept->capacity = kept->bytes > 2 * kept->capacity ? kept->bytes : 2 * kept->capacity;
    store->end += kept->capacity;
}

int value_store_keep(struct value_store *store, uint64_t job, const struct given_values *given,
                     struct job_entry *entry)
{
    struct kept *kept = &store->cells[job % store->depth];
    kept->bytes = entry->value_rows * given->row_width * sizeof(double);
    if (kept->bytes <= sizeof kept->numbers) {
        join_rows(given, 0, entry->value_rows, kept->numbers);
        return GPUIMG_OK;
    }
    make_room(store, kept);
    entry->values_offset = kept->offset;
    if (memfd_may_reach(kept->offset + kept->bytes) &&
        write_rows(store->file, kept->offset, given, entry->value_rows))
        return GPUIMG_OK;
    const int cause = errno;
    free_piece(store, kept);
    return api_fail(cause == EFBIG ? GPUIMG_ERR_SYSTEM : GPUIMG_ERR_NO_MEMORY,
                    "cannot keep %s of values: %s", size_text(kept->bytes).text,
                    memfd_strerror(cause));
}

void value_store_fill_annex(const struct value_store *store, uint64_t job, struct ring_annex *annex)
{
    const struct kept *kept = &store->cells[job % store->depth];
    if (annex && kept->bytes <= sizeof kept->numbers)
        memcpy(annex->numbers, kept->numbers, kept->bytes);
}

void value_store_forget(struct value_store *store, uint64_t job)
{
    const struct kept *kept = &store->cells[job % store->depth];
    if (kept->bytes > MAX_IDLE_BYTES)
        free_piece(store, kept);
}
