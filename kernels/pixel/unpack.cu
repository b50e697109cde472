/* The point stage's source for 10- and 12-bit camera formats. */
#include "kernels/pixel/point.cuh"

template <int32_t FORMAT> struct packed_source {
    using sample = uint16_t;
    static constexpr int WORDS = 3; /* a run can start anywhere in the first */
    static constexpr int INPUT_BYTES = sizeof(point_run<sample>);

    plane in; /* with its strides and row length in bits */
    int64_t origin;

    template <class Walk>
    static packed_source of(const point *params, const stage_io *io, Walk cells)
    {
        view bits = io->in;
        bits.row_stride = packed_row_bits(&params->packing, io);
        bits.frame_stride *= 8;
        bits.width = io->out.width * packed_bits(FORMAT);
        return {cells.plane_of(bits), packed_origin(&params->packing, io)};
    }

    /* An item starts `skew` bits further into its first word than the one before. */
    template <int ITEMS>
    DEVICE_FN void load_skewed(const cell &at, uint32_t skew,
                               point_run<sample> (&runs)[ITEMS]) const
    {
        const int bits = packed_bits(FORMAT), room = in.room(at, POINT_RUN * bits);
        const int64_t first = origin + in.offset(at, POINT_RUN * bits);
        const uint32_t *from = (const uint32_t *)in.data + (first >> 5);
        uint32_t words[ITEMS][WORDS], shifts[ITEMS];
#pragma unroll
        for (int item = 0; item < ITEMS; item++, from += in.item_stride >> 5) {
            const uint32_t bit = (first & 31) + item * skew;
            shifts[item] = bit & 31;
#pragma unroll
            for (int word = 0; word < WORDS; word++)
                words[item][word] =
                    at.has(item) && 32 * word < shifts[item] + room ? from[(bit >> 5) + word] : 0;
        }
#pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            const uint32_t low = __funnelshift_r(words[item][0], words[item][1], shifts[item]);
            const uint32_t high = __funnelshift_r(words[item][1], words[item][2], shifts[item]);
#pragma unroll
            for (int i = 0; i < POINT_RUN; i += 2) {
                const uint32_t pair = __funnelshift_r(low, high, i * bits);
                runs[item].words[i / 2] = packed_sample(FORMAT, pair, shifts[item]) |
                                          packed_sample(FORMAT, pair >> bits, shifts[item] + bits)
                                              << 16;
            }
        }
    }

    template <int ITEMS> DEVICE_FN void load(const cell &at, point_run<sample> (&runs)[ITEMS]) const
    {
        /* The usual case is compiled apart, since all items then share their shifts and bounds. */
        const uint32_t skew = in.item_stride & 31;
        if (!skew && at.has(ITEMS - 1))
            load_skewed({at.run, at.first, at.layer, UINT32_MAX}, 0, runs);
        else
            load_skewed(at, skew, runs);
    }
};

void unpack_cuda(const point *params, const stage_io *io, void *stream)
{
    if (params->packing.format == GPUIMG_MONO10P)
        launch_point<packed_source<GPUIMG_MONO10P>>(params, io, stream);
    else if (params->packing.format == GPUIMG_MONO12P)
        launch_point<packed_source<GPUIMG_MONO12P>>(params, io, stream);
    else
        launch_point<packed_source<GPUIMG_MONO12PACKED>>(params, io, stream);
}
