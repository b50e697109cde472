/*
 * Weighted sums on the GPU, in the order that integrate.h lays down.
 *
 * A block works on a group of planes. Each cell of its patch holds one pixel of them all, so a term
 * is read once for the group, and one load from shared memory fetches all its samples. The blocks
 * of one task are neighbours in the grid, and find its terms in the cache.
 */
#include "kernels/integrate/integrate.h"
#include "kernels/sample.cuh"

namespace
{

constexpr int THREADS = 256, WARPS = THREADS / WARP_LANES;
constexpr int BLOCKS_PER_SM = 4;
constexpr int MOST_PLANES = 8;      /* in a group; each takes registers for its sum */
constexpr int SAMPLES_AT_ONCE = 32; /* that a thread loads from the frames before it waits */
constexpr int STEPS_AT_ONCE = 8;    /* likewise from a bundle */

template <class Sample, int PLANES> struct alignas(PLANES * sizeof(Sample)) cell {
    Sample samples[PLANES];
};

/* The planes of one run. */
struct batch {
    view in, out;
    double *partials;
    uint32_t planes, groups;
};

/*
 * A number for each plane of a group, or with WEIGHS a sum and a weight. In scratch memory a group
 * has one of these for each segment, without the numbers of any planes that the last group lacks.
 */
template <int PLANES, bool WEIGHS> struct sums {
    static constexpr int EACH = 1 + WEIGHS, COUNT = PLANES * EACH;
    double numbers[COUNT] = {};

    DEVICE_FN void merge_lanes(int lanes)
    {
        for (int half = lanes / 2; half; half /= 2)
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                numbers[i] += __shfl_down_sync(ALL_LANES, numbers[i], half);
    }

    static DEVICE_FN double *of_group(const integrate &plan, const batch &batch, uint32_t first)
    {
        return batch.partials + (uint64_t)first * EACH * plan.segment_count;
    }

    DEVICE_FN void store(double *group, uint32_t index, int planes) const
    {
        double *to = group + (uint64_t)index * (planes * EACH);
        if (COUNT > 1 && planes == PLANES) {
#pragma unroll
            for (int i = 0; i + 1 < COUNT; i += 2)
                *(double2 *)(to + i) = make_double2(numbers[i], numbers[i + 1]);
            return;
        }
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            if (i < planes * EACH)
                to[i] = numbers[i];
    }

    /* Adds the stored ones from `first` to `end`, `step` apart. */
    DEVICE_FN void add(const double *group, uint32_t first, uint32_t end, int step, int planes)
    {
        if (COUNT > 1 && planes == PLANES) {
#pragma unroll 4
            for (uint32_t index = first; index < end; index += step) {
#pragma unroll
                for (int i = 0; i + 1 < COUNT; i += 2) {
                    const double2 pair = *(const double2 *)(group + (uint64_t)index * COUNT + i);
                    numbers[i] += pair.x;
                    numbers[i + 1] += pair.y;
                }
            }
            return;
        }
#pragma unroll 4
        for (uint32_t index = first; index < end; index += step)
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                if (i < planes * EACH)
                    numbers[i] += group[(uint64_t)index * (planes * EACH) + i];
    }
};

/* An integer goes into the low bits of a double, which is quicker than a conversion. */
template <class Sample> DEVICE_FN double widen(Sample sample)
{
    if constexpr (std::is_floating_point_v<Sample>) {
        return sample;
    } else {
        constexpr uint32_t BIAS = std::is_signed_v<Sample> ? 0x80000000 : 0;
        const int low = (int)((uint32_t)sample ^ BIAS);
        return __hiloint2double(__double2hiint(WHOLE_DOUBLE), low) - (WHOLE_DOUBLE + BIAS);
    }
}

/* Starts an array on its way into the cache, while the block waits for its patch. */
DEVICE_FN void prefetch(const void *array, int item_bytes, const patch_task &task)
{
    const char *first = (const char *)array + (uint64_t)task.first_term * item_bytes;
#pragma unroll 1
    for (uint32_t at = threadIdx.x * LINE_BYTES; at < task.terms * item_bytes;
         at += THREADS * LINE_BYTES)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(first + at)));
}

/* Pixels and planes that do not exist repeat the last that do, so no load needs a branch. */
template <class Sample, int PLANES>
DEVICE_FN void load_patch(cell<Sample, PLANES> *patch, const patch_task &task, int width_bits,
                          const batch &batch, uint32_t first_plane)
{
    const view &in = batch.in;
    const uint8_t *planes[PLANES];
    uint32_t frame = first_plane / in.channels, channel = first_plane % in.channels;
#pragma unroll
    for (int i = 0; i < PLANES; i++) {
        planes[i] = in.data + frame * in.frame_stride + channel * sizeof(Sample);
        if (first_plane + i + 1 < batch.planes && ++channel == (uint32_t)in.channels) {
            channel = 0;
            frame++;
        }
    }

    constexpr int PIXELS = PATCH_PIXELS / THREADS;
    constexpr int AT_ONCE = SAMPLES_AT_ONCE / PLANES < PIXELS ? SAMPLES_AT_ONCE / PLANES : PIXELS;
    const uint32_t pixel_bytes = in.channels * sizeof(Sample);
#pragma unroll 1
    for (uint32_t first = threadIdx.x; first < PATCH_PIXELS; first += AT_ONCE * THREADS) {
        cell<Sample, PLANES> loaded[AT_ONCE];
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++) {
            const uint32_t pixel = first + k * THREADS;
            const uint32_t x = min(task.x + pixel % (1U << width_bits), (uint32_t)in.width - 1);
            const uint32_t y = min(task.y + (pixel >> width_bits), (uint32_t)in.height - 1);
            const int64_t offset = y * in.row_stride + (int64_t)x * pixel_bytes;
#pragma unroll
            for (int i = 0; i < PLANES; i++)
                loaded[k].samples[i] = __ldg((const Sample *)(planes[i] + offset));
        }
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++)
            patch[cell_of(first + k * THREADS)] = loaded[k];
    }
    if (threadIdx.x == 0)
        patch[ZERO_CELL] = {};
}

/* Adds a lane's terms in the next `steps` steps, or STEPS_AT_ONCE if that is fewer. */
template <class Weight, bool SKIPS, class Sample, int PLANES, bool WEIGHS>
DEVICE_FN void add_terms(sums<PLANES, WEIGHS> &sums, const cell<Sample, PLANES> *patch,
                         const integrate &plan, uint32_t term, int steps)
{
    constexpr bool ONES = std::is_same_v<Weight, bool>;
    const uint16_t *next_cells = plan.cells + term;
    const Weight *next_weights = (const Weight *)plan.weights + term;
    /* Or the compiler would work these addresses out again for every step. */
    asm("" : "+l"(next_cells), "+l"(next_weights));
    uint32_t cells[STEPS_AT_ONCE] = {};
    Weight weights[STEPS_AT_ONCE] = {};
#pragma unroll
    for (int step = 0; step < STEPS_AT_ONCE; step++) {
        if (step < steps) {
            cells[step] = __ldg(next_cells + step * WARP_LANES);
            if constexpr (!ONES)
                weights[step] = __ldg(next_weights + step * WARP_LANES);
        }
    }
#pragma unroll
    for (int step = 0; step < STEPS_AT_ONCE; step++) {
        if (step >= steps)
            return;
        const cell<Sample, PLANES> pixel = patch[cells[step]];
        const double weight = ONES ? (cells[step] != ZERO_CELL ? 1.0 : 0.0) : (double)weights[step];
#pragma unroll
        for (int i = 0; i < PLANES; i++) {
            if constexpr (SKIPS)
                if (isnan(pixel.samples[i]))
                    continue;
            double *sum = &sums.numbers[i * sums.EACH];
            sum[0] = fma(weight, widen(pixel.samples[i]), sum[0]);
            if constexpr (WEIGHS)
                sum[1] += weight;
        }
    }
}

template <class Sample, int PLANES, bool SKIPS, bool WEIGHS>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    add_segments(const integrate plan, const batch batch, const uint32_t first_task)
{
    __shared__ cell<Sample, PLANES> patch[PATCH_CELLS];
    const patch_task task = plan.tasks[first_task + blockIdx.x / batch.groups];
    const uint32_t first_plane = blockIdx.x % batch.groups * PLANES;
    if (first_plane == 0) {
        prefetch(plan.cells, sizeof *plan.cells, task);
        prefetch(plan.weights, weight_bytes(plan.weight_form), task);
    }
    load_patch(patch, task, plan.width_bits, batch, first_plane);
    __syncthreads();

    const uint32_t lane = threadIdx.x % WARP_LANES;
    for (uint32_t i = threadIdx.x / WARP_LANES; i < task.bundles; i += WARPS) {
        const bundle bundle = plan.bundles[task.first_bundle + i];
        const uint32_t segment = lane >> bundle.lane_bits;
        const bool stores = segment << bundle.lane_bits == lane && segment < bundle.segments;
        const uint32_t target = stores ? __ldg(plan.targets + bundle.first_segment + segment) : 0;
        sums<PLANES, WEIGHS> sums;
#pragma unroll 1
        for (int step = 0; step < bundle.steps; step += STEPS_AT_ONCE) {
            const uint32_t term = bundle.first_term + step * WARP_LANES + lane;
            if (plan.weight_form == WEIGHTS_ONES)
                add_terms<bool, SKIPS>(sums, patch, plan, term, bundle.steps - step);
            else if (plan.weight_form == WEIGHTS_F32)
                add_terms<float, SKIPS>(sums, patch, plan, term, bundle.steps - step);
            else
                add_terms<double, SKIPS>(sums, patch, plan, term, bundle.steps - step);
        }
        sums.merge_lanes(1 << bundle.lane_bits);
        if (stores)
            sums.store(sums.of_group(plan, batch, first_plane), target,
                       min(batch.planes - first_plane, (uint32_t)PLANES));
    }
}

/* The first blocks give each long bin a warp, and the others each short bin a thread. */
template <int PLANES, bool WEIGHS>
__global__ void __launch_bounds__(THREADS)
    add_partials(const integrate plan, const batch batch, const uint32_t long_blocks)
{
    const uint32_t block = blockIdx.x / batch.groups;
    const uint32_t first_plane = blockIdx.x % batch.groups * PLANES;
    const bool is_long = block < long_blocks;
    const uint32_t index = is_long ? block * WARPS + threadIdx.x / WARP_LANES
                                   : (block - long_blocks) * THREADS + threadIdx.x;
    if (index >= (is_long ? plan.long_bin_count : plan.bins))
        return;
    const uint32_t bin = is_long ? plan.long_bins[index] : index;
    const uint32_t first = plan.bin_starts[bin], end = plan.bin_starts[bin + 1];
    if (!is_long && end - first > SHORT_BIN_PARTIALS)
        return;

    const int lanes = is_long ? WARP_LANES : 1, lane = threadIdx.x % lanes;
    const int planes = min(batch.planes - first_plane, (uint32_t)PLANES);
    sums<PLANES, WEIGHS> sums;
    sums.add(sums.of_group(plan, batch, first_plane), first + lane, end, lanes, planes);
    sums.merge_lanes(lanes);
#pragma unroll
    for (int i = 0; i < PLANES; i++) {
        const uint32_t plane = first_plane + i, channels = batch.out.channels;
        if (lane == 0 && i < planes)
            bin_store(&plan, &batch.out, plane / channels, plane % channels, bin,
                      sums.numbers[i * sums.EACH], sums.numbers[i * sums.EACH + WEIGHS]);
    }
}

/* The stage's estimate of its work keeps a run's blocks far below the grid's limit. */
template <class Sample, int PLANES, bool SKIPS, bool WEIGHS>
void launch_groups(const integrate &plan, const stage_io *io, cudaStream_t stream)
{
    const uint32_t planes = (uint32_t)(io->frames * io->in.channels);
    const batch batch = {io->in, io->out, (double *)io->scratch, planes,
                         (uint32_t)ceil_div(planes, PLANES)};
    const uint32_t first = pass_end(&plan, io->pass - 1), end = pass_end(&plan, io->pass);
    add_segments<Sample, PLANES, SKIPS, WEIGHS>
        <<<(end - first) * batch.groups, THREADS, 0, stream>>>(plan, batch, first);
    if (end < plan.task_count)
        return;
    const uint32_t long_blocks = (uint32_t)ceil_div(plan.long_bin_count, WARPS);
    const uint32_t blocks = long_blocks + (uint32_t)ceil_div(plan.bins, THREADS);
    add_partials<PLANES, WEIGHS>
        <<<blocks * batch.groups, THREADS, 0, stream>>>(plan, batch, long_blocks);
}

/* A group costs the same arithmetic however few planes it has, so a lone plane goes without. */
template <class Sample, bool SKIPS, bool WEIGHS>
void launch(const integrate &plan, const stage_io *io, cudaStream_t stream)
{
    constexpr int FIT = VECTOR_BYTES / sizeof(Sample);
    constexpr int PLANES = FIT < MOST_PLANES ? FIT : MOST_PLANES;
    if (io->frames * io->in.channels == 1)
        launch_groups<Sample, 1, SKIPS, WEIGHS>(plan, io, stream);
    else
        launch_groups<Sample, PLANES, SKIPS, WEIGHS>(plan, io, stream);
}

} // namespace

void integrate_cuda(const void *params, const stage_io *io, void *stream)
{
    const integrate &plan = *(const integrate *)params;
    with_sample(io->in.type, [&](auto zero) {
        using Sample = decltype(zero);
        constexpr bool IS_FLOAT = std::is_floating_point_v<Sample>; /* others have no NaN */
        if (plan.weighs)
            launch<Sample, IS_FLOAT, IS_FLOAT>(plan, io, (cudaStream_t)stream);
        else if (plan.skip_nan)
            launch<Sample, IS_FLOAT, false>(plan, io, (cudaStream_t)stream);
        else
            launch<Sample, false, false>(plan, io, (cudaStream_t)stream);
    });
}
