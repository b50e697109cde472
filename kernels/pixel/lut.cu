/*
 * Looks samples up on the GPU. Scattered reads are several times quicker from shared memory than
 * from the cache, so each block copies as much of the table as fits, and then stays for many cells.
 */
#include <algorithm>

#include "kernels/pixel/lut.h"
#include "kernels/pixel/unaligned.cuh"

/* A table over this size leaves room for few blocks, which must then be large. */
constexpr int SMALL_TABLE_BYTES = 16 * 1024;
constexpr int LARGE_BLOCK = 1024;

template <class Index, int ENTRY> struct lut_geometry {
    static constexpr int STRIDE = LUT_ENTRY_STRIDE(ENTRY);
    /* The wider of the input and output runs has about 16 bytes. */
    static constexpr int RUN =
        ENTRY % 3 ? std::max(1, 16 / std::max<int>(ENTRY, sizeof(Index))) : std::min(4, 24 / ENTRY);
    static constexpr int ITEMS = RUN >= 16 ? 2 : 4;
    using indices = run<RUN * sizeof(Index)>;
    using writer = cell_writer<RUN * ENTRY>;
};

/* Appends entry `i` of a run, in the largest units that divide it. */
template <int ENTRY, int BYTES, int STRIDE>
static DEVICE_FN void append(run<BYTES> &results, int i, const run<STRIDE> &entry)
{
    constexpr int UNIT = ENTRY % 2 ? 1 : ENTRY % 4 ? 2 : 4, UNITS = ENTRY / UNIT;
#pragma unroll
    for (int unit = 0; unit < UNITS; unit++)
        results.template put_bits<UNIT>(i * UNITS + unit,
                                        entry.words[unit * UNIT / 4] >> 8 * (unit * UNIT % 4));
}

template <class Index, int ENTRY, class Geometry = lut_geometry<Index, ENTRY>>
static __global__ void __launch_bounds__(LARGE_BLOCK)
    lut_kernel(const lut table, const uint32_t copied_bytes, const plane in, const plane out,
               const walk<Geometry::ITEMS> cells)
{
    constexpr int RUN = Geometry::RUN, ITEMS = Geometry::ITEMS, STRIDE = Geometry::STRIDE;
    extern __shared__ uint4 shared[]; /* the table's start, then the writer's staging */
    for (uint32_t i = threadIdx.x; i < copied_bytes / sizeof(uint4); i += blockDim.x)
        shared[i] = ((const uint4 *)table.entries)[i];
    __syncthreads();
    uint8_t *copy = (uint8_t *)shared;

    cells.each([&](const cell &at) {
        typename Geometry::indices samples[ITEMS];
        load_cell(in, at, samples);
        const typename Geometry::writer writer(out, at, copy + copied_bytes);

        uint32_t curve_starts[RUN];
        uint32_t curve = table.curves == 3 ? at.run % 3 * RUN % 3 : at.run * RUN & table.curves - 1;
#pragma unroll
        for (int i = 0; i < RUN; i++) {
            curve_starts[i] = curve * table.length * STRIDE;
            curve = curve + 1 == table.curves ? 0 : curve + 1;
        }
#pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            run<RUN * ENTRY> results;
#pragma unroll
            for (int i = 0; i < RUN; i++) {
                uint32_t sample = samples[item].template get<Index>(i);
                if (sizeof(Index) > 1)
                    sample = min(sample, table.length - 1);
                const uint32_t offset = curve_starts[i] + sample * STRIDE;
                run<STRIDE> entry;
                if (sizeof(Index) == 1 || offset < copied_bytes)
                    entry.load(copy + offset);
                else
                    entry.load(table.entries + offset);
                append<ENTRY>(results, i, entry);
            }
            writer.store(item, results);
        }
    });
}

static int device_attribute(cudaDeviceAttr attribute)
{
    int device = 0, value = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&value, attribute, device);
    return value;
}

template <class Index, int ENTRY>
static void launch(const lut *table, const stage_io *io, cudaStream_t stream)
{
    using Geometry = lut_geometry<Index, ENTRY>;
    const auto kernel = lut_kernel<Index, ENTRY>;
    const view in = view_under_output(io);
    const auto cells = walk<Geometry::ITEMS>::over(
        io, ceil_div(in.width * in.channels, Geometry::RUN), in.height < Geometry::ITEMS);

    const int threads =
        lut_bytes(table) <= SMALL_TABLE_BYTES ? block_threads(io, WALK_THREADS) : LARGE_BLOCK;
    const int staging = threads * Geometry::writer::STAGING;
    const int limit = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
    const int copied = std::min(lut_bytes(table), limit - staging); /* all of a u8 table */
    if (threads == LARGE_BLOCK)
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, limit);
    int resident = 1;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, threads, copied + staging);
    resident *= device_attribute(cudaDevAttrMultiProcessorCount);
    const unsigned blocks = grid_blocks(io, min64(cells.blocks(threads), resident),
                                        threads * Geometry::ITEMS * Geometry::RUN * sizeof(Index));
    kernel<<<blocks, threads, copied + staging, stream>>>(*table, copied, cells.plane_of(in),
                                                          cells.plane_of(io->out), cells);
}

template <int... ENTRIES>
static void launch_one_of(const lut *table, const stage_io *io, cudaStream_t stream)
{
    const bool bytes = io->in.type == GPUIMG_U8;
    ((table->entry_bytes != ENTRIES ? void()
      : bytes                       ? launch<uint8_t, ENTRIES>(table, io, stream)
                                    : launch<uint16_t, ENTRIES>(table, io, stream)),
     ...);
}

/* For rows of any alignment. A channel's results start `channel_step` bytes after the last's. */
template <class Index, class Result>
static __global__ void __launch_bounds__(WALK_THREADS)
    lut_unaligned(const lut table, const int32_t channel_step, const int32_t in_channels,
                  const plane in, const stretches work)
{
    work.each([&](const cell &at, const stretch &own) {
        const Index *row = (const Index *)(in.data + in.offset(at, 0));
        const pixel_finder pixels = work.pixels_of(own);
        const Index *first = row + pixels.first * in_channels;
        uint32_t indices[STRETCH_SAMPLES];
        own.each([&](int i, bool inside) {
            const int sample = in_channels > 1 ? pixels.channel + i * WARP_LANES : pixels.pixel(i);
            indices[i] = inside ? first[sample] : 0;
        });
        Result results[STRETCH_SAMPLES];
        own.each([&](int i, bool) {
            const uint32_t index = min(indices[i], table.length - 1);
            const uint32_t offset =
                pixels.channel_of(i) * channel_step + index * LUT_ENTRY_STRIDE(table.entry_bytes);
            results[i] = __ldg((const Result *)(table.entries + offset));
        });
        own.store<Result>([&](int i) { return results[i]; });
    });
}

static void launch_unaligned(const lut *table, const stage_io *io, cudaStream_t stream)
{
    const int curve_step = table->curves > 1 ? lut_bytes(table) / table->curves : 0;
    const int channel_step = io->in.channels > 1 ? curve_step : sample_bytes(io->out.type);
    const stretches work = stretches::over(io, false);
    with_sample(io->out.type, [&](auto zero) {
        using Result = same_size<decltype(zero)>;
        work.launch(io->in.type == GPUIMG_U8 ? lut_unaligned<uint8_t, Result>
                                             : lut_unaligned<uint16_t, Result>,
                    io, stream, *table, channel_step, io->in.channels, work.cells.plane_of(io->in));
    });
}

void lut_cuda(const void *params, const stage_io *io, void *stream)
{
    const lut *table = (const lut *)params;
    share_rows(
        *io, false,
        [&](const stage_io &part) {
            launch_one_of<1, 2, 3, 4, 6, 8, 12, 16, 24, 32>(table, &part, (cudaStream_t)stream);
        },
        [&](const stage_io &part) { launch_unaligned(table, &part, (cudaStream_t)stream); });
}
