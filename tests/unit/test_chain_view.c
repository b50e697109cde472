/* What gpuimg_chain.h and gpuimg_operation_coordinates() show a C program. */
#include "tests/unit/checks.h"

#include <math.h>
#include <stdlib.h>

#include "client/lib/chain_view.h"
#include "gpuimg_points.h"

enum {
    EAST = GPUIMG_AXES_EAST_FIRST,
    NORTH = GPUIMG_AXES_NORTH_FIRST,
    SWAPS = GPUIMG_AXES_XY_SWAPS,
    ANGLES = GPUIMG_AXES_ANGLES,
};

/* The text is freed at once, which ASan would notice if the chain pointed into it. */
static gpuimg_chain *parse(const char *text)
{
    gpuimg_chain *chain;
    char *copy = strdup(text);
    assert_string_equal(gpuimg_chain_parse(copy, &chain) ? gpuimg_last_error() : "", "");
    free(copy);
    return chain;
}

static void assert_span(const char *text, struct gpuimg_span span, const char *expected)
{
    assert_int_equal(span.length, strlen(expected));
    assert_memory_equal(text + span.start, expected, span.length);
}

static void operations_and_references(void **state)
{
    const char *text = " GRAY!{ flatfield flat=@\"a;b\"  dark=@c ;copy!lut table=\"@c\"}";
    const char *const pieces[] = {"GRAY", "flatfield flat=@\"a;b\"  dark=@c", "copy",
                                  "lut table=\"@c\""};
    const char *const names[] = {"gray", "flatfield", "copy", "lut"};
    const uint32_t branches[] = {0, 1, 2, 2};
    gpuimg_chain *chain = parse(text);
    (void)state;
    assert_int_equal(gpuimg_chain_outputs(chain), 2);
    for (size_t i = 0; i < COUNT(names); i++) {
        const struct gpuimg_operation *op = gpuimg_chain_operation(chain, i);
        assert_true(op->size == sizeof *op && op->index == i && op->branch == branches[i]);
        assert_string_equal(op->name, names[i]);
        assert_span(text, op->span, pieces[i]);
    }
    assert_null(gpuimg_chain_operation(chain, COUNT(names)));

    const char *const tables[] = {"a;b", "c", "c"}, *const typed[] = {"@\"a;b\"", "@c", "\"@c\""};
    const uint32_t owners[] = {1, 1, 3};
    for (size_t i = 0; i < COUNT(tables); i++) {
        const struct gpuimg_reference *reference = gpuimg_chain_reference(chain, i);
        assert_true(reference->size == sizeof *reference && reference->operation == owners[i]);
        assert_int_equal(reference->kind, GPUIMG_REFERENCE_TABLE);
        assert_string_equal(reference->name, tables[i]);
        assert_span(text, reference->span, typed[i]);
    }
    assert_null(gpuimg_chain_reference(chain, COUNT(tables)));
    gpuimg_chain_destroy(chain);
}

static void arguments_given_or_not(void **state)
{
    const char *text = "rotate Value=1,\"2.5\" -9e1";
    gpuimg_chain *chain = parse(text);
    const struct gpuimg_operation *op = gpuimg_chain_operation(chain, 0);
    (void)state;
    const struct gpuimg_argument *deg = gpuimg_operation_argument(op, "DEG");
    assert_ptr_equal(deg, gpuimg_operation_argument_at(op, 0));
    assert_true(deg->kind == GPUIMG_ARGUMENT_REAL && deg->flags == GPUIMG_ARGUMENT_IS_GIVEN);
    assert_true(deg->count == 1 && deg->numbers[0] == -90 && !deg->text);
    assert_true(deg->least == -INFINITY && deg->most == INFINITY);
    assert_span(text, deg->span, "-9e1");

    const struct gpuimg_argument *value = gpuimg_operation_argument(op, "value");
    assert_int_equal(value->flags, GPUIMG_ARGUMENT_IS_GIVEN | GPUIMG_ARGUMENT_IS_LIST);
    assert_true(value->count == 2 && value->numbers[0] == 1 && value->numbers[1] == 2.5);
    assert_span(text, value->span, "1,\"2.5\"");

    const struct gpuimg_argument *expand = gpuimg_operation_argument(op, "expand");
    assert_true(expand->kind == GPUIMG_ARGUMENT_INTEGER && !expand->flags && !expand->span.length);
    assert_true(expand->numbers[0] == 1 && expand->least == 0 && expand->most == 1);
    assert_null(gpuimg_operation_argument(op, "de"));
    gpuimg_chain_destroy(chain);
}

/* An argument names at most one table, its choices are never cut short, and programs are hidden. */
static void every_operation_fits_the_structs(void **state)
{
    const struct op_spec *spec;
    (void)state;
    for (size_t i = 0; (spec = op_spec_at(i, NULL)); i++) {
        gpuimg_chain *chain = parse(spec->example);
        const struct gpuimg_operation *op = gpuimg_chain_operation(chain, 0);
        for (unsigned k = 0; k < op_param_count(spec); k++) {
            const struct param_spec *param = &spec->params[k];
            const struct gpuimg_argument *argument = gpuimg_operation_argument(op, param->name);
            assert_int_equal(argument == NULL, param->kind == PARAM_PROGRAM);
            assert_false(param->kind == PARAM_TABLE && param->max_count);
            size_t length;
            for (size_t n = 0; param->kind == PARAM_CHOICE && param_choice(param, n, &length); n++)
                assert_true((length + 1) * (param->max_count ? param->max_count : 1) <=
                            CHOICES_SIZE);
        }
        gpuimg_chain_destroy(chain);
    }
}

static void bad_text_and_null(void **state)
{
    gpuimg_chain *chain = (gpuimg_chain *)state;
    assert_int_equal(gpuimg_chain_parse("rotat 90", &chain), GPUIMG_ERR_CHAIN);
    assert_non_null(strstr(gpuimg_last_error(), "did you mean \"rotate\""));
    assert_null(chain);
    assert_int_equal(gpuimg_chain_parse(NULL, &chain), GPUIMG_ERR_INVALID);
    assert_int_equal(gpuimg_chain_parse("copy", NULL), GPUIMG_ERR_INVALID);
    assert_int_equal(gpuimg_chain_outputs(NULL), 0);
    assert_null(gpuimg_chain_operation(NULL, 0));
    assert_null(gpuimg_chain_reference(NULL, 0));
    assert_null(gpuimg_operation_argument(NULL, "deg"));
    gpuimg_chain_destroy(NULL);
}

static int describe(const char *text, struct gpuimg_coordinates *found)
{
    gpuimg_chain *chain = parse(text);
    *found = (struct gpuimg_coordinates){.size = sizeof *found};
    const int status = gpuimg_operation_coordinates(gpuimg_chain_operation(chain, 0), found);
    gpuimg_chain_destroy(chain);
    return status;
}

static void coordinates(void **state)
{
    static const struct {
        const char *text;
        uint32_t source, target, heights;
    } cases[] = {
        {"crs EPSG:4326 EPSG:32632", NORTH | SWAPS | ANGLES, EAST, GPUIMG_HEIGHTS_ALIKE},
        {"crs EPSG:4326 EPSG:31468 xy=1", EAST | SWAPS | ANGLES,
         EAST | SWAPS | GPUIMG_AXES_X_IS_NORTH, GPUIMG_HEIGHTS_ALIKE},
        {"crs EPSG:32632+5773 EPSG:32632", EAST, EAST, GPUIMG_HEIGHTS_NEED_3D},
        {"proj +proj=cart", EAST, GPUIMG_AXES_GEOCENTRIC, GPUIMG_HEIGHTS_ALIKE},
        {"proj +proj=cart inverse=1", GPUIMG_AXES_GEOCENTRIC, 0, GPUIMG_HEIGHTS_ALIKE},
    };
    struct gpuimg_coordinates found;
    (void)state;
    assert_int_equal(describe("copy", &found), GPUIMG_ERR_INVALID);
    if (describe(cases[0].text, &found) == GPUIMG_ERR_SYSTEM)
        skip(); /* PROJ is not installed */
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_int_equal(describe(cases[i].text, &found), GPUIMG_OK);
        assert_int_equal(found.source, cases[i].source);
        assert_int_equal(found.target, cases[i].target);
        assert_int_equal(found.heights, cases[i].heights);
    }
    assert_int_equal(describe("crs EPSG:4326 EPSG:1", &found), GPUIMG_ERR_CHAIN);
    assert_non_null(strstr(gpuimg_last_error(), "EPSG:1"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operations_and_references),
        cmocka_unit_test(arguments_given_or_not),
        cmocka_unit_test(every_operation_fits_the_structs),
        cmocka_unit_test(bad_text_and_null),
        cmocka_unit_test(coordinates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
