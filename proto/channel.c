/* Checks a channel's memory and name, and has the system calls for its lock and its futex. */
#include "proto/channel.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "proto/chunk.h"
#include "proto/clock.h"

/* The publisher wakes this many subscribers, and they wake the rest. So its cost has a limit. */
#define WOKEN_BY_PUBLISHER 4

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

static uint64_t aligned(uint64_t bytes, uint64_t alignment)
{
    return (bytes + alignment - 1) / alignment * alignment;
}

static bool has_dense_frames(const struct channel_format *format)
{
    struct layout dense = format->layout;
    struct error ignored;
    dense.row_stride = dense.frame_stride = 0;
    return type_size(dense.type) && !layout_resolve(&dense, &ignored) &&
           memcmp(&dense, &format->layout, sizeof dense) == 0;
}

int channel_measure(const struct channel_format *format, struct channel_sizes *sizes,
                    struct error *error)
{
    if (format->magic != CHANNEL_MAGIC)
        return fail(error, GPUIMG_ERR_PROTOCOL, "the memory is not a channel's");
    if (format->version != CHANNEL_VERSION)
        return fail(error, GPUIMG_ERR_PROTOCOL,
                    "the channel has version %u, and gpuimg %s knows %d; upgrade it",
                    format->version, GPUIMG_VERSION, CHANNEL_VERSION);
    if (format->compressed > 1 || !has_dense_frames(format))
        return fail(error, GPUIMG_ERR_PROTOCOL, "the channel's frames have no valid layout");
    if (format->frames < 2)
        return fail(error, GPUIMG_ERR_INVALID,
                    "a channel needs at least 2 frames: one to read while the next is written");
    if (format->frames > GPUIMG_MAX_CHANNEL_FRAMES)
        return fail(error, GPUIMG_ERR_LIMIT, "a channel of %u frames is over the limit of %d",
                    format->frames, GPUIMG_MAX_CHANNEL_FRAMES);

    const uint64_t plain = format->layout.frame_stride;
    sizes->place_stride =
        format->compressed ? chunk_stride(plain) : aligned(plain, CHANNEL_PLACE_ALIGNMENT);
    sizes->frame_bytes =
        format->compressed ? sizes->place_stride - sizeof(struct gpuimg_chunk_header) : plain;
    sizes->first_place =
        aligned(sizeof(struct channel_header) + format->frames * sizeof(struct channel_record),
                CHANNEL_FIRST_PLACE_ALIGNMENT);
    sizes->bytes = sizes->first_place + format->frames * sizes->place_stride;
    if (sizes->bytes > GPUIMG_MAX_BUFFER_BYTES)
        return fail(error, GPUIMG_ERR_LIMIT,
                    "a channel of %s is over the limit of %s; give it fewer frames",
                    size_text(sizes->bytes).text, size_text(GPUIMG_MAX_BUFFER_BYTES).text);
    return GPUIMG_OK;
}

int channel_inspect(int fd, struct channel_format *format, struct channel_sizes *sizes,
                    struct error *error)
{
    /* Reading raises SIGBUS past the end of a file that has shrunk, and in a hole in huge pages. */
    const int seals = fcntl(fd, F_GET_SEALS);
    struct statfs system;
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(fd, &system) != 0 ||
        system.f_type != TMPFS_MAGIC)
        return fail(error, GPUIMG_ERR_PROTOCOL, "the channel's memory is not a sealed memfd");
    if (pread(fd, format, sizeof *format, 0) != sizeof *format)
        return fail(error, GPUIMG_ERR_PROTOCOL, "the channel's memory has no header");
    if (channel_measure(format, sizes, error))
        return error->code;
    struct stat file;
    if (fstat(fd, &file) != 0 || (uint64_t)file.st_size != sizes->bytes)
        return fail(error, GPUIMG_ERR_PROTOCOL, "the channel's memory has the wrong size");
    return GPUIMG_OK;
}

int channel_check_name(const char *name, struct error *error)
{
    const size_t length = name ? strnlen(name, GPUIMG_MAX_CHANNEL_NAME + 1) : 0;
    if (!length)
        return fail(error, GPUIMG_ERR_INVALID, "a channel needs a name");
    if (length > GPUIMG_MAX_CHANNEL_NAME)
        return fail(error, GPUIMG_ERR_LIMIT, "a channel's name is limited to %d characters",
                    GPUIMG_MAX_CHANNEL_NAME);
    const size_t good = strspn(name, NAME_CHARACTERS);
    if (good < length)
        return fail(error, GPUIMG_ERR_INVALID,
                    "a channel's name has only ASCII letters, digits, '.', '_' and '-', but "
                    "character %zu is none of those",
                    good + 1);
    return GPUIMG_OK;
}

/* This kind of lock belongs to one open file, so closing other descriptors keeps it. */
bool channel_set_alive(int fd, bool alive)
{
    struct flock lock = {.l_type = alive ? F_WRLCK : F_UNLCK};
    return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

/* Only a write lock is in the way of a read lock, so subscribers' own locks do not show. */
bool channel_is_alive(int fd)
{
    struct flock lock = {.l_type = F_RDLCK};
    return fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

static void wake(struct channel_header *header, int count)
{
    syscall(SYS_futex, &header->news, FUTEX_WAKE, count, NULL, NULL, 0);
}

void channel_announce(struct channel_header *header)
{
    /* Release: a subscriber that sees the new value also sees the change, and so need not sleep. */
    atomic_fetch_add_explicit(&header->news, 1, memory_order_release);
    wake(header, WOKEN_BY_PUBLISHER);
}

void channel_expect(struct channel_header *header, uint64_t number)
{
    /* Relaxed: a subscriber that misses this only sleeps until the frame is announced. */
    atomic_store_explicit(&header->expected, number + 1, memory_order_relaxed);
    wake(header, WOKEN_BY_PUBLISHER);
}

void channel_sleep(struct channel_header *header, uint32_t seen, uint64_t deadline)
{
    const struct timespec until = clock_timespec(deadline);
    const bool woken = syscall(SYS_futex, &header->news, FUTEX_WAIT_BITSET, seen, &until, NULL,
                               FUTEX_BITSET_MATCH_ANY) == 0;
    /* One that was woken for no news wakes nobody, or subscribers would keep each other awake. */
    if (woken && atomic_load_explicit(&header->news, memory_order_relaxed) != seen)
        wake(header, INT_MAX);
}
