/* Linear and cubic resizes by a small ratio, on the separable kernel. The bits are warp_pixel's. */
#include "kernels/resample/fast.h"
#include "kernels/resample/gather.cuh"
#include "kernels/resample/separable.cuh"

template <class T, int COUNT> struct interpolation {
    using Sample = T;
    using Number = float;
    static constexpr int TAPS = COUNT;

    position scale;

    DEVICE_FN int first_x(int x, float *weights) const
    {
        return split<T, TAPS>(scaled_source(scale.x, x), ACROSS_SCALE, weights);
    }

    DEVICE_FN int first_y(int y, float *weights) const
    {
        return split<T, TAPS>(scaled_source(scale.y, y), DOWN_SCALE, weights);
    }

    DEVICE_FN float across(const float *weights, const T *taps) const
    {
        float values[TAPS];
#pragma unroll
        for (int u = 0; u < TAPS; u++)
            values[u] = __uint_as_float(bits_of(taps[u]));
        return weigh_float(std::is_floating_point_v<T>, TAPS, weights, values);
    }

    DEVICE_FN T down(const float *weights, const float *rows) const
    {
        return sample_of<T>(blend_rows<T, TAPS>(weights, rows));
    }
};

template <class T> static bool resize(const warp &warp, const stage_io &io, cudaStream_t stream)
{
    const auto with = [&](auto filter) {
        return resize_separably(filter, warp.scale.x, warp.scale.y, io, stream);
    };
    return warp.taps == 2 ? with(interpolation<T, 2>{warp.scale})
                          : with(interpolation<T, 4>{warp.scale});
}

bool warp_resize(const warp &warp, const stage_io &io, cudaStream_t stream)
{
    return io.in.type == GPUIMG_U8    ? resize<uint8_t>(warp, io, stream)
           : io.in.type == GPUIMG_U16 ? resize<uint16_t>(warp, io, stream)
                                      : resize<float>(warp, io, stream);
}
