/*
 * Beamforming on the GPU. A thread owns one pixel in each image of a bundle, works out each tap
 * once, and keeps the sums in registers. A lane is one channel of one image of the bundle.
 *
 * Loads from the first-level cache are the limit. So a bundle's records are packed with four lanes
 * to a 16-byte vector, as [angle][element][sample / BEAM_RUN][vector][sample % BEAM_RUN]. A warp's
 * pixels are close together and need nearby samples, so each of its loads stays within one or two
 * cache lines, and all of a tap's loads are at constant offsets from two addresses.
 */
#include "kernels/sample.cuh"
#include "kernels/ultrasound/probe.h"

namespace
{

constexpr int WARP_WIDTH = 8, WARP_HEIGHT = WARP_LANES / WARP_WIDTH; /* in pixels */
constexpr int THREADS = BEAM_TILE_WIDTH * BEAM_TILE_HEIGHT;
constexpr int PACK_THREADS = 256;

/* A run's images go into as many large bundles as they fill, then small ones, then one by one. */
constexpr int LARGE_BUNDLE = 32, SMALL_BUNDLE = 8; /* in lanes */

constexpr int vector_lanes(int lanes)
{
    return lanes < 4 ? lanes : 4;
}

/* A small bundle has too few loads per tap to hide their latency, so it takes several at a time. */
__device__ constexpr int taps_at_once(int lanes)
{
    return lanes <= 2 ? 4 : lanes <= SMALL_BUNDLE ? 2 : 1;
}

template <int WIDTH> struct alignas(WIDTH * sizeof(float)) Vector {
    float lanes[WIDTH];
};

/* Where a sample's first vector is in a packed record. The others follow at steps of BEAM_RUN. */
__device__ __forceinline__ unsigned sample_place(unsigned sample, unsigned vectors)
{
    return sample / BEAM_RUN * (BEAM_RUN * vectors) + sample % BEAM_RUN;
}

/* One thread per sample of each record, and blockIdx.y is the bundle. */
template <class T, int WIDTH>
__global__ void __launch_bounds__(PACK_THREADS)
    pack_kernel(beamform beam, view in, Vector<WIDTH> *__restrict__ packed, int vectors)
{
    const int64_t index = (int64_t)blockIdx.x * PACK_THREADS + threadIdx.x;
    const int record = index / beam.padded_samples, records = beam.angles * beam.elements;
    const int sample = index - (int64_t)record * beam.padded_samples;
    if (record >= records)
        return;
    const T *from = (const T *)view_row(&in, record / beam.elements, record % beam.elements) +
                    sample * in.channels;
    const int64_t image_stride = in.frame_stride / (int64_t)sizeof(T) * beam.angles;
    const int is_iq = in.channels - 1;
    packed += ((int64_t)blockIdx.y * records + record) * beam.padded_samples * vectors +
              sample_place(sample, vectors);
#pragma unroll 4
    for (int v = 0; v < vectors; v++) {
        Vector<WIDTH> vector = {};
#pragma unroll
        for (int i = 0; i < WIDTH; i++) {
            const int lane = (blockIdx.y * vectors + v) * WIDTH + i;
            if (sample < beam.samples)
                vector.lanes[i] = __ldg(from + (lane >> is_iq) * image_stride + (lane & is_iq));
        }
        packed[v * BEAM_RUN] = vector;
    }
}

/* Adds the terms of the elements in `span`. `records` are those of one wave in this bundle. */
template <int CHANNELS, int LANES, int WIDTH, class TapAt>
__device__ __forceinline__ void add_terms(float (&sums)[LANES], const beamform &beam, int2 span,
                                          const Vector<WIDTH> *__restrict__ records, TapAt tap_at)
{
    constexpr int VECTORS = LANES / WIDTH, TAPS = taps_at_once(LANES);
    const unsigned record_vectors = beam.padded_samples * VECTORS;
    for (int element = span.x; element <= span.y; element += TAPS) {
        beam_tap taps[TAPS];
#pragma unroll
        for (int t = 0; t < TAPS; t++)
            taps[t] = tap_at(element + t);
#pragma unroll
        for (int t = 0; t < TAPS; t++) {
            const Vector<WIDTH> *record =
                records + (uint64_t)(unsigned)min(element + t, span.y) * record_vectors;
            const Vector<WIDTH> *near = record + sample_place(taps[t].sample, VECTORS);
            const Vector<WIDTH> *far = record + sample_place(taps[t].sample + 1, VECTORS);
#pragma unroll
            for (int v = 0; v < VECTORS; v++) {
                const Vector<WIDTH> a = near[v * BEAM_RUN], b = far[v * BEAM_RUN];
                beam_add(sums + v * WIDTH, &taps[t], a.lanes, b.lanes, WIDTH, CHANNELS == 2);
            }
        }
    }
}

/* ---- Plane waves from a linear array ---- */

struct LinearArray {
}; /* in place of a `struct probe` */

struct LinearPixel : beam_pixel {
    int2 span;
};

/* The elements that any pixel of the warp needs. Going through them in step shares cache lines. */
__device__ __forceinline__ int2 warp_aperture(const beam_pixel &pixel)
{
    int2 span = pixel.first <= pixel.last ? int2{pixel.first, pixel.last} : int2{INT32_MAX, -1};
#pragma unroll
    for (int distance = 1; distance < WARP_LANES; distance *= 2) {
        span.x = min(span.x, __shfl_xor_sync(ALL_LANES, span.x, distance));
        span.y = max(span.y, __shfl_xor_sync(ALL_LANES, span.y, distance));
    }
    return span;
}

__device__ __forceinline__ LinearPixel pixel_at(const beamform &beam, LinearArray, int64_t x,
                                                int64_t y, bool inside)
{
    beam_pixel pixel = beam_pixel_at(&beam, x, y);
    if (!inside)
        pixel.last = pixel.first - 1;
    return {pixel, warp_aperture(pixel)};
}

template <int CHANNELS, int LANES, int WIDTH>
__device__ __forceinline__ void add_wave(float (&sums)[LANES], const beamform &beam, LinearArray,
                                         const LinearPixel &pixel, int wave,
                                         const Vector<WIDTH> *__restrict__ records)
{
    const beam_arrival arrival = beam_plane_arrival(&beam, pixel.x, pixel.z, wave);
    add_terms<CHANNELS>(sums, beam, pixel.span, records, [&](int element) {
        return beam_tap_at(&beam, &pixel, arrival, element, CHANNELS == 2);
    });
}

/* ---- Any probe ---- */

struct ProbePixel : probe_pixel {
    bool inside;
};

__device__ __forceinline__ uint32_t warp_or(uint32_t bits)
{
#pragma unroll
    for (int distance = 1; distance < WARP_LANES; distance *= 2)
        bits |= __shfl_xor_sync(ALL_LANES, bits, distance);
    return bits;
}

/* A thread beyond the image stays with its warp, and reads the first pixel's constants. */
__device__ __forceinline__ ProbePixel pixel_at(const beamform &beam, const probe &probe, int64_t x,
                                               int64_t y, bool inside)
{
    return {probe_pixel_at(&beam, &probe, inside ? x : 0, inside ? y : 0), inside};
}

/* An aperture may have gaps, so the warp finds its span anew in each word of it. */
template <int CHANNELS, int LANES, int WIDTH>
__device__ __forceinline__ void add_wave(float (&sums)[LANES], const beamform &beam,
                                         const probe &probe, const ProbePixel &pixel, int wave,
                                         const Vector<WIDTH> *__restrict__ records)
{
    const beam_arrival arrival = probe_arrival_at(&beam, &probe, &pixel, wave);
    for (int first = 0; first < beam.elements; first += PROBE_WORD_BITS) {
        const uint32_t own = pixel.inside ? probe_aperture_at(&probe, &pixel, first) : 0;
        const uint32_t any = warp_or(own);
        if (!any)
            continue;
        const int2 span = {first + __ffs(any) - 1, first + PROBE_WORD_BITS - 1 - __clz(any)};
        add_terms<CHANNELS>(sums, beam, span, records, [&](int element) {
            const bool hears = (uint64_t)own >> (element - first) & 1;
            return probe_tap_at(&beam, &probe, &pixel, arrival, min(element, span.y), hears,
                                CHANNELS == 2);
        });
    }
}

/* ---- Both ---- */

/* Tiles are taken backwards from `last_tile`: deep ones have the widest apertures, so go first. */
template <int CHANNELS, int LANES, int WIDTH, class Probe>
__global__ void __launch_bounds__(THREADS)
    beamform_kernel(beamform beam, const Vector<WIDTH> *__restrict__ packed, view out,
                    int64_t last_tile, unsigned bundles, Probe probe)
{
    constexpr int WARPS_ACROSS = BEAM_TILE_WIDTH / WARP_WIDTH;
    const int64_t tile = last_tile - blockIdx.x / bundles, bundle = blockIdx.x % bundles;
    const int warp = threadIdx.x / WARP_LANES, member = threadIdx.x % WARP_LANES;
    const int64_t x = tile % beam.tiles_across * BEAM_TILE_WIDTH +
                      warp % WARPS_ACROSS * WARP_WIDTH + member % WARP_WIDTH;
    const int64_t y = tile / beam.tiles_across * BEAM_TILE_HEIGHT +
                      warp / WARPS_ACROSS * WARP_HEIGHT + member / WARP_WIDTH;
    const bool inside = x < out.width && y < out.height;
    const auto pixel = pixel_at(beam, probe, x, y, inside);

    const int64_t wave_vectors = (int64_t)beam.elements * beam.padded_samples * (LANES / WIDTH);
    float sums[LANES] = {};
    for (int wave = 0; wave < beam.angles; wave++)
        add_wave<CHANNELS>(sums, beam, probe, pixel, wave,
                           packed + (bundle * beam.angles + wave) * wave_vectors);
    if (!inside)
        return;
#pragma unroll
    for (int image = 0; image < LANES / CHANNELS; image++) {
        float *row = (float *)view_row(&out, bundle * (LANES / CHANNELS) + image, y);
#pragma unroll
        for (int channel = 0; channel < CHANNELS; channel++)
            row[x * CHANNELS + channel] = beam_finish(sums[image * CHANNELS + channel]);
    }
}

/* Runs as many bundles of this size as `rest` fills, and takes them off its front. */
template <int CHANNELS, int LANES, class Probe>
void run_bundles(const beamform &beam, const Probe &probe, stage_io &rest, cudaStream_t stream)
{
    constexpr int WIDTH = vector_lanes(LANES), IMAGES = LANES / CHANNELS;
    const unsigned bundles = rest.frames / (IMAGES * beam.angles);
    if (bundles == 0)
        return;
    const int64_t samples = (int64_t)beam.angles * beam.elements * beam.padded_samples;
    auto *packed = (Vector<WIDTH> *)rest.scratch;
    if (rest.pass == 0)
        with_sample(rest.in.type, [&](auto zero) {
            const dim3 grid(ceil_div(samples, PACK_THREADS), bundles);
            pack_kernel<decltype(zero), WIDTH>
                <<<grid, PACK_THREADS, 0, stream>>>(beam, rest.in, packed, LANES / WIDTH);
        });
    const int64_t first = rest.pass * beam.tiles_per_pass;
    const int64_t end = min64(first + beam.tiles_per_pass, beam.tiles);
    beamform_kernel<CHANNELS, LANES, WIDTH><<<(end - first) * bundles, THREADS, 0, stream>>>(
        beam, packed, rest.out, end - 1, bundles, probe);

    const int64_t images = (int64_t)bundles * IMAGES;
    rest.frames -= images * beam.angles;
    rest.in.data += images * beam.angles * rest.in.frame_stride;
    rest.out.data += images * rest.out.frame_stride;
    rest.scratch = (float *)rest.scratch + bundles * samples * LANES;
}

template <int CHANNELS, class Probe>
void run(const beamform &beam, const Probe &probe, stage_io rest, cudaStream_t stream)
{
    run_bundles<CHANNELS, LARGE_BUNDLE>(beam, probe, rest, stream);
    run_bundles<CHANNELS, SMALL_BUNDLE>(beam, probe, rest, stream);
    run_bundles<CHANNELS, CHANNELS>(beam, probe, rest, stream);
}

template <int CHANNELS>
void run_stage(const beamform_stage &stage, const stage_io &io, cudaStream_t stream)
{
    if (stage.probe.elements)
        run<CHANNELS>(stage.beam, stage.probe, io, stream);
    else
        run<CHANNELS>(stage.beam, LinearArray{}, io, stream);
}

} // namespace

LAUNCHER void beamform_cuda(const void *params, const stage_io *io, void *stream)
{
    (io->in.channels == 2 ? run_stage<2> : run_stage<1>)(*(const beamform_stage *)params, *io,
                                                         (cudaStream_t)stream);
}
