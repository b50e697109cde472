/* Chooses each result's path and format, and refuses two results with the same path. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/ctl.h"
#include "client/ctl/file_name.h"
#include "client/ctl/submit/submit.h"

struct claim {
    char *path; /* with its symbolic links and dots resolved */
    const char *input;
    const char *data_set;
};

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void naming_path(const struct request *request, const char *input, unsigned output,
                 char path[PATH_MAX])
{
    const char *given = request->outputs[output];
    if (!request->into_folder[output]) {
        snprintf(path, PATH_MAX, "%s", given);
        return;
    }
    const char *slash = given[strlen(given) - 1] == '/' ? "" : "/";
    if (channel_name_of(input)) {
        snprintf(path, PATH_MAX, "%s%s%s.%s", given, slash, channel_name_of(input),
                 request->format ? request->format : channel_decoder.extension);
        return;
    }
    char file[PATH_MAX];
    file_name_split(input, file);
    const char *name = base_name(file), *old = extension_of(name);
    const char *format = request->format ? request->format : lossless_extension(old);
    /* The last part of a name such as scan.001 tells files apart, so it stays. */
    const bool replaced = format && (encoder_named(old) || lossless_extension(old));
    snprintf(path, PATH_MAX, "%s%s%.*s%s%s", given, slash,
             (int)(replaced ? (size_t)(old - 1 - name) : strlen(name)), name, format ? "." : "",
             format ? format : "");
}

const struct encoder *naming_encoder(const struct request *request, const char *path,
                                     const struct decoder *decoder)
{
    if (channel_name_of(path))
        return &channel_encoder;
    const struct encoder *named = encoder_named(extension_of(path));
    if (named || request->format)
        return named ? named : encoder_named(request->format);
    if (strcmp(path, "-") == 0 || (outfile_is_stream(path) && decoder != &csv_decoder))
        return &raw_encoder;
    return encoder_named(decoder->extension);
}

static void check_file(const struct request *request, const char *path)
{
    const char *extension = extension_of(path);
    const bool unnamed = !encoder_named(extension) && !request->format && !outfile_is_stream(path);
    if (unnamed && lossless_extension(extension))
        ctl_usage("%s: this format is read, but not written; write .%s", path,
                  lossless_extension(extension));
    if (unnamed)
        ctl_usage("%s: the extension names no output format; use one of " WRITER_EXTENSIONS
                  ", give --format, or end a folder's name with /",
                  path);
    const bool text = request->format && encoder_named(request->format)->delimiter;
    if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO) && !text)
        ctl_usage(
            "standard output is a terminal; send it to a pipe or a file, or give --format csv");
}

static void check_data_set(const struct request *request, unsigned output)
{
    const char *path = request->outputs[output];
    const struct encoder *encoder = encoder_named(extension_of(path));
    if (!encoder && request->format)
        encoder = encoder_named(request->format);
    if (request->into_folder[output] || encoder != &hdf5_encoder)
        ctl_usage(
            "%s is not written as an HDF5 file, so it has no data set %s; name a .h5 file, or "
            "give --format h5 for a name without a known extension",
            path, request->data_sets[output]);
}

static bool is_folder(const struct request *request, const char *path)
{
    if (channel_name_of(path))
        return false;
    struct stat status;
    const bool exists = strcmp(path, "-") != 0 && stat(path, &status) == 0;
    if (exists ? S_ISDIR(status.st_mode) : path[strlen(path) - 1] == '/')
        return true;
    if (request->input_count == 1 || strcmp(path, "/dev/null") == 0)
        return false;
    if (exists || strcmp(path, "-") == 0 || encoder_named(extension_of(path)) ||
        lossless_extension(extension_of(path)))
        ctl_usage("with several inputs, -o must be a directory, which '%s' is not; --stack "
                  "takes them as one input",
                  path);
    return true;
}

/* The same string for every spelling of a path, as far as its folders exist. */
static char *canonical(const char *path)
{
    char rest[PATH_MAX], head[PATH_MAX], *result = NULL;
    struct problem unused;
    if (strcmp(path, "-") == 0 || channel_name_of(path) || outfile_resolve(path, rest, &unused))
        return strdup(path);
    char *name = rest + (base_name(rest) - rest);
    for (;;) {
        snprintf(head, sizeof head, "%.*s.", (int)(name - rest), rest);
        char *real = realpath(head, NULL);
        if (real || name <= rest + 1) {
            if (asprintf(&result, "%s/%s", real ? real : "", name) < 0)
                result = NULL;
            free(real);
            return result;
        }
        for (name--; name > rest && name[-1] != '/';)
            name--;
    }
}

bool naming_is_same_file(const char *first, const char *second)
{
    char *a = canonical(first), *b = canonical(second);
    if (!a || !b)
        exit(ctl_fail(CTL_FAILED, "out of memory"));
    const bool same = strcmp(a, b) == 0;
    free(a);
    free(b);
    return same;
}

static int by_path(const void *first, const void *second)
{
    return strcmp(((const struct claim *)first)->path, ((const struct claim *)second)->path);
}

/* For two claims on one file. Only one input's branches can share it, as different data sets. */
static void note_clash(const struct claim *a, const struct claim *b, struct problem *clash)
{
    if (a->input != b->input)
        problem_set(clash,
                    "%s and %s would both be written to %s; rename one, or submit them separately",
                    a->input, b->input, a->path);
    else if (data_sets_overlap(a->data_set, b->data_set))
        problem_set(clash, "two branches would have the same output, %s%s%s; give each its own",
                    a->path, a->data_set ? ":" : "", a->data_set ? a->data_set : "");
}

static void refuse_collisions(const struct request *request)
{
    struct claim *claims = calloc(request->input_count * GPUIMG_MAX_OUTPUTS + 1, sizeof *claims);
    size_t count = 0;
    for (size_t i = 0; i < request->input_count; i++) {
        for (unsigned output = 0; output < request->output_count; output++) {
            char path[PATH_MAX];
            naming_path(request, request->inputs[i], output, path);
            if (strcmp(path, "/dev/null") == 0)
                continue;
            if (!claims || !(claims[count].path = canonical(path)))
                exit(ctl_fail(CTL_FAILED, "out of memory"));
            claims[count].data_set = request->data_sets[output];
            claims[count++].input = request->inputs[i];
        }
    }
    if (count)
        qsort(claims, count, sizeof *claims, by_path);
    struct problem clash = {0};
    for (size_t i = 0; i < count && !clash.text[0]; i++) {
        for (size_t j = i + 1; j < count && !clash.text[0] && !by_path(&claims[i], &claims[j]); j++)
            note_clash(&claims[i], &claims[j], &clash);
    }
    while (count)
        free(claims[--count].path);
    free(claims);
    if (clash.text[0])
        ctl_usage("%s", clash.text);
}

/* Whether some result may be written in this format. */
static bool may_write(const struct request *request, const struct encoder *encoder)
{
    for (unsigned i = 0; i < request->output_count; i++) {
        for (size_t input = 0; input < request->input_count; input++) {
            char path[PATH_MAX];
            naming_path(request, request->inputs[input], i, path);
            const struct encoder *named = encoder_named(extension_of(path));
            /* Without a name for it, the format is --format, or depends on the input. */
            if (named ? named == encoder
                      : !request->format || encoder_named(request->format) == encoder)
                return true;
        }
    }
    return false;
}

/* The job input that an output would replace, or NULL. Another data set of its file is spared. */
static const struct job_input *replaced_job_input(const struct request *request, unsigned output,
                                                  const char *path)
{
    const struct job_inputs *inputs = request->job_inputs;
    for (const struct job_input *input = inputs->list; input < inputs->list + inputs->count;
         input++) {
        size_t length;
        const char *data_set = data_set_of(input->path, &length);
        if (job_input_is_in(input, path) &&
            (!data_set || naming_encoder(request, path, &hdf5_decoder) != &hdf5_encoder ||
             data_sets_overlap(data_set, request->data_sets[output])))
            return input;
    }
    return NULL;
}

int naming_spare_job_inputs(const struct request *request, struct problem *problem)
{
    for (size_t i = 0; request->job_inputs->count && i < request->input_count; i++) {
        for (unsigned output = 0; output < request->output_count; output++) {
            char path[PATH_MAX];
            naming_path(request, request->inputs[i], output, path);
            const struct job_input *input = replaced_job_input(request, output, path);
            if (input && !outfile_is_stream(path))
                return complain(
                    problem,
                    "%s: that would write over --input %s=%s; give the result another name", path,
                    input->name, input->path);
        }
    }
    return 0;
}

void naming_check(struct request *request)
{
    for (unsigned i = 0; i < request->output_count; i++) {
        request->into_folder[i] = is_folder(request, request->outputs[i]);
        if (request->data_sets[i])
            check_data_set(request, i);
        if (!request->into_folder[i])
            check_file(request, request->outputs[i]);
        else if (request->stack)
            ctl_usage("--stack gives one result, so make -o a file, not the directory '%s'",
                      request->outputs[i]);
        for (size_t input = 0; request->into_folder[i] && input < request->input_count; input++) {
            if (strcmp(request->inputs[input], "-") == 0)
                ctl_usage(
                    "standard input has no name to give its result in a directory; make -o a file");
        }
    }
    refuse_collisions(request);
    if (request->write.quality && !may_write(request, &jpeg_encoder))
        ctl_usage("--quality is for JPEG, so name an output .jpg, or give --format jpg");
    if (request->write.compress && !may_write(request, &tiff_encoder) &&
        !may_write(request, &hdf5_encoder))
        ctl_note("--compress is for TIFF and HDF5, and changes no other format");
}
