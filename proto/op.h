/*
 * The syntax of operations. One table drives the library's parser, its help text and the daemon's
 * validation. What an operation computes is in kernels/.
 */
#ifndef PROTO_OP_H
#define PROTO_OP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/error.h"

#define OP_NAME_SIZE 24
#define OP_MAX_PARAMS 16

/* Every argument travels as a list of doubles, which are finite unless its row says otherwise. */
enum param_kind {
    PARAM_INTEGER,
    PARAM_REAL,
    PARAM_CHOICE,     /* one of `choices`; its value is the word's index */
    PARAM_SIZE,       /* WxH, as two integers */
    PARAM_TABLE,      /* @name; its value is an index into the plan's tables */
    PARAM_TEXT,       /* stays in the library, which compiles it into a PARAM_PROGRAM */
    PARAM_PROGRAM,    /* never typed; any doubles, which the operation itself must validate */
    PARAM_EXPRESSION, /* typed as text, and travels as the bytecode of calc.h */
};

struct param_spec {
    const char *name; /* lower case; every argument can be given as name=value */
    enum param_kind kind;
    bool positional; /* may also be given bare, in table order */
    bool required;
    bool may_vary;     /* it may be a $name, whose number comes with each job */
    bool may_be_nan;   /* that needs FEATURE_NAN */
    bool may_be_input; /* a table that may be a job input instead */
    uint32_t entries;  /* if set, a lone $name here stands for this many arguments in a row */
    uint32_t min_count, max_count; /* for a list with commas; both 0 for a single value */
    double min, max;               /* inclusive; both 0 for any finite number */
    double fallback;               /* the value when the argument is not given */
    bool no_fallback;              /* the default is not a constant, so `help` explains it */
    const char *choices;           /* "nearest|linear|cubic" */
    const char *help;
    uint64_t features;    /* that a daemon needs if the argument is given; see feature.h */
    double features_from; /* if set, only values from this one on need them, such as new choices */
};

/* Arguments and choices travel by position, so a released operation only ever appends to them. */
struct op_spec {
    const char *name;
    const char *summary; /* one line */
    const char *details; /* a paragraph, or NULL */
    const char *example;
    struct param_spec params[OP_MAX_PARAMS];
};

/* X(name, title): `name_specs` is in proto/ops/name.c, and `name_ops` in kernels/name/. */
#define OP_FAMILIES(X)                             \
    X(orient, "Orientation")                       \
    X(resample, "Geometry")                        \
    X(pixel, "Pixels")                             \
    X(calc, "Arithmetic")                          \
    X(filter, "Filters")                           \
    X(format, "Formats for encoders and networks") \
    X(compress, "Compression")                     \
    X(mosaic, "Sensor correction")                 \
    X(reduce, "Projections and statistics")        \
    X(integrate, "Weighted sums")                  \
    X(tomography, "Tomography")                    \
    X(geo, "Map projection")                       \
    X(ultrasound, "Ultrasound")                    \
    X(visibility, "Visibility")

/* Each ends with a row that has no name. */
#define OP_DECLARE_SPECS(name, title) extern const struct op_spec name##_specs[];
OP_FAMILIES(OP_DECLARE_SPECS)
#undef OP_DECLARE_SPECS

/* The operation at `index` and its family's title, or NULL past the last. */
const struct op_spec *op_spec_at(size_t index, const char **family);
const struct op_spec *op_spec_find(const char *name);
unsigned op_param_count(const struct op_spec *spec);

/* Whether one of the arguments is free text or an expression. */
bool op_takes_text(const struct op_spec *spec);

/* Whether `fallback` stands for the argument when it is not given. */
bool param_has_default(const struct param_spec *param);

/* The choice at `index`, which is not terminated, and its length; or NULL past the last. */
const char *param_choice(const struct param_spec *param, size_t index, size_t *length);

/* Checks an argument's length and ranges. Fails with GPUIMG_ERR_CHAIN. */
int param_check(const struct param_spec *param, const double *values, size_t count,
                struct error *error);

/* The features that a daemon needs for an argument with these values. */
uint64_t param_features(const struct param_spec *param, const double *values, size_t count);

/* An operation with checked arguments, indexed like `spec->params`. */
struct op_call {
    const struct op_spec *spec;
    struct op_arg {
        const double *values;
        size_t count; /* 0 if not given */
    } args[OP_MAX_PARAMS];
    uint32_t varying; /* a bit for each that is a $name; its value is an index into a job's row */
};

static inline bool op_varies(const struct op_call *call, int param)
{
    return call->varying >> param & 1;
}

static inline bool op_given(const struct op_call *call, int param)
{
    return call->args[param].count > 0;
}

/* The argument's first value; or its default, if it was not given or varies. */
static inline double op_real(const struct op_call *call, int param)
{
    return op_given(call, param) && !op_varies(call, param) ? call->args[param].values[0]
                                                            : call->spec->params[param].fallback;
}

static inline int64_t op_integer(const struct op_call *call, int param)
{
    return (int64_t)op_real(call, param);
}

#endif
