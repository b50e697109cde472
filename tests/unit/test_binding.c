/* Numbers that are bound into a copy of a stage's params give the bits of a plan made with them. */
#include "tests/unit/plans.h"

#include "kernels/orient/orient.h"
#include "kernels/pixel/point.h"
#include "kernels/resample/warp.h"

#define MOST_NUMBERS 9

union params {
    struct orient orient;
    struct point point;
    struct warp warp;
};

static struct error error;

static int bind_copy(const struct plan *plan, const struct stage *stage, const double *numbers,
                     union params *copy)
{
    memcpy(copy, stage->params, stage->params_size);
    return bindings_apply(&plan->bindings, stage->params, numbers, copy, &error);
}

/* Bytes of noise. As f32 they start with -0 and with a NaN that has a payload. */
static struct view make_input(struct shape shape)
{
    const struct view in = make_frames(shape, 1);
    uint32_t state = 1;
    for (int64_t i = 0; i < in.frame_stride; i++)
        in.data[i] = (state = state * 1664525 + 1013904223) >> 24;
    memcpy(in.data, (uint32_t[]){0x80000000, 0xffc00123}, 2 * sizeof(uint32_t));
    return in;
}

/* Runs a plan on noise: as it is, or with `numbers` bound into copies of its params. */
static struct view run(const struct plan *plan, struct shape input, const double *numbers)
{
    struct view frame = make_input(input);
    const struct stage *stage;
    for (int i = 0; (stage = stage_at(plan, i)); i++) {
        union params copy;
        if (numbers)
            assert_int_equal(bind_copy(plan, stage, numbers, &copy), GPUIMG_OK);
        const struct stage_io io = {.in = frame, .out = make_frames(stage->out, 1), .frames = 1};
        stage->kind->cpu(numbers ? &copy : stage->params, &io);
        free(frame.data);
        frame = io.out;
    }
    return frame;
}

static bool same_bits(struct view a, struct view b)
{
    const bool same = a.frame_stride == b.frame_stride && !memcmp(a.data, b.data, a.frame_stride);
    free(a.data);
    free(b.data);
    return same;
}

/* `numbers` for the $names in `chain` make it `wanted`. */
static const struct {
    const char *frame, *chain, *wanted;
    double numbers[MOST_NUMBERS];
} cases[] = {
    {"23x17:u8x3", "rotate $a expand=0", "rotate -401.5 expand=0", {-401.5}},
    {"17x17:u8", "rotate $a expand=0 interp=nearest", "rotate 90", {90}},
    {"23x17:u16", "rotate $a expand=0", "copy", {720}},
    {"23x17:u16",
     "affine $m size=30x9",
     "affine 0.9 0.2 -3 0.1 1.1 2 size=30x9",
     {0.9, 0.2, -3, 0.1, 1.1, 2}},
    {"23x17:u8", "affine $m inverse=1", "affine 1 0 4 0 1 -2.5 inverse=1", {1, 0, 4, 0, 1, -2.5}},
    {"23x17:i16",
     "perspective $h",
     "perspective 8 1 0 0 9 4 0.01 0.02 8",
     {8, 1, 0, 0, 9, 4, 0.01, 0.02, 8}},
    {"23x17:u8", "crop $x $y 9 8", "crop 14 9 9 8", {14, 9}},
    {"23x17:u8x3",
     "flip h ! crop $x $y 15 12 ! rotate 90 ! crop $u $v 7 6 ! flip v",
     "flip h ! crop 8 0 15 12 ! rotate 90 ! crop 5 9 7 6 ! flip v",
     {8, 0, 5, 9}},
    {"23x17:u16", "convert u8 scale=$g offset=$b", "convert u8 scale=0.004 offset=-3", {0.004, -3}},
    {"23x17:u8x3",
     "convert i16 scale=$a offset=$b ! channels 2,0 ! convert i16 offset=$c ! convert f32 scale=$d",
     "convert i16 scale=-70 offset=9 ! channels 2,0 ! convert f32 scale=0.1",
     {-70, 9, 0, 0.1}},
    {"23x17:f32", "convert f32 scale=$g", "convert f32", {1}},
    {"23x17:u8",
     "crop $x $y 16 16 ! convert f32 scale=$g offset=$b ! rotate $a expand=0 ! crop $u $v 8 8",
     "crop 7 1 16 16 ! convert f32 scale=2 offset=5 ! rotate 77 expand=0 ! crop 4 6 8 8",
     {7, 1, 2, 5, 77, 4, 6}},
};

static void other_numbers_give_the_bits_of_constants(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct plan *plan = make_plan(cases[i].chain, cases[i].frame);
        struct plan *wanted = make_plan(cases[i].wanted, cases[i].frame);
        const struct shape in = stage_at(plan, 0)->in;
        const bool right = same_bits(run(plan, in, cases[i].numbers), run(wanted, in, NULL));
        if (!right)
            print_error("%s\n", cases[i].wanted);
        assert_true(right);
        plan_destroy(plan);
        plan_destroy(wanted);
    }
}

static void assert_binding_refused(const char *chain, const double *numbers, const char *message)
{
    struct plan *plan = make_plan(chain, "23x17:u8");
    union params copy;
    assert_refused(bind_copy(plan, stage_at(plan, 0), numbers, &copy), &error, GPUIMG_ERR_REFUSED,
                   message);
    plan_destroy(plan);
}

static void bad_numbers_are_refused(void **state)
{
    (void)state;
    assert_binding_refused("affine $m", (double[]){1, 2, 0, 2, 4, 0}, "is singular");
    assert_binding_refused("perspective $h", (double[9]){0}, "is singular");
    assert_binding_refused("crop $x $y 9 8", (double[]){15, 0}, "9x8 at 15,0 does not lie inside");
    assert_binding_refused("crop 0 0 9 8 ! transpose ! crop 0 $y 4 4", (double[]){6},
                           "4x4 at 0,6 does not lie inside the 8x9 frame");
}

static void constants_take_shortcuts(void **state)
{
    (void)state;
    struct plan *plan = make_plan("convert u8 ! rotate 90 ! rotate 180 expand=0", "23x17:u8");
    assert_string_equal(stage_at(plan, 0)->kind->name, "orient");
    assert_null(stage_at(plan, 1));
    plan_destroy(plan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_numbers_give_the_bits_of_constants),
        cmocka_unit_test(bad_numbers_are_refused),
        cmocka_unit_test(constants_take_shortcuts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
