/* Makes memfds that neither side can shrink under the other. */
#include "proto/memfd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

bool memfd_may_reach(uint64_t bytes)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

int memfd_of_size(const char *name, uint64_t bytes)
{
    if (!memfd_may_reach(bytes))
        return -1;
    const int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || (ftruncate(fd, (off_t)bytes) == 0 &&
                   fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0))
        return fd;
    const int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

const char *memfd_strerror(int cause)
{
    return cause == EFBIG
               ? "shared memory counts as a file, and this is past `ulimit -f`; raise that"
               : strerror(cause);
}
