/* Turns back-projection into stages. */
#include "kernels/builder.h"

const struct op_lowering tomography_ops[] = {
    {0},
};
