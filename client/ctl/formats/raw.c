/* Headerless frames, one after another, in the machine's byte order. */
#include <inttypes.h>

#include "client/ctl/formats/writer.h"

static int refuse_remainder(const struct reader *reader, uint64_t bytes, struct problem *problem)
{
    if (!bytes)
        return complain(problem, "the input is empty");
    return complain(problem,
                    "%" PRIu64 " bytes are not a whole number of frames of %" PRIu64
                    " bytes (%" PRIu64 " left over); check --raw, or the input is truncated",
                    bytes, reader->frame_bytes, bytes % reader->frame_bytes);
}

static int open_raw(struct reader *reader, struct problem *problem)
{
    reader->layout = *reader->options.raw;
    /* The difference includes the padding after a frame's last row. */
    reader->frame_bytes =
        gpuimg_layout_bytes(&reader->layout, 2) - gpuimg_layout_bytes(&reader->layout, 1);
    if (!reader->frame_bytes)
        return complain(problem, "the layout of the raw frames is not valid");
    reader->frames = LENGTH_UNKNOWN;
    if (reader->file_bytes == LENGTH_UNKNOWN)
        return 0;
    reader->frames = reader->file_bytes / reader->frame_bytes;
    if (reader->file_bytes && reader->file_bytes % reader->frame_bytes == 0)
        return 0;
    refuse_remainder(reader, reader->file_bytes, problem);
    return reader->file_bytes ? reader_keep_whole(reader, reader->frames, problem) : -1;
}

static int64_t read_raw(struct reader *reader, void *data, uint64_t frames, struct problem *problem)
{
    if (reader_skips_rows(reader))
        return reader_row_bytes(reader, data, reader->frame_bytes, problem) ? -1 : 1;
    const uint64_t wanted = frames * reader->frame_bytes;
    const uint64_t got = fread(data, 1, wanted, reader->file);
    const uint64_t total = reader->done * reader->frame_bytes + got;
    if (got < wanted && (ferror(reader->file) || reader->frames != LENGTH_UNKNOWN))
        reader_ended_early(reader, problem);
    else if (!total)
        return refuse_remainder(reader, total, problem);
    else if (got % reader->frame_bytes)
        reader->cut = refuse_remainder(reader, total, problem);
    if (ferror(reader->file) && !reader->cut)
        return -1;
    return got / reader->frame_bytes;
}

static int write_raw(struct writer *writer, const void *data, uint64_t frames,
                     struct problem *problem)
{
    return writer_bytes(writer, data, frames * writer->frame_bytes, problem);
}

const struct decoder raw_decoder = {
    .name = "raw", .extension = "raw", .open = open_raw, .read = read_raw};
const struct encoder raw_encoder = {.extension = "raw", .write = write_raw};
