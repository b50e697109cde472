/* Turns weighted sums into stages. */
#include "kernels/builder.h"

const struct op_lowering integrate_ops[] = {
    {0},
};
