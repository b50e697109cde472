/*
 * A chain's text as the library reads it, for programs that examine or rewrite chains. None of this
 * needs a daemon.
 *
 * A parsed chain never changes, so threads may share it. It owns the structs and strings that these
 * calls return, and they last until it is destroyed. The library sets each struct's `size`, since a
 * later release may add fields at the end. It may also add kinds: pass over those you do not know.
 */
#ifndef GPUIMG_CHAIN_H
#define GPUIMG_CHAIN_H

#include "gpuimg.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpuimg_chain gpuimg_chain;

/* Fails as gpuimg_chain_check() does. The caller keeps `text`, and may free it. */
int gpuimg_chain_parse(const char *text, gpuimg_chain **chain);

/* Accepts NULL. */
void gpuimg_chain_destroy(gpuimg_chain *chain);

/* The number of branches, or 1 if there are none. */
unsigned gpuimg_chain_outputs(const gpuimg_chain *chain);

/* A piece of the text that was parsed, in bytes from 0. */
struct gpuimg_span {
    size_t start, length;
};

/* ---- Operations ---- */

/* Output N comes from the operations of branch 0, and then those of branch N + 1. */
struct gpuimg_operation {
    size_t size;
    const char *name;        /* as gpuimg_op_name() spells it */
    uint32_t index;          /* in the whole chain */
    uint32_t branch;         /* counted from 1; 0 before the branches */
    struct gpuimg_span span; /* from its name to the end of its last argument */
};

/* The operation at `index`, in the order of the text, or NULL past the last. */
const struct gpuimg_operation *gpuimg_chain_operation(const gpuimg_chain *chain, size_t index);

/* ---- Arguments ---- */

enum gpuimg_argument_kind {
    GPUIMG_ARGUMENT_INTEGER = 1, /* `numbers`, all whole */
    GPUIMG_ARGUMENT_REAL = 2,    /* `numbers` */
    GPUIMG_ARGUMENT_CHOICE = 3,  /* `text`, as the help spells it; a list has commas */
    GPUIMG_ARGUMENT_TABLE = 4,   /* `text` is its name, without the @ */
    GPUIMG_ARGUMENT_TEXT = 5,    /* `text`, without its quotes and escapes */
};

enum gpuimg_argument_flag {
    GPUIMG_ARGUMENT_IS_GIVEN = 1, /* the chain's text has it */
    GPUIMG_ARGUMENT_IS_LIST = 2,  /* it takes a list such as 2,1,0 or a size such as 640x480 */
    GPUIMG_ARGUMENT_VARIES = 4,   /* it comes with each job; `text` is its name, without the $ */
};

/*
 * An argument that was not given has its default. Where the text alone does not settle the value,
 * as when the default depends on the input, `count` is 0, and `text` is NULL unless it varies.
 */
struct gpuimg_argument {
    size_t size;
    const char *name; /* as in name=value, in lower case */
    uint32_t kind;    /* a gpuimg_argument_kind */
    uint32_t flags;   /* of gpuimg_argument_flag */
    const char *text;
    const double *numbers;
    size_t count;
    double least, most;      /* what each number may be; infinite where there is no limit */
    struct gpuimg_span span; /* of the value with its quotes; empty if it was not given */
};

/*
 * One of the arguments that the operation takes, whether it was given or not: by its name, or by
 * its place in the help. NULL if there is none such. `operation` is the library's own, not a copy.
 */
const struct gpuimg_argument *gpuimg_operation_argument(const struct gpuimg_operation *operation,
                                                        const char *name);
const struct gpuimg_argument *gpuimg_operation_argument_at(const struct gpuimg_operation *operation,
                                                           size_t index);

/* ---- References ---- */

enum gpuimg_reference_kind {
    GPUIMG_REFERENCE_TABLE = 1, /* @name */
    GPUIMG_REFERENCE_VALUE = 2, /* $name */
};

/* One place where the text names data that the program must supply. A name may recur. */
struct gpuimg_reference {
    size_t size;
    const char *name;        /* without the @ or $ */
    uint32_t kind;           /* a gpuimg_reference_kind */
    uint32_t operation;      /* its index */
    struct gpuimg_span span; /* what to replace, the @ or $ included, to name something else */
    uint64_t width;          /* of a value: the numbers in one row */
};

/* The reference at `index`, in the order of the text, or NULL past the last. */
const struct gpuimg_reference *gpuimg_chain_reference(const gpuimg_chain *chain, size_t index);

#ifdef __cplusplus
}
#endif

#endif
