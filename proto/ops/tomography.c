/* The syntax of back-projection. */
#include "proto/op.h"

const struct op_spec tomography_specs[] = {
    {0},
};
