/* Checks a chain, and loads each @table from the file of that name. */
#include "client/ctl/chain.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/file_name.h"
#include "client/ctl/formats/csv.h"

const struct gpuimg_table *chain_table(const struct chain *chain, const char *name)
{
    for (size_t i = 0; name && i < chain->table_count; i++) {
        if (strcmp(chain->tables[i].name, name) == 0)
            return &chain->tables[i];
    }
    return NULL;
}

static void note_tables(struct chain *chain)
{
    const struct gpuimg_reference *reference;
    for (size_t i = 0; (reference = gpuimg_chain_reference(chain->parsed, i)); i++) {
        if (reference->kind != GPUIMG_REFERENCE_TABLE || chain_table(chain, reference->name))
            continue;
        const size_t index = chain->table_count++;
        chain->tables[index] = (struct gpuimg_table){.size = sizeof chain->tables[index],
                                                     .name = reference->name,
                                                     .layout = &chain->layouts[index]};
    }
}

/* What PROJ refuses stays unknown here. Making the plan reports it. */
static void note_coordinates(struct chain *chain)
{
    const struct gpuimg_operation *op;
    for (size_t i = 0; (op = gpuimg_chain_operation(chain->parsed, i)); i++) {
        chain->coordinates[i].size = sizeof chain->coordinates[i];
        if (chain_op_is(op, "crs|proj"))
            gpuimg_operation_coordinates(op, &chain->coordinates[i]);
    }
}

int chain_check(struct chain *chain, const char *text, struct problem *problem)
{
    *chain = (struct chain){.text = text};
    const int error = gpuimg_chain_parse(text, &chain->parsed);
    if (error)
        return complain_of_library(problem, error);
    chain->outputs = gpuimg_chain_outputs(chain->parsed);
    note_tables(chain);
    note_coordinates(chain);
    return 0;
}

static int read_all(struct reader *reader, struct gpuimg_table *table, struct problem *problem)
{
    const bool counted = reader->frames != LENGTH_UNKNOWN;
    for (uint64_t room = counted ? reader->frames : 1;; room *= 2) {
        char *data = reallocarray((void *)table->data, room, reader->frame_bytes);
        if (!data)
            return complain(problem, "it is too large for this machine's memory");
        table->data = data;
        if (reader_read(reader, data + reader->done * reader->frame_bytes, room - reader->done,
                        problem) < 0)
            return -1;
        table->frames = reader->done;
        if (counted || reader->done < room)
            return 0;
    }
}

static bool is_table_of(const struct gpuimg_operation *op, const char *operation,
                        const char *argument, const char *table)
{
    const char *given =
        chain_op_is(op, operation) ? gpuimg_operation_argument(op, argument)->text : NULL;
    return given && strcmp(given, table) == 0;
}

/* NULL unless an operation gives each of the table's columns its own meaning. */
static const struct table_columns *columns_of(const struct chain *chain, const char *table)
{
    static const struct table_columns terms = {
        "bin, pixel, weight", 3, {"bin|bins", "pixel|pixels", "weight|weights"}};
    static const struct table_columns elements = {
        "x, z or x, z, normal", 2, {"x", "z", "normal|normals"}};
    const struct gpuimg_operation *op;
    for (size_t i = 0; (op = gpuimg_chain_operation(chain->parsed, i)); i++) {
        if (is_table_of(op, "integrate", "weights", table))
            return &terms;
        if (is_table_of(op, "beamform", "elements", table))
            return &elements;
    }
    return NULL;
}

static int load_table(struct gpuimg_table *table, struct gpuimg_layout *layout,
                      const struct table_columns *columns, struct problem *problem)
{
    FILE *file = file_name_open(table->name);
    if (!file && errno == ENOENT && !strpbrk(table->name, "./"))
        return complain(problem,
                        "cannot open the file: %s; if it is a job input, give --input %s=FILE",
                        strerror(errno), table->name);
    if (!file)
        return complain(problem, "cannot open the file: %s", strerror(errno));
    struct read_options options = {.table = true, .table_columns = columns, .name = table->name};
    struct reader reader = {0};
    const struct decoder *decoder = file_name_decoder(file, table->name, &options, problem);
    const bool failed = !decoder || reader_open(&reader, decoder, file, &options, problem) ||
                        read_all(&reader, table, problem);
    *layout = reader.layout;
    reader_close(&reader);
    fclose(file);
    return failed ? -1 : 0;
}

int chain_load_tables(struct chain *chain, struct problem *problem)
{
    for (size_t i = 0; i < chain->table_count; i++) {
        if (chain->tables[i].flags & GPUIMG_TABLE_JOB_INPUT)
            continue;
        if (load_table(&chain->tables[i], &chain->layouts[i],
                       columns_of(chain, chain->tables[i].name), problem)) {
            const struct problem cause = *problem;
            return complain(problem, "table @%s: %s", chain->tables[i].name, cause.text);
        }
    }
    return 0;
}

void chain_free(struct chain *chain)
{
    gpuimg_chain_destroy(chain->parsed);
    for (size_t i = 0; i < chain->table_count; i++)
        free((void *)chain->tables[i].data);
}

int chain_plan(const struct chain *chain, gpuimg_client *client, const struct gpuimg_layout *input,
               gpuimg_plan **plan, struct problem *problem)
{
    const int error =
        gpuimg_plan_create(client, chain->text, input, chain->tables, chain->table_count, plan);
    return error ? complain_of_library(problem, error) : 0;
}

const struct gpuimg_operation *chain_next(const struct chain *chain, unsigned output,
                                          const struct gpuimg_operation *op)
{
    for (size_t i = op ? op->index + 1 : 0; (op = gpuimg_chain_operation(chain->parsed, i)); i++) {
        if (op->branch == 0 || op->branch == output + 1)
            return op;
    }
    return NULL;
}

bool chain_op_is(const struct gpuimg_operation *op, const char *names)
{
    return csv_is_one_of((struct span){op->name, strlen(op->name)}, names);
}

bool chain_output_has(const struct chain *chain, unsigned output, const char *names)
{
    for (const struct gpuimg_operation *op = NULL; (op = chain_next(chain, output, op));) {
        if (chain_op_is(op, names))
            return true;
    }
    return false;
}

bool chain_has(const struct chain *chain, const char *names)
{
    for (unsigned output = 0; output < chain->outputs; output++) {
        if (chain_output_has(chain, output, names))
            return true;
    }
    return false;
}

double chain_op_number(const struct gpuimg_operation *op, const char *argument)
{
    const struct gpuimg_argument *found = gpuimg_operation_argument(op, argument);
    return found->count ? found->numbers[0] : NAN;
}

bool chain_op_chose(const struct gpuimg_operation *op, const char *argument, const char *word)
{
    return strcmp(gpuimg_operation_argument(op, argument)->text, word) == 0;
}

bool chain_is_for_points(const struct chain *chain)
{
    const struct gpuimg_operation *op;
    for (size_t i = 0; (op = gpuimg_chain_operation(chain->parsed, i)); i++) {
        if (!chain_op_is(op, "crs|proj"))
            return false;
    }
    return true;
}

bool chain_starts_with_points(const struct chain *chain)
{
    for (unsigned output = 0; output < chain->outputs; output++) {
        if (!chain_op_is(chain_next(chain, output, NULL), "crs|proj"))
            return false;
    }
    return true;
}
