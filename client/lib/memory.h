/* Anonymous shared memory that can be handed to the daemon. */
#ifndef LIB_MEMORY_H
#define LIB_MEMORY_H

#include <stdint.h>

/* Makes a memfd whose size is sealed. `*fd` is -1 after a failure. */
int memory_create(const char *name, uint64_t bytes, int *fd);

int memory_map(int fd, uint64_t bytes, void **data);

#endif
