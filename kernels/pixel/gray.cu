/* The point stage's source for the luma of RGB and RGBA pixels. */
#include "kernels/pixel/point.cuh"

template <class T, int CHANNELS> struct gray_source {
    using sample = T;
    static constexpr int INPUT_BYTES = GPUIMG_MAX_CHANNELS * sizeof(point_run<T>);

    plane in;

    template <class Walk> static gray_source of(const point *, const stage_io *io, Walk cells)
    {
        return {cells.plane_of(view_under_output(io))};
    }

    template <int ITEMS> DEVICE_FN void load(const cell &at, point_run<T> (&runs)[ITEMS]) const
    {
        run<CHANNELS * sizeof(point_run<T>)> pixels[ITEMS];
        load_cell(in, at, pixels);
        each_sample<ITEMS>([&](int item, int i) {
            const T red = pixels[item].template get<T>(i * CHANNELS);
            const T green = pixels[item].template get<T>(i * CHANNELS + 1);
            const T blue = pixels[item].template get<T>(i * CHANNELS + 2);
            if constexpr (sizeof(T) <= 2)
                runs[item].template put_bits<sizeof(T)>(i, luma(red, green, blue));
            else
                runs[item].put(i, luma(red, green, blue));
        });
    }
};

void gray_cuda(const point *params, const stage_io *io, void *stream)
{
    with_sample(io->in.type, [&](auto zero) {
        if (io->in.channels == 3)
            launch_point<gray_source<decltype(zero), 3>>(params, io, stream);
        else
            launch_point<gray_source<decltype(zero), 4>>(params, io, stream);
    });
}
