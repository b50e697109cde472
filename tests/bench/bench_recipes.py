"""The chains of docs/recipes.md, from shared memory to shared memory, against the link."""

import numpy as np

from gpuimg import Layout

TARGET = 0.90
POOL_SAMPLES = 1 << 22

CAMERA = (
    "demosaic rggb ! undistort 1100 1100 719.5 539.5 -0.21 0.05 0.001 -0.002"
    " ! rotate 90 ! convert u8 scale=0.0625"
)
TOMOGRAPHY = "flatfield dark=@dark flat=@flat ! { copy ; bin 2 ! convert u8 scale=255 ; stats }"
MICROSCOPE = "affine 1 0 $dx 0 1 0 size=1163x512 ! project max"
MICROSCOPE_SHIFTS = 3.27 * np.arange(200)


def run(bench):
    rng = np.random.default_rng(0)

    def noise(dtype, *shape):
        return np.resize(rng.integers(0, np.iinfo(dtype).max, POOL_SAMPLES, dtype), shape)

    def measure(name, chain, frames, **options):
        with bench.attempt(name):
            served = bench.served(chain, frames, **options)
            ceiling = bench.link_seconds(served.up, served.down)
            bench.report(name, 1 / served.job_seconds, 1 / ceiling, "jobs/s", at_least=TARGET)

    def measure_short(name, chain, frames, form, tables=None):
        """Jobs of some microseconds need clients in C, since Python cannot submit them so fast."""
        count, height, width = frames.shape[:3]
        outputs = bench.run(chain, frames, tables)
        down = sum(each.nbytes for each in (outputs if isinstance(outputs, tuple) else [outputs]))
        chain, raw = bench.on_disk(chain, tables or {}), f"{width}x{height}:{form}"
        served = bench.ctl_bench(chain, raw, clients=4, frames=count, seconds=0.6)
        ceiling = 1 / bench.link_seconds(frames.nbytes, down)
        bench.report(name, served["frames_per_s"] / count, ceiling, "jobs/s", at_least=TARGET)

    layout = Layout(1440, 1080, "Mono12p")
    measure("colour camera", CAMERA, noise(np.uint8, layout.nbytes(1)), layout=layout)

    if bench.data:
        projections, dark, flat = (
            np.load(bench.data / f"images/real/tooth_{part}.npy")[..., None]
            for part in ("proj", "dark", "flat")
        )
        tables = {"dark": dark, "flat": flat}
        measure_short("tomography, the tooth scan", TOMOGRAPHY, projections, "f32", tables)
    else:
        print("  tomography, the tooth scan: skipped, since the public test data is absent")
    frame = noise(np.uint16, 1, 2048, 2048, 1)
    tables = {"dark": frame // 64, "flat": frame | 0x8000}
    measure("tomography, 2048x2048 u16", TOMOGRAPHY, frame, tables=tables, clients=2)

    with bench.attempt("microscope"):
        planes, value = len(MICROSCOPE_SHIFTS), bench.on_disk("dx=@dx", {"dx": MICROSCOPE_SHIFTS})
        served = bench.ctl_bench(
            MICROSCOPE, "512x512:u16", value=value, frames=planes, depth=2, seconds=0.6
        )
        ceiling = 1 / bench.link_seconds(planes * 512 * 512 * 2, 1163 * 512 * 2)
        bench.report("microscope", served["jobs_per_s"], ceiling, "jobs/s", at_least=TARGET)

    frame = noise(np.uint8, 1, 4800, 7680, 4)
    measure("blue filter", "channels 0,zero,zero,3", frame, clients=1, depth=2)

    measure_short("pipe", "rotate 90 ! gray", noise(np.uint8, 1, 360, 640, 3), "u8x3")
