/*
 * How an operation becomes stages while a plan is made. This is where an operation checks its
 * input, works out its output's shape and prepares constants. Arguments and tables come from a
 * client that is not trusted: a plan that is accepted must stay in bounds whatever the frames hold.
 */
#ifndef KERNELS_BUILDER_H
#define KERNELS_BUILDER_H

#include "kernels/stage.h"
#include "proto/layout.h"
#include "proto/op.h"

struct builder;

/* Adds an operation's stages. Returns GPUIMG_OK or `builder_error(builder)->code`. */
struct op_lowering {
    const char *name;
    int (*lower)(struct builder *builder, const struct op_call *call);
};

/* Each ends with a row that has no name. */
#define OP_DECLARE_LOWERINGS(name, title) extern const struct op_lowering name##_ops[];
OP_FAMILIES(OP_DECLARE_LOWERINGS)
#undef OP_DECLARE_LOWERINGS

/*
 * A table in host memory, without padding. It is constant, and lasts while the plan is made. A job
 * input has only a name and a shape, and reaches only the operations that say they take one.
 */
struct table {
    const char *name;
    struct shape shape;
    int64_t frames;
    const void *data; /* NULL for a job input */
};

static inline int64_t table_samples(const struct table *table)
{
    return table->frames * table->shape.height * table->shape.width * table->shape.channels;
}

struct error *builder_error(struct builder *builder);

/* Refuses the plan. The operation's name is put before the message. */
#define builder_refuse(builder, ...) fail(builder_error(builder), GPUIMG_ERR_REFUSED, __VA_ARGS__)

/* The frames that reach the operation. */
struct shape builder_shape(const struct builder *builder);

/* The most work for one pass on this back end. It may decide how work is cut, never a result. */
double builder_pass_work(const struct builder *builder);

/* Whether the plan's client has left. A long loop should then end early, with any result. */
bool builder_is_abandoned(const struct builder *builder);

/* The table that an argument names, or NULL if it was not given. */
const struct table *builder_table(const struct builder *builder, const struct op_call *call,
                                  int param);

/* For arguments that the operation checks itself: the chain's tables, and the numbers in a row. */
uint32_t builder_table_count(const struct builder *builder);
const struct table *builder_table_at(const struct builder *builder, int index);
uint32_t builder_row_width(const struct builder *builder);

/*
 * Appends a stage with zeroed params, or returns NULL with the error set, as for an output past the
 * hard limits. The caller fills in the params, and the fields of the stage that it needs.
 */
struct stage *builder_add(struct builder *builder, const struct stage_kind *kind, struct shape out,
                          size_t params_size);

/*
 * Makes a job input an operand of the stage that the operation has added or joined. Returns its
 * index in `stage_io.operands`, which is the same if it is one already; or a negative error.
 */
int builder_add_operand(struct builder *builder, const struct table *input);

/* Whether those frames are f16, which `builder_shape` calls u16. */
bool builder_has_f16(const struct builder *builder);

/*
 * For fusing: the stage before, if it is of this kind and nothing else reads its output. The caller
 * may then change its params, kind and `out` instead of adding a stage. The bits must not change.
 */
struct stage *builder_previous(struct builder *builder, const struct stage_kind *kind);

/*
 * Numbers that decide no shape, such as an angle or a gain, reach a stage through a binder. The
 * lowering adds or joins the stage without reading them, and the binder writes them into `params`.
 *
 * A binder depends on nothing but its arguments, and allocates nothing. It takes any numbers in the
 * ranges of the operation's spec, or refuses them with `error`. A fused stage's binders run in the
 * chain's order, and together they replace all that other numbers have left in `params`.
 *
 * An argument with `may_vary` can be a $name. The binders then run again for each job or frame, on
 * a copy of `params`. Such a stage has a group of 1, one pass, and no pointer into its own params.
 *
 * A lowering may also have a shortcut, which reads the numbers to choose a quicker stage, or none.
 * That suits only numbers that are constant, so the binder must be right for those values too.
 */
typedef int bind_function(void *params, const void *context, const double *numbers,
                          struct error *error);

struct binder {
    bind_function *bind;
    const void *context; /* what else it needs, which the plan copies */
    size_t context_size;
    const struct op_call *call;
    int first, count; /* the arguments of `call` that are its numbers */

    /*
     * If the numbers move the stage's footprint: stand-ins for those that vary, by which tiles are
     * chosen. They should give footprints as large as the usual numbers do. Otherwise NULL.
     */
    const double *typical;

    /* If set, its numbers are not arguments but these entries of a job's row, and any finite ones.
     */
    const int *row_indices;
};

/* Gives a binder to the stage that has these params, and binds the numbers that the chain gives. */
int builder_bind(struct builder *builder, void *params, struct binder binder);

/*
 * Makes `bytes` of constant data for a stage, counted as table memory. `fill` writes it in zeroed
 * host memory and returns GPUIMG_OK or an error that it has set. Returns the 256-byte aligned
 * address at which the back end's kernels find it, or NULL with the error set. The plan owns it.
 */
const void *builder_constant(struct builder *builder, uint64_t bytes,
                             int (*fill)(void *data, const void *context), const void *context);

/* builder_constant for data that is ready. */
const void *builder_copy(struct builder *builder, const void *data, uint64_t bytes);

/* Counts other memory that a stage keeps as table memory too. */
int builder_charge(struct builder *builder, uint64_t bytes);

#endif
