/*
 * The point stage's sources for a selection of channels. A run is four samples of the output,
 * whatever pixels they belong to, so stores are whole for any channel count.
 */
#include "kernels/pixel/point.cuh"

/* Loads each sample by itself. A warp's loads share cache lines, so memory is still read once. */
template <class T> struct channels_source {
    using sample = T;
    static constexpr int INPUT_BYTES = sizeof(point_run<T>);

    plane in;
    divisor out_channels;
    int32_t pixel_bytes;
    int32_t offsets[GPUIMG_MAX_CHANNELS];
    T mask[GPUIMG_MAX_CHANNELS], fill[GPUIMG_MAX_CHANNELS]; /* of bits: sample & mask | fill */

    template <class Walk>
    static channels_source of(const point *params, const stage_io *io, Walk cells)
    {
        channels_source source = {cells.plane_of(view_under_output(io)),
                                  divisor::of(io->out.channels),
                                  view_pixel_bytes(&io->in),
                                  {},
                                  {},
                                  {}};
        for (int c = 0; c < io->out.channels; c++) {
            if (params->selection.from[c] == CHANNEL_FILLED) {
                memcpy(&source.fill[c], &params->selection.fill[c], sizeof(T));
            } else {
                source.offsets[c] = params->selection.from[c] * sizeof(T);
                memset(&source.mask[c], 0xff, sizeof(T));
            }
        }
        return source;
    }

    template <int ITEMS> DEVICE_FN void load(const cell &at, point_run<T> (&runs)[ITEMS]) const
    {
        uint32_t channel;
        int64_t pixel = out_channels.divide((uint64_t)at.run * POINT_RUN, &channel) * pixel_bytes;
        const uint8_t *row = in.data + (at.live ? in.offset(at, 0) : 0);
        const uint8_t *addresses[POINT_RUN];
        point_run<T> fills, masks;
#pragma unroll
        for (int i = 0; i < POINT_RUN; i++) {
            /* A sample that is filled, or is outside the tile, loads a valid one and ignores it. */
            addresses[i] = row + pixel + offsets[channel];
            fills.put(i, fill[channel]);
            masks.put(i, mask[channel]);
            if (++channel == out_channels.value) {
                channel = 0;
                pixel += pixel + pixel_bytes < in.row_bytes ? pixel_bytes : 0;
            }
        }
        /* An item's loads stay together, so that its lines are still in the cache for the last. */
        T samples[ITEMS][POINT_RUN];
        each_sample<ITEMS>([&](int item, int i) {
            samples[item][i] = *(const T *)addresses[i];
            addresses[i] += at.has(item + 1) ? in.item_stride : 0;
        });
        each_sample<ITEMS>([&](int item, int i) { runs[item].put(i, samples[item][i]); });
#pragma unroll
        for (point_run<T> &run : runs)
#pragma unroll
            for (int word = 0; word < (int)sizeof run / 4; word++)
                run.words[word] = (run.words[word] & masks.words[word]) | fills.words[word];
    }
};

/* For one channel of u8. A word of input holds all that `out_channels` neighbouring runs need. */
struct spread_source {
    using sample = uint8_t;
    static constexpr int INPUT_BYTES = sizeof(point_run<sample>);

    plane in;
    divisor out_channels;
    /* For each of those runs: its filled bytes, and how __byte_perm merges them with the word. */
    uint32_t fills[GPUIMG_MAX_CHANNELS], picks[GPUIMG_MAX_CHANNELS];

    template <class Walk>
    static spread_source of(const point *params, const stage_io *io, Walk cells)
    {
        const int channels = io->out.channels;
        spread_source source = {
            cells.plane_of(view_under_output(io)), divisor::of(channels), {}, {}};
        for (int at = 0; at < channels * POINT_RUN; at++) {
            const int run = at / POINT_RUN, byte = at % POINT_RUN, channel = at % channels;
            const bool filled = params->selection.from[channel] == CHANNEL_FILLED;
            source.fills[run] |= (uint32_t)(sample)params->selection.fill[channel] << 8 * byte;
            source.picks[run] |= (filled ? POINT_RUN + byte : at / channels) << 4 * byte;
        }
        return source;
    }

    template <int ITEMS> DEVICE_FN void load(cell at, point_run<sample> (&runs)[ITEMS]) const
    {
        uint32_t phase;
        at.run = (uint32_t)out_channels.divide(at.run, &phase);
        load_cell(in, at, runs);
#pragma unroll
        for (point_run<sample> &run : runs)
            run.words[0] = __byte_perm(run.words[0], fills[phase], picks[phase]);
    }
};

void channels_cuda(const point *params, const stage_io *io, void *stream)
{
    if (io->in.type == GPUIMG_U8 && io->in.channels == 1)
        return launch_point<spread_source>(params, io, stream);
    with_sample(io->in.type, [&](auto zero) {
        using T = decltype(zero);
        launch_point<channels_source<T>, channels_source<same_size<T>>>(params, io, stream);
    });
}
