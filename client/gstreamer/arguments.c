/* Reads the `values` and `tables` properties: words of the form NAME=TEXT. */
#include "arguments.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Splits as a shell does, so a path with spaces can be quoted. Every word has an '='. */
static char **split(const char *property, const char *text, GError **error)
{
    if (!text || !text[strspn(text, " \t\n")])
        return g_strsplit("", " ", 0); /* no words */
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(text, NULL, &words, error)) {
        g_prefix_error(error, "%s: ", property);
        return NULL;
    }
    for (char **word = words; *word; word++) {
        const char *equals = strchr(*word, '=');
        if (!equals) {
            fail_setting(error, "%s: '%s' does not start with NAME=", property, *word);
            return NULL;
        }
        for (char **earlier = words; earlier < word; earlier++) {
            if (strncmp(*earlier, *word, equals + 1 - *word) == 0) {
                fail_setting(error, "%s: '%s' and '%s' have one name", property, *earlier, *word);
                return NULL;
            }
        }
    }
    return g_steal_pointer(&words);
}

/* Leaves the name in `word`, and returns the rest. */
static char *cut_name(char *word)
{
    char *equals = strchr(word, '=');
    *equals = '\0';
    return equals + 1;
}

static bool parse_row(struct values *values, const char *name, const char *text, GError **error)
{
    size_t index = 0;
    while (index < values->count && strcmp(values->each[index].name, name) != 0)
        index++;
    if (index == values->count)
        return fail_setting(error, "values: the chain has no $%s", name);

    struct gpuimg_value *value = &values->each[index];
    g_auto(GStrv) numbers = g_strsplit(text, ",", -1);
    if (g_strv_length(numbers) != value->count)
        return fail_setting(error, "values: $%s takes %" PRIu64 " number%s, but '%s' has %u", name,
                            value->count, value->count == 1 ? "" : "s", text,
                            g_strv_length(numbers));
    for (size_t i = 0; numbers[i]; i++) {
        char *end;
        values->numbers[index][i] = g_ascii_strtod(numbers[i], &end);
        if (end == numbers[i] || *end || !isfinite(values->numbers[index][i]))
            return fail_setting(error, "values: '%s' for $%s is not a finite number", numbers[i],
                                name);
    }
    value->numbers = values->numbers[index];
    return true;
}

bool values_parse(struct values *values, const char *text, const gpuimg_plan *plan, GError **error)
{
    values->count = gpuimg_plan_values(plan);
    for (size_t i = 0; i < values->count; i++) {
        struct gpuimg_value_info info = {.size = sizeof info};
        if (!succeeded(gpuimg_plan_value(plan, i, &info), error))
            return false;
        g_assert(info.width <= MOST_NUMBERS);
        values->each[i] = (struct gpuimg_value){sizeof *values->each, info.name, NULL, info.width};
    }
    g_auto(GStrv) words = split("values", text, error);
    if (!words)
        return false;
    for (char **word = words; *word; word++)
        if (!parse_row(values, *word, cut_name(*word), error))
            return false;
    for (const struct gpuimg_value *each = values->each; each < values->each + values->count;
         each++)
        if (!each->numbers)
            return fail_setting(error, "the chain needs $%s; set it as in values=\"%s=...\"",
                                each->name, each->name);
    return true;
}

/* `text` is FILE:WxH:FORMAT, and the file's name may have colons of its own. */
static bool load_table(struct tables *tables, const char *name, char *text, GError **error)
{
    const char *last = strrchr(text, ':');
    char *colon = last ? g_strrstr_len(text, last - text, ":") : NULL;
    if (!colon)
        return fail_setting(error, "'%s' is not FILE:WxH:FORMAT", text);
    *colon = '\0';
    struct gpuimg_layout *layout = &tables->layouts[tables->count];
    *layout = (struct gpuimg_layout){.size = sizeof *layout};
    if (!succeeded(gpuimg_layout_parse(colon + 1, layout), error))
        return false;

    g_autoptr(GMappedFile) file = g_mapped_file_new(text, FALSE, error);
    if (!file)
        return false;
    const gsize bytes = g_mapped_file_get_length(file);
    if (bytes != gpuimg_layout_bytes(layout, 1))
        return fail_setting(error, "%s has %zu bytes, but a raw frame of %s has %" PRIu64, text,
                            bytes, colon + 1, gpuimg_layout_bytes(layout, 1));
    tables->each[tables->count++] = (struct gpuimg_table){
        .size = sizeof *tables->each,
        .name = g_strdup(name),
        .layout = layout,
        .data = g_memdup2(g_mapped_file_get_contents(file), bytes),
    };
    return true;
}

bool tables_load(struct tables *tables, const char *text, GError **error)
{
    g_auto(GStrv) words = split("tables", text, error);
    if (!words)
        return false;
    if (g_strv_length(words) > GPUIMG_MAX_TABLES)
        return fail_setting(error, "tables: a chain has at most %d", GPUIMG_MAX_TABLES);
    for (char **word = words; *word; word++) {
        if (!load_table(tables, *word, cut_name(*word), error)) {
            g_prefix_error(error, "table @%s: ", *word);
            return false;
        }
    }
    return true;
}

void tables_clear(struct tables *tables)
{
    for (size_t i = 0; i < tables->count; i++) {
        g_free((void *)tables->each[i].name);
        g_free((void *)tables->each[i].data);
    }
    tables->count = 0;
}
