/* The part of writing that is the same for every format: choosing one, and what it can hold. */
#include "client/ctl/formats/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const struct encoder *const encoders[] = {
    &png_encoder, &tiff_encoder, &npy_encoder,  &pgm_encoder,  &ppm_encoder,
    &pnm_encoder, &pam_encoder,  &pbm_encoder,  &csv_encoder,  &tsv_encoder,
    &txt_encoder, &raw_encoder,  &jpeg_encoder, &hdf5_encoder, NULL,
};

const char *extension_of(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && !strchr(dot, '/') ? dot + 1 : "";
}

const struct encoder *encoder_named(const char *extension)
{
    if (strcasecmp(extension, "tiff") == 0)
        return &tiff_encoder;
    if (strcasecmp(extension, "jpeg") == 0)
        return &jpeg_encoder;
    if (strcasecmp(extension, "bin") == 0)
        return &raw_encoder;
    if (strcasecmp(extension, "hdf5") == 0 || strcasecmp(extension, "hdf") == 0 ||
        strcasecmp(extension, "nxs") == 0)
        return &hdf5_encoder;
    const struct encoder *const *encoder = encoders;
    while (*encoder && strcasecmp(extension, (*encoder)->extension) != 0)
        encoder++;
    return *encoder;
}

const char *lossless_extension(const char *extension)
{
    static const char *const pairs[][2] = {{"jpg", "png"},   {"jpeg", "png"}, {"bmp", "png"},
                                           {"mjpeg", "tif"}, {"mjpg", "tif"}, {"mpo", "tif"}};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        if (strcasecmp(extension, pairs[i][0]) == 0)
            return pairs[i][1];
    }
    return NULL;
}

static int refuse_stack(const struct writer *writer, struct problem *problem)
{
    return complain(problem,
                    "a .%s file holds one frame, but the result is a stack of them; write it as "
                    ".tif or .npy",
                    writer->encoder->extension);
}

int writer_check(const struct writer *writer, struct problem *problem)
{
    const struct encoder *encoder = writer->encoder;
    const struct gpuimg_layout *layout = &writer->layout;
    if (writer->chunk_stride && !encoder->takes_chunks)
        return complain(problem,
                        "a .%s file cannot hold what 'compress' makes; write it as .h5, or leave "
                        "'compress' out",
                        encoder->extension);
    if (encoder->single && writer->frames > 1 && writer->frames != LENGTH_UNKNOWN)
        return refuse_stack(writer, problem);
    if (encoder->types && !(encoder->types & TYPE_BIT(layout->type)))
        return complain(problem,
                        "a .%s file cannot hold %s samples; write it as .tif or .npy, or end the "
                        "chain with 'convert u8'%s",
                        encoder->extension, gpuimg_type_name(layout->type),
                        layout->type == GPUIMG_F16 ? " in place of 'convert f16'" : "");
    if (encoder->channels && !(encoder->channels & CHANNELS_BIT(layout->channels)))
        return complain(problem,
                        "a .%s file cannot hold %u channel%s; write it as .%s, .png, .tif or .npy",
                        encoder->extension, layout->channels, layout->channels == 1 ? "" : "s",
                        layout->channels == 1   ? "pgm"
                        : layout->channels == 3 ? "ppm"
                                                : "pam");
    return 0;
}

bool writer_seeks(const struct writer *writer)
{
    return writer->encoder->seeks == SEEKS_ALWAYS ||
           (writer->encoder->seeks == SEEKS_IF_LENGTH_UNKNOWN && writer->frames == LENGTH_UNKNOWN);
}

int writer_begin(struct writer *writer, struct problem *problem)
{
    writer->frame_bytes = gpuimg_layout_bytes(&writer->layout, 1);
    return writer->encoder->begin ? writer->encoder->begin(writer, problem) : 0;
}

uint64_t writer_stride(const struct writer *writer)
{
    return writer->chunk_stride ? writer->chunk_stride : writer->frame_bytes;
}

int writer_write(struct writer *writer, const void *data, uint64_t frames, struct problem *problem)
{
    if (writer->encoder->single && writer->done + frames > 1)
        return refuse_stack(writer, problem);
    if (frames && writer->encoder->write(writer, data, frames, problem))
        return -1;
    writer->done += frames;
    return 0;
}

int writer_finish(struct writer *writer, struct problem *problem)
{
    return writer->encoder->finish ? writer->encoder->finish(writer, problem) : 0;
}

void writer_close(struct writer *writer)
{
    if (writer->state)
        writer->encoder->close(writer->state);
    free(writer->state);
    writer->state = NULL;
}

int write_failed(struct problem *problem)
{
    const bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    return complain(problem, "cannot write: %s%s", strerror(errno),
                    full ? "; make room, or write it elsewhere" : "");
}

int writer_bytes(struct writer *writer, const void *data, uint64_t bytes, struct problem *problem)
{
    return fwrite(data, 1, bytes, writer->file) == bytes ? 0 : write_failed(problem);
}
