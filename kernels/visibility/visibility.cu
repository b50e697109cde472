/*
 * Counts what each point sees on the GPU. One cone can take a million times the steps of another,
 * so a fixed set of workers takes cones from a queue, and stops after so many steps.
 */
#include "kernels/device.cuh"
#include "kernels/visibility/phases.h"
#include "kernels/visibility/segments.h"

#include <cuda_runtime.h>

constexpr int PHASE_THREADS = 128;

/* A warp's idle lanes get new cones between rounds of this many steps. */
constexpr int ROUND_STEPS = 32;
constexpr uint32_t NO_CONE = UINT32_MAX;

/*
 * A multiprocessor can turn cache into shared memory only while it is empty. Workers stay for a
 * whole pass, so they leave this much set aside for other jobs' kernels.
 */
constexpr int SHARED_MEMORY_PERCENT = 60;

struct VisibilityJob {
    struct visibility plan;
    struct stage_io io;
    uint32_t cones; /* in the queue: by frame, then cone, then viewer */
};

struct MaskKind {
    using Span = struct mask_span;
    using Viewer = struct mask_viewer;
    static constexpr int STACK = MASK_STACK, BLOCKS_PER_SM = 8;

    static __device__ Viewer viewer(const struct map *map, struct cone cone)
    {
        return mask_viewer_of(map, cone);
    }
    static __device__ Span first_span(struct cone)
    {
        return mask_first_span();
    }
    static __device__ enum outcome step(const Viewer *viewer, Span *span, Span *kept,
                                        uint32_t *count)
    {
        return mask_step(viewer, span, kept, count);
    }
};

struct SegmentKind {
    using Span = struct segment_span;
    using Viewer = struct segment_viewer;
    static constexpr int STACK = SEGMENT_STACK, BLOCKS_PER_SM = 4;

    static __device__ Viewer viewer(const struct map *map, struct cone cone)
    {
        return segment_viewer_of(map, cone);
    }
    static __device__ Span first_span(struct cone cone)
    {
        return segment_first_span(cone);
    }
    static __device__ enum outcome step(const Viewer *viewer, Span *span, Span *kept,
                                        uint32_t *count)
    {
        return segment_step(viewer, span, kept, count);
    }
};

/* A worker's state, apart from its stack of spans. */
template <class Span> struct Progress {
    uint32_t cone = NO_CONE, count = 0;
    int32_t depth = 0;
    uint32_t unused = 0; /* so that either kind of span follows at the same offset */
    Span span = {};
};

template <class Span> struct SavedWorker {
    Progress<Span> progress;
    Span stack[SAVED_SPANS];
};

static __global__ void __launch_bounds__(PHASE_THREADS)
    phase_kernel(const __grid_constant__ VisibilityJob job, int phase)
{
    const struct map map = map_of(&job.plan, &job.io, blockIdx.z);
    const int32_t item = blockIdx.x * PHASE_THREADS + threadIdx.x;
    if (item < phase_items(&job.plan, phase, blockIdx.y))
        phase_run_item(&map, phase, blockIdx.y, item);
}

/* Looks up a cone of the queue, and returns its viewer's count. */
template <class Kind>
static __device__ __forceinline__ uint32_t *enter_cone(const VisibilityJob &job, uint32_t index,
                                                       typename Kind::Viewer *viewer,
                                                       typename Kind::Span *first)
{
    const uint32_t width = job.io.out.width, height = job.io.out.height;
    const uint32_t x = index % width, y = index / width % height, plane = index / width / height;
    const struct map map = map_of(&job.plan, &job.io, plane / CONES);
    const struct cone cone = cone_of(x, y, plane % CONES);
    *viewer = Kind::viewer(&map, cone);
    *first = Kind::first_span(cone);
    return map_count(&map, x, y);
}

/* Gives the next cones to the lanes that want one. Returns whether the queue is now empty. */
static __device__ __forceinline__ bool take_cones(const VisibilityJob &job, bool wanted,
                                                  uint32_t *cone)
{
    const unsigned lanes = __ballot_sync(ALL_LANES, wanted), lane = threadIdx.x % WARP_LANES;
    uint32_t first = 0;
    if (lanes && lane == 0)
        first = atomicAdd((uint32_t *)job.io.scratch, __popc(lanes));
    first = __shfl_sync(ALL_LANES, first, 0);
    const uint32_t own = first + __popc(lanes & ((1u << lane) - 1));
    if (wanted && own < job.cones)
        *cone = own;
    return first + __popc(lanes) >= job.cones;
}

/* Takes a round of steps. Returns whether the cone is finished. */
template <class Kind, class Span>
static __device__ __forceinline__ bool run_round(const typename Kind::Viewer &viewer,
                                                 Progress<Span> &now, Span *stack)
{
#pragma unroll 1
    for (int step = 0; step < ROUND_STEPS; step++) {
        Span kept;
        const enum outcome outcome = Kind::step(&viewer, &now.span, &kept, &now.count);
        if (outcome == SPAN_SPLIT)
            stack[now.depth++] = kept;
        else if (outcome == SPAN_ENDED && now.depth > 0)
            now.span = stack[--now.depth];
        else if (outcome == SPAN_ENDED)
            return true;
    }
    return false;
}

template <class Kind>
static __global__ void __launch_bounds__(WORKER_BLOCK)
    sweep(const __grid_constant__ VisibilityJob job)
{
    using Span = typename Kind::Span;
    static_assert(sizeof(SavedWorker<Span>) == SAVED_WORKER_BYTES(sizeof(Span)));
    auto *saved = (SavedWorker<Span> *)((uint8_t *)job.io.scratch + QUEUE_BYTES) +
                  blockIdx.x * WORKER_BLOCK + threadIdx.x;
    Progress<Span> now;
    if (job.io.repeat)
        now = saved->progress;
    const uint32_t taken = __shfl_sync(ALL_LANES, *(volatile uint32_t *)job.io.scratch, 0);
    bool drained = taken >= job.cones;
    if (job.io.repeat && drained && __all_sync(ALL_LANES, now.cone == NO_CONE))
        return;

    Span stack[Kind::STACK], unused;
    typename Kind::Viewer viewer = {};
    uint32_t *total = nullptr;
    if (now.cone != NO_CONE)
        total = enter_cone<Kind>(job, now.cone, &viewer, &unused);
    for (int i = 0; i < now.depth; i++)
        stack[i] = saved->stack[i];

    const uint32_t rounds = job.plan.saves_workers ? PASS_STEPS / ROUND_STEPS : UINT32_MAX;
    for (uint32_t round = 0;; round++) {
        const bool over = round >= rounds, idle = now.cone == NO_CONE;
        if (!over && !drained)
            drained = take_cones(job, idle, &now.cone);
        if (idle && now.cone != NO_CONE) {
            total = enter_cone<Kind>(job, now.cone, &viewer, &now.span);
            now.count = 0;
            now.cone = *total ? now.cone : NO_CONE;
        }
        const bool runs = now.cone != NO_CONE && (!over || now.depth > SAVED_SPANS);
        if (!__any_sync(ALL_LANES, runs) && (over || drained))
            break;
        if (runs && run_round<Kind>(viewer, now, stack)) {
            atomicAdd(total, now.count);
            now.cone = NO_CONE;
        }
    }

    if (!job.plan.saves_workers)
        return;
    /* The flag lies across the link, so only one lane of the warp writes it. */
    if (__any_sync(ALL_LANES, !drained || now.cone != NO_CONE) && threadIdx.x % WARP_LANES == 0)
        *job.io.unfinished = true;
    saved->progress = now;
    for (int i = 0; i < now.depth; i++)
        saved->stack[i] = stack[i];
}

static void launch_phase(const VisibilityJob &job, int phase, cudaStream_t stream)
{
    const int32_t given = phase_items(&job.plan, phase, false);
    const int32_t transposed = phase_items(&job.plan, phase, true);
    const dim3 grid(ceil_div(max32(given, transposed), PHASE_THREADS),
                    transposed ? ORIENTATIONS : 1, job.io.frames);
    if (given)
        phase_kernel<<<grid, PHASE_THREADS, 0, stream>>>(job, phase);
}

/* Workers live for a whole pass, so they take at most half of a multiprocessor's threads. */
template <class Kind> static void launch_sweep(const VisibilityJob &job, cudaStream_t stream)
{
    int device = 0, multiprocessors = 1, threads = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
    cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerMultiProcessor, device);
    const int64_t per_multiprocessor = min64(Kind::BLOCKS_PER_SM, threads / 2 / WORKER_BLOCK);
    const int64_t blocks = min64(ceil_div(min64(job.plan.workers, job.cones), WORKER_BLOCK),
                                 multiprocessors * per_multiprocessor);
    cudaFuncSetAttribute(sweep<Kind>, cudaFuncAttributePreferredSharedMemoryCarveout,
                         SHARED_MEMORY_PERCENT);
    sweep<Kind><<<blocks, WORKER_BLOCK, 0, stream>>>(job);
}

void visibility_cuda(const void *params, const struct stage_io *io, void *stream)
{
    const cudaStream_t cuda_stream = (cudaStream_t)stream;
    const struct visibility *plan = (const struct visibility *)params;
    const VisibilityJob job = {*plan, *io,
                               (uint32_t)(io->frames * CONES * io->out.width * io->out.height)};
    if (io->pass == 0 && !io->repeat) {
        cudaMemsetAsync(io->scratch, 0, sizeof(uint32_t), cuda_stream);
        for (int phase = 0; phase < PHASE_DIVIDE; phase++)
            launch_phase(job, phase, cuda_stream);
    }
    if (io->pass == 0 && plan->walls)
        launch_sweep<SegmentKind>(job, cuda_stream);
    else if (io->pass == 0)
        launch_sweep<MaskKind>(job, cuda_stream);
    if (io->pass == plan->passes - 1)
        launch_phase(job, PHASE_DIVIDE, cuda_stream);
}
