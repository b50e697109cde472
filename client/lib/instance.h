/* Turns the name of a socket into its address. */
#ifndef LIB_INSTANCE_H
#define LIB_INSTANCE_H

#include "client/lib/address.h"

/*
 * `name` is a path, "@N" for the instance gpuimgd@N, "@any" for the least loaded, or NULL for the
 * default. Choosing takes at most half of `timeout_ms`, which leaves the rest for connecting.
 */
int instance_resolve(const char *name, int timeout_ms, struct address *address);

/*
 * Calls `ask` with the address that `name` stands for. For "@any" it does so with each instance's,
 * until one succeeds.
 */
typedef int instance_fn(const struct address *address, void *context, struct error *error);
int instance_ask(const char *name, instance_fn *ask, void *context, struct error *error);

#endif
