/* What the rest of the library needs of the handles in gpuimg_chain.h. */
#ifndef LIB_CHAIN_VIEW_H
#define LIB_CHAIN_VIEW_H

#include "client/lib/compile.h"
#include "gpuimg_chain.h"

/* Holds the longest list of choices that any argument takes, with its commas. */
#define CHOICES_SIZE 64

const struct op_source *operation_source(const struct gpuimg_operation *operation);

#endif
