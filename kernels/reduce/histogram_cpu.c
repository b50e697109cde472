/* Counts samples in bins on the CPU. */
#include "kernels/reduce/histogram.h"

/* Bytes are counted by value, so that each value's bin is found only once. */
static void count_bytes(const struct histogram *histogram, const struct view *in, int64_t frame,
                        int channel, uint32_t *counts)
{
    uint32_t by_value[BYTE_VALUES] = {0};
    for (int64_t y = 0; y < in->height; y++) {
        const uint8_t *row = view_row(in, frame, y);
        for (int64_t x = 0; x < in->width; x++)
            by_value[row[x * in->channels + channel]]++;
    }
    for (int bits = 0; bits < BYTE_VALUES; bits++) {
        const double value = key_value(in->type, key_of_bits(in->type, bits));
        const int32_t bin = histogram_bin(histogram, in->type, value);
        if (bin != NO_BIN)
            counts[bin * in->channels + channel] += by_value[bits];
    }
}

static void count_samples(const struct histogram *histogram, const struct view *in, int64_t frame,
                          int channel, uint32_t *counts)
{
    for (int64_t y = 0; y < in->height; y++) {
        const uint8_t *row = view_row(in, frame, y);
        for (int64_t x = 0; x < in->width; x++) {
            const double value = sample_load_once(in->type, row, x * in->channels + channel);
            const int32_t bin = histogram_bin(histogram, in->type, value);
            if (bin != NO_BIN)
                counts[bin * in->channels + channel]++;
        }
    }
}

void histogram_cpu(const void *params, const struct stage_io *io)
{
    for (int64_t frame = 0; frame < io->frames; frame++) {
        uint32_t *counts = (uint32_t *)view_row(&io->out, frame, 0);
        memset(counts, 0, view_row_bytes(&io->out));
        for (int channel = 0; channel < io->in.channels; channel++) {
            if (sample_bytes(io->in.type) == 1)
                count_bytes(params, &io->in, frame, channel, counts);
            else
                count_samples(params, &io->in, frame, channel, counts);
        }
    }
}
