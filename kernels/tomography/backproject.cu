/*
 * Back-projection on the GPU. A block makes one square of one slice. It keeps the segments under
 * the square in shared memory, for some angles at a time, and each thread sums its pixels in
 * registers. A term is one 8-byte load from shared memory, and those loads are the limit.
 */
#include <cuda_runtime.h>

#include "kernels/device.cuh"
#include "kernels/tomography/backproject.h"

namespace
{

constexpr int WARPS = 8;
constexpr int THREADS = WARPS * WARP_LANES;
constexpr int RESIDENT_BLOCKS = 4;
constexpr int WARP_ANGLES = 4; /* that each warp puts in shared memory */
constexpr int STAGED_ANGLES = WARPS * WARP_ANGLES;

/* A warp's lanes take a small patch, whose segments then lie in different banks. */
constexpr int LANES_ACROSS = 8, LANES_DOWN = WARP_LANES / LANES_ACROSS;
constexpr int COLUMNS = SQUARE_SIDE / LANES_ACROSS, ROWS = SQUARE_SIDE / (WARPS * LANES_DOWN);

constexpr float LEAST_FLOAT = 0x1p-149F;

/* Each frame of a launch has its own center, and any frames after the last share that one. */
constexpr int MAX_CENTERS = 32;
struct centers {
    double each[MAX_CENTERS];
    unsigned last;
};

struct alignas(16) staged_angle {
    shadow cast;
    alignas(8) segment segments[SHADOW_COLUMNS];
};

/* A thread's pixels: their distances from the square's middle, and their sums. */
struct pixels {
    float dx[COLUMNS], dy[ROWS];
    float sums[ROWS][COLUMNS];
};

/* Angles past the last are staged as that one, and never used. */
DEVICE_FN void stage_angles(const backproject &scan, square middle, const view &in, int first,
                            staged_angle *staged)
{
    const int lane = threadIdx.x % WARP_LANES;
    if (lane < WARP_ANGLES)
        staged[lane].cast = shadow_of(&scan, middle, min(first + lane, scan.angles - 1));
    __syncwarp();
#pragma unroll 2
    for (int k = 0; k < WARP_ANGLES; k++) {
        const float *row =
            (const float *)view_row(&in, blockIdx.z, min(first + k, scan.angles - 1));
        const int origin = staged[k].cast.origin;
#pragma unroll
        for (int i = 0; i < SHADOW_COLUMNS; i += WARP_LANES)
            staged[k].segments[i + lane] = segment_at(&scan, row, origin, i + lane - SHADOW_HALF);
    }
}

/* The bits of n times the least float are n, so one instruction rounds down and makes an index. */
DEVICE_FN float value_at(const staged_angle &staged, float position)
{
    const int index = __float_as_int(__fmaf_rd(position, LEAST_FLOAT, SHADOW_HALF * LEAST_FLOAT));
    return segment_value(staged.segments[index], position);
}

/* Bit `row * COLUMNS + column` says whether that pixel meets the detector. */
DEVICE_FN unsigned find_meeting(const backproject &scan, square middle, int angle,
                                const shadow &cast, const pixels &mine)
{
    unsigned meeting = 0;
    float nearest = EDGE_DOUBT;
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        const float position = shadow_position(&cast, mine.dx[i % COLUMNS], mine.dy[i / COLUMNS]);
        const float depth = shadow_depth(&scan, &cast, position);
        meeting |= depth > 0 ? 1U << i : 0;
        nearest = fminf(nearest, fabsf(depth));
    }
    if (nearest >= EDGE_DOUBT)
        return meeting;
    meeting = 0;
    const int x = middle.x + (int)mine.dx[0], y = middle.y + (int)mine.dy[0];
#pragma unroll 1
    for (int i = 0; i < ROWS * COLUMNS; i++)
        meeting |= (unsigned)meets_detector(&scan, angle, x + i % COLUMNS * LANES_ACROSS,
                                            y + i / COLUMNS * LANES_DOWN)
                   << i;
    return meeting;
}

DEVICE_FN void add_terms(const staged_angle &staged, const shadow &cast, unsigned meeting,
                         pixels &mine)
{
#pragma unroll
    for (int row = 0; row < ROWS; row++)
#pragma unroll
        for (int column = 0; column < COLUMNS; column++) {
            const float value =
                value_at(staged, shadow_position(&cast, mine.dx[column], mine.dy[row]));
            if (meeting >> (row * COLUMNS + column) & 1)
                mine.sums[row][column] += value;
        }
}

__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    backproject_kernel(backproject scan, centers frames, view in, view out)
{
    __shared__ staged_angle staged[STAGED_ANGLES];
    scan.center = frames.each[min(blockIdx.z, frames.last)];
    const int left = ((int)out.x0 / SQUARE_SIDE + blockIdx.x) * SQUARE_SIDE;
    const int top = ((int)out.y0 / SQUARE_SIDE + blockIdx.y) * SQUARE_SIDE;
    const square middle = square_at(&scan, left, top);
    const int warp = threadIdx.x / WARP_LANES, lane = threadIdx.x % WARP_LANES;
    const int x = lane % LANES_ACROSS, y = warp * ROWS * LANES_DOWN + lane / LANES_ACROSS;

    pixels mine = {};
#pragma unroll
    for (int column = 0; column < COLUMNS; column++)
        mine.dx[column] = (float)(x + column * LANES_ACROSS - SQUARE_HALF);
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        mine.dy[row] = (float)(y + row * LANES_DOWN - SQUARE_HALF);

    for (int first = 0; first < scan.angles; first += STAGED_ANGLES) {
        __syncthreads();
        stage_angles(scan, middle, in, first + warp * WARP_ANGLES, staged + warp * WARP_ANGLES);
        __syncthreads();
        const int count = min(STAGED_ANGLES, scan.angles - first);
        for (int k = 0; k < count; k++) {
            const shadow cast = staged[k].cast;
            if (cast.overlap == ON_DETECTOR)
                add_terms(staged[k], cast, ~0U, mine);
            else if (cast.overlap == ACROSS_EDGE)
                add_terms(staged[k], cast, find_meeting(scan, middle, first + k, cast, mine), mine);
        }
    }

#pragma unroll
    for (int row = 0; row < ROWS; row++)
#pragma unroll
        for (int column = 0; column < COLUMNS; column++) {
            const int64_t to_x = left + x + column * LANES_ACROSS - out.x0;
            const int64_t to_y = top + y + row * LANES_DOWN - out.y0;
            if (to_x >= 0 && to_x < out.width && to_y >= 0 && to_y < out.height)
                ((float *)view_row(&out, blockIdx.z, to_y))[to_x] =
                    backproject_finish(&scan, mine.sums[row][column]);
        }
}

void launch(const backproject *scans, int count, const stage_io &io, void *stream)
{
    centers frames = {{}, (unsigned)count - 1};
    for (int i = 0; i < count; i++)
        frames.each[i] = scans[i].center;
    const dim3 grid(ceil_div(io.out.x0 % SQUARE_SIDE + io.out.width, SQUARE_SIDE),
                    ceil_div(io.out.y0 % SQUARE_SIDE + io.out.height, SQUARE_SIDE), io.frames);
    backproject_kernel<<<grid, THREADS, 0, (cudaStream_t)stream>>>(*scans, frames, io.in, io.out);
}

} // namespace

LAUNCHER void backproject_cuda(const void *params, const stage_io *io, void *stream)
{
    launch((const backproject *)params, 1, *io, stream);
}

LAUNCHER bool backproject_cuda_each(const void *params, const stage_io *io, void *stream)
{
    for (int64_t first = 0; first < io->frames; first += MAX_CENTERS) {
        const int count = (int)min64(MAX_CENTERS, io->frames - first);
        launch((const backproject *)params + first, count, io_of_frames(io, first, count), stream);
    }
    return true;
}
