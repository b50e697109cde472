/* Anonymous shared memory. Unlike /dev/shm, it is not limited to 64 MB in a container. */
#ifndef PROTO_MEMFD_H
#define PROTO_MEMFD_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Whether a memfd may have that size; if not, errno is set. A memfd counts as a file, and growing
 * one past `ulimit -f` would end the process by SIGXFSZ.
 */
bool memfd_may_reach(uint64_t bytes);

/*
 * Makes a memfd whose size is sealed, or returns -1 with errno set. No page is touched yet, so a
 * size past the daemon's limits is refused at no cost.
 */
int memfd_of_size(const char *name, uint64_t bytes);

/* strerror, for a failure to size or write shared memory. It names the limit behind EFBIG. */
const char *memfd_strerror(int cause);

#endif
