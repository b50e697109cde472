/* The syntax of weighted sums. */
#include "proto/op.h"

const struct op_spec integrate_specs[] = {
    {0},
};
