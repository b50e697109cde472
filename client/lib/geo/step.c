/* Turns the words of one PROJ step into settings, and refuses any word that it does not know. */
#include "client/lib/geo/step.h"

#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define AXES 3
#define TIME_AXIS 4
#define SHIFT_VALUES 7

static const struct {
    const char *name;
    enum geo_method method;
} method_aliases[] = {
    {"etmerc", GEO_TMERC},   {"geocent", GEO_CART},   {"latlong", GEO_LONGLAT},
    {"latlon", GEO_LONGLAT}, {"lonlat", GEO_LONGLAT},
};

static const char *const grid_methods[] = {"hgridshift",   "vgridshift",  "gridshift", "defmodel",
                                           "xyzgridshift", "deformation", "tinshift"};

/* Words that change no number. */
static const char *const idle_keys[] = {"no_defs", "wktext"};

static void refuse_grid(struct words *words, const char *key, const char *value)
{
    words_fail(words, GPUIMG_ERR_REFUSED, "+%s=%.100s" NEEDS_GRID, key, value);
}

static enum geo_method find_method(struct words *words)
{
    const char *name = words_take(words, "proj");
    if (!name) {
        words_fail(words, GPUIMG_ERR_CHAIN, "a step has no +proj");
        return GEO_NOOP;
    }
    for (int method = 0; method < GEO_METHOD_COUNT; method++)
        if (strcmp(geo_methods[method].name, name) == 0)
            return method;
    for (size_t i = 0; i < COUNT(method_aliases); i++)
        if (strcmp(method_aliases[i].name, name) == 0)
            return method_aliases[i].method;
    /* How +nadgrids=@null appears in a pipeline: a shift of zero everywhere. */
    const char *grids = words_take(words, "grids");
    if (strcmp(name, "hgridshift") == 0 && grids && strcmp(grids, "@null") == 0)
        return GEO_LONGLAT;
    for (size_t i = 0; i < COUNT(grid_methods); i++)
        if (strcmp(grid_methods[i], name) == 0)
            refuse_grid(words, "proj", name);
    words_fail(words, GPUIMG_ERR_REFUSED,
               "the step +proj=%.60s is not supported; use PROJ itself for this transformation",
               name);
    return GEO_NOOP;
}

static void take_key(struct words *words, const char *name, enum geo_key key, struct geo_step *step)
{
    const enum geo_syntax syntax = geo_keys[key].syntax;
    double value = 1;
    if (!geo_takes(step->method, key) || geo_given(step, key))
        return;
    if ((syntax == GEO_NUMBER && words_number(words, name, &value)) ||
        (syntax == GEO_ANGLE && words_angle(words, name, &value)) ||
        (syntax == GEO_FLAG && words_flag(words, name)))
        geo_set(step, key, value);
}

static void take_plain_keys(struct words *words, struct geo_step *step)
{
    /* On a step that takes +towgs84 these keys carry its values, and are not words. */
    const bool hide_shift = geo_takes(step->method, GEO_TOWGS84);
    for (int key = 0; key < GEO_KEY_COUNT; key++)
        if (!hide_shift || key < GEO_DX || key > GEO_S)
            take_key(words, geo_keys[key].name, key, step);
    take_key(words, "k", GEO_K_0, step);
    take_key(words, "no_off", GEO_NO_UOFF, step);
}

static double flattening_to_es(double flattening)
{
    return flattening * (2 - flattening);
}

/* Reads an entry of PROJ's list, whose fields are like "a=6378137.0" and "rf=298.257". */
static bool named_ellipsoid(const char *name, double *a, double *es)
{
    for (const PJ_ELLPS *entry = libproj.list_ellps(); entry->id; entry++) {
        if (strcmp(entry->id, name) != 0)
            continue;
        const double shape = resolver_number(strchr(entry->ell, '=') + 1, NULL);
        *a = resolver_number(strchr(entry->major, '=') + 1, NULL);
        *es = flattening_to_es(entry->ell[0] == 'b' ? (*a - shape) / *a : 1 / shape);
        return true;
    }
    return false;
}

/* Every step may name an ellipsoid, since a pipeline hands its own to all of them. */
static void take_ellipsoid(struct words *words, struct geo_step *step)
{
    double a = 0, es = 0, value = 0;
    const char *name = words_take(words, "ellps");
    if (!name && !words_peek(words, "a"))
        name = "GRS80";
    if (name && !named_ellipsoid(name, &a, &es))
        words_bad_value(words, "ellps");
    words_number(words, "a", &a);

    /* Where several of these are given, each overrides the ones before it. */
    if (words_number(words, "b", &value))
        es = flattening_to_es((a - value) / a);
    if (words_number(words, "e", &value))
        es = value * value;
    words_number(words, "es", &es);
    if (words_number(words, "f", &value))
        es = flattening_to_es(value);
    if (words_number(words, "rf", &value))
        es = flattening_to_es(1 / value);
    if (words_number(words, "R", &a))
        es = 0;

    if (geo_takes(step->method, GEO_A)) {
        geo_set(step, GEO_A, a);
        geo_set(step, GEO_ES, es);
    }
}

static void take_prime_meridian(struct words *words, struct geo_step *step)
{
    const char *name = words_take(words, "pm");
    if (!name)
        return;
    const PJ_PRIME_MERIDIANS *entry = libproj.list_prime_meridians();
    while (entry->id && strcmp(entry->id, name) != 0)
        entry++;
    double angle = 0;
    if (entry->id)
        angle = libproj.dmstor(entry->defn, NULL);
    else
        words_angle(words, "pm", &angle);
    geo_set(step, GEO_PM, angle);
}

static void take_units(struct words *words, struct geo_step *step)
{
    double factor = 1;
    const bool by_number = words_unit(words, "to_meter", &factor);
    if (words_unit(words, "units", &factor) || by_number)
        geo_set(step, GEO_TO_METER, factor);
    const bool vertical_by_number = words_unit(words, "vto_meter", &factor);
    if (words_unit(words, "vunits", &factor) || vertical_by_number)
        geo_set(step, GEO_VTO_METER, factor);
}

static void take_datum_shift(struct words *words, struct geo_step *step)
{
    words_take(words, "datum"); /* what it stands for is among the words */
    const char *geoid = words_take(words, "geoidgrids");
    const char *grids = words_take(words, "nadgrids");
    if (geoid)
        refuse_grid(words, "geoidgrids", geoid);
    if (grids && strcmp(grids, "@null") != 0)
        refuse_grid(words, "nadgrids", grids);

    double shift[SHIFT_VALUES];
    const size_t count = words_list(words, "towgs84", shift, SHIFT_VALUES);
    if (count == 0 || grids)
        return;
    geo_set(step, GEO_TOWGS84, 1);
    for (size_t i = 0; i < count; i++)
        geo_set(step, GEO_DX + i, shift[i]);
}

/* Letters such as "wsu" spell an order too. */
static void take_axis_letters(struct words *words, struct geo_step *step)
{
    static const char letters[] = "dsw enu";
    const char *text = words_take(words, "axis");
    if (!text)
        return;
    if (strlen(text) != AXES || strspn(text, letters) != AXES) {
        words_bad_value(words, "axis");
        return;
    }
    step->method = GEO_AXISSWAP;
    for (int i = 0; i < AXES; i++)
        geo_set(step, GEO_ORDER_1 + i, (double)(strchr(letters, text[i]) - letters - AXES));
}

static void take_order(struct words *words, struct geo_step *step)
{
    double order[TIME_AXIS];
    const size_t count = words_list(words, "order", order, TIME_AXIS);
    for (size_t i = 0; i < count && i < AXES; i++) {
        if (order[i] == TIME_AXIS || order[i] == -TIME_AXIS)
            words_fail(words, GPUIMG_ERR_REFUSED,
                       "+order=%.60s uses a fourth axis, but points have only x, y and z",
                       words_peek(words, "order"));
        geo_set(step, GEO_ORDER_1 + i, order[i]);
    }
    take_axis_letters(words, step);
}

static void take_conversion(struct words *words, const char *in_key, const char *out_key,
                            enum geo_key key, struct geo_step *step)
{
    double in = 1, out = 1;
    words_unit(words, in_key, &in);
    words_unit(words, out_key, &out);
    geo_set(step, key, in / out);
}

static void take_convention(struct words *words, struct geo_step *step)
{
    const char *convention = words_take(words, "convention");
    if (convention && strcmp(convention, "position_vector") == 0)
        geo_set(step, GEO_POSITION_VECTOR, 1);
    else if (convention && strcmp(convention, "coordinate_frame") != 0)
        words_bad_value(words, "convention");
}

/* All points share one date, so a shift that moves with time becomes a fixed one. */
static void take_rates(struct words *words, double epoch, struct geo_step *step)
{
    static const char *const rates[] = {"dx", "dy", "dz", "drx", "dry", "drz", "ds", "dtheta"};
    double reference = 0, rate = 0;
    words_number(words, "t_epoch", &reference);
    for (size_t i = 0; i < COUNT(rates); i++) {
        const enum geo_key key = GEO_DX + i;
        if (key == GEO_THETA && !geo_given(step, key))
            continue;
        const double start = geo_value(step, key, key == GEO_S && geo_given(step, GEO_THETA));
        if (words_number(words, rates[i], &rate) && epoch != 0)
            geo_set(step, key, start + rate * (epoch - reference));
    }
}

/* +algo=auto promises the exact series' answer to 0.1 mm, and so gets that series. */
static void take_algorithm(struct words *words, struct geo_step *step)
{
    const char *algorithm = words_take(words, "algo");
    if (algorithm && strcmp(algorithm, "evenden_snyder") == 0)
        geo_set(step, GEO_APPROX, 1);
    else if (algorithm && strcmp(algorithm, "poder_engsager") != 0 &&
             strcmp(algorithm, "auto") != 0)
        words_bad_value(words, "algo");
}

static void take_special_keys(struct words *words, double epoch, struct geo_step *step)
{
    switch (step->method) {
    case GEO_AXISSWAP:
        take_order(words, step);
        break;
    case GEO_UNITCONVERT:
        take_conversion(words, "xy_in", "xy_out", GEO_TO_METER, step);
        take_conversion(words, "z_in", "z_out", GEO_VTO_METER, step);
        break;
    case GEO_PUSH:
    case GEO_POP:
        words_flag(words, "v_4"); /* no step changes the time */
        break;
    case GEO_HELMERT:
        take_rates(words, epoch, step);
        take_convention(words, step);
        break;
    case GEO_MOLOBADEKAS:
        take_convention(words, step);
        break;
    case GEO_TMERC:
    case GEO_UTM:
        take_algorithm(words, step);
        break;
    default:
        break;
    }
}

static void refuse_leftovers(struct words *words)
{
    for (size_t i = 0; i < COUNT(idle_keys); i++)
        words_take(words, idle_keys[i]);
    for (size_t i = 0; i < words->count; i++)
        if (!words->list[i].used && !words->list[i].inherited)
            words_fail(words, GPUIMG_ERR_REFUSED,
                       "the parameter +%.60s of +proj=%s is not supported; check its spelling, or "
                       "use PROJ itself for this transformation",
                       words->list[i].key, words_peek(words, "proj"));
}

int step_parse(struct words *words, double epoch, struct geo_step *step, struct geo_step *axes)
{
    *step = (struct geo_step){.method = find_method(words)};
    *axes = (struct geo_step){.method = GEO_NOOP};
    if (words->status)
        return words->status;

    /* +etmerc is +tmerc without the choice of series. */
    if (strcmp(words_peek(words, "proj"), "etmerc") == 0)
        for (const char *const *key = (const char *const[]){"approx", "algo", NULL}; *key; key++)
            if (words_peek(words, *key))
                words_fail(words, GPUIMG_ERR_REFUSED, "+%s is for +proj=tmerc, not etmerc", *key);

    take_plain_keys(words, step);
    take_ellipsoid(words, step);
    take_special_keys(words, epoch, step);
    if (geo_takes(step->method, GEO_LON_0)) {
        take_prime_meridian(words, step);
        take_units(words, step);
        take_datum_shift(words, step);
        take_axis_letters(words, axes);
    }
    refuse_leftovers(words);
    return words->status;
}
