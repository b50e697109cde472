/* Reads a channel as if it were a pipe of frames, and keeps account of those that it misses. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "client/ctl/ctl.h"
#include "client/ctl/formats/reader.h"
#include "client/ctl/interrupt.h"
#include "codec/bslz4.h"
#include "gpuimg_channel.h"

#define PREFIX "channel:"

enum {
    WAIT_MS = 50, /* between looks at whether the wait was interrupted */
    LISTED_GAPS = 8,
    /* Only this part of a ring counts as ready, since a subscriber far behind may skip ahead. */
    READY_PART = 4,
};

struct gap {
    uint64_t after;         /* how many frames had been read */
    uint64_t first, frames; /* that were missed, as the channel numbers them */
};

struct channel_input {
    gpuimg_subscriber *subscriber;
    uint64_t chunk_bytes; /* the most, if its frames are compressed */
    void *chunk;          /* for decoding them here */
    uint64_t next;        /* the number of the frame that is due */
    bool ended;           /* by its publisher */
    uint64_t missed, gap_count;
    struct gap gaps[LISTED_GAPS];
};

const char *channel_name_of(const char *name)
{
    return strncmp(name, PREFIX, strlen(PREFIX)) == 0 ? name + strlen(PREFIX) : NULL;
}

static int open_channel(struct reader *reader, struct problem *problem)
{
    const struct read_options *options = &reader->options;
    struct channel_input *input = reader->state = calloc(1, sizeof *input);
    if (!input)
        return complain_of_memory(problem);
    const struct gpuimg_subscriber_options wanted = {
        .size = sizeof wanted,
        .name = channel_name_of(options->name),
        .socket = ctl_socket(),
        .flags = options->latest ? GPUIMG_SUBSCRIBER_LATEST : 0,
        .wait_ms = options->wait_ms};
    const int error = gpuimg_subscribe(&wanted, &input->subscriber);
    if (error == GPUIMG_ERR_NO_CHANNEL)
        return complain(problem, "no channel has this name; 'gpuimgctl status' lists them%s",
                        options->wait_ms ? "" : ", and --wait SECONDS waits for one");
    if (error)
        return complain_of_library(problem, error);

    struct gpuimg_channel_info info = {.size = sizeof info};
    struct gpuimg_layout layout = {.size = sizeof layout};
    gpuimg_subscriber_describe(input->subscriber, &info, &layout);
    input->next = info.published;
    input->chunk_bytes = info.frame_bytes;
    reader->has_chunks = info.compressed;
    reader->frames = LENGTH_UNKNOWN;
    reader->stack = options->count != 1;
    return reader_set_shape(reader, layout.type, layout.width, layout.height, layout.channels,
                            problem);
}

static void add_gap(struct reader *reader, uint64_t first, uint64_t frames)
{
    struct channel_input *input = reader->state;
    if (!frames || reader->options.latest)
        return;
    if (input->gap_count < LISTED_GAPS)
        input->gaps[input->gap_count] = (struct gap){reader->done, first, frames};
    input->gap_count++;
    input->missed += frames;
}

/* Returns the bytes of the next frame, 0 at the end, or -1. An interruption ends the wait. */
static int64_t take(struct reader *reader, void *to, uint64_t room, struct problem *problem)
{
    struct channel_input *input = reader->state;
    struct gpuimg_frame frame = {.size = sizeof frame};
    int error, wait_ms;
    do {
        wait_ms = interrupt_seen() ? 0 : WAIT_MS;
        error = gpuimg_subscriber_read(input->subscriber, to, room, &frame, wait_ms);
    } while (error == GPUIMG_ERR_TIMEOUT && wait_ms);
    input->ended = error == GPUIMG_ERR_ENDED;
    if (!error || input->ended || error == GPUIMG_ERR_ABANDONED)
        add_gap(reader, frame.number - frame.missed, frame.missed);
    if (input->ended || error == GPUIMG_ERR_TIMEOUT)
        return 0;
    if (error)
        return complain_of_library(problem, error);
    input->next = frame.number + 1;
    reader->tag = frame.tag;
    return frame.bytes;
}

static int64_t take_chunk(struct reader *reader, char *place, struct problem *problem)
{
    struct gpuimg_chunk_header header = {0};
    const int64_t bytes =
        take(reader, place + sizeof header, reader->chunk_stride - sizeof header, problem);
    header.bytes = MAX(bytes, 0);
    memcpy(place, &header, sizeof header);
    return bytes;
}

static int64_t take_and_decode(struct reader *reader, void *frame, struct problem *problem)
{
    struct channel_input *input = reader->state;
    if (!input->chunk && !(input->chunk = malloc(input->chunk_bytes)))
        return complain_of_memory(problem);
    const int64_t bytes = take(reader, input->chunk, input->chunk_bytes, problem);
    const int cause = bytes > 0 ? bslz4_decode(input->chunk, bytes, frame, reader->frame_bytes,
                                               gpuimg_type_size(reader->layout.type))
                                : 0;
    return cause ? complain(problem, "frame %" PRIu64 ": a compressed chunk is damaged: %s",
                            reader->done, bslz4_explain(cause))
                 : bytes;
}

static int64_t read_channel(struct reader *reader, void *data, uint64_t frames,
                            struct problem *problem)
{
    (void)frames;
    const int64_t bytes = reader->chunk_stride ? take_chunk(reader, data, problem)
                          : reader->has_chunks ? take_and_decode(reader, data, problem)
                                               : take(reader, data, reader->frame_bytes, problem);
    return MIN(bytes, 1);
}

static uint64_t count_ready(const struct reader *reader)
{
    const struct channel_input *input = reader->state;
    struct gpuimg_channel_info info = {.size = sizeof info};
    gpuimg_subscriber_describe(input->subscriber, &info, NULL);
    if (reader->options.latest || info.published < input->next)
        return 0;
    return MIN(info.published - input->next, info.frames / READY_PART);
}

static int judge_channel(const struct reader *reader, struct problem *problem)
{
    const struct channel_input *input = reader->state;
    if (input->ended && reader->done < reader->options.count)
        reader_note(reader, "it ended after %" PRIu64 " of the %" PRIu64 " frames of --count",
                    reader->done, reader->options.count);
    if (!input->missed)
        return 0;
    problem_set(problem, "missed %" PRIu64 " frame%s in %" PRIu64 " gap%s:", input->missed,
                input->missed == 1 ? "" : "s", input->gap_count, input->gap_count == 1 ? "" : "s");
    for (uint64_t i = 0; i < MIN(input->gap_count, LISTED_GAPS); i++) {
        const struct problem start = *problem;
        const struct gap *gap = &input->gaps[i];
        problem_set(problem, "%s%s %" PRIu64 " to %" PRIu64 " (after %" PRIu64 " read)", start.text,
                    i ? "," : "", gap->first, gap->first + gap->frames - 1, gap->after);
    }
    const struct problem list = *problem;
    return complain(problem,
                    "%s%s; write a quicker format, give the publisher a larger --ring, or take "
                    "only the --latest",
                    list.text, input->gap_count > LISTED_GAPS ? ", and more" : "");
}

static void close_channel(void *state)
{
    const struct channel_input *input = state;
    gpuimg_unsubscribe(input->subscriber);
    free(input->chunk);
}

const struct decoder channel_decoder = {.name = "channel",
                                        .extension = "tif",
                                        .open = open_channel,
                                        .read = read_channel,
                                        .ready = count_ready,
                                        .judge = judge_channel,
                                        .close = close_channel};
