"""Beamforming against mach-beamform and for any probe, RF to B-mode, and `delaysum`."""

import numpy as np

import ultrasound_probes as probes
import ultrasound_reference as ref
from on_device import DeviceBuffers
from ultrasound_reference import DISK

FRAMES, ELEMENTS, SAMPLES = 32, 128, 334
DEMODULATE = DISK.demodulate(375e3)
MACH_CALLS = 30
NO_MACH = "SKIPPED: the comparison needs mach-beamform and PyTorch from PyPI"


def check(who, image, expected):
    """A percentile, since floats may put a term on the other side of the record's end."""
    expected = expected.ravel()
    error = np.percentile(np.abs(image.ravel() - expected), 99) / np.abs(expected).max()
    assert error < 1e-3, f"{who} computed another image, so its time means nothing: {error}"


def mach_seconds(iq, scan, places, arrivals, expected):
    """The median time of mach's kernel on resident data that is already in its own layout.

    Its call waits for the device, so events around it would count Python's overhead too. PyTorch's
    profiler reads the kernel's own duration instead. It is given each pixel's arrival, and `places`
    has each element's x + iz.
    """
    import torch
    from mach import _cuda_impl as mach

    def resident(values, dtype):
        return torch.from_numpy(np.ascontiguousarray(values, dtype)).cuda()

    x, z = (axis.ravel() for axis in scan.grid())
    image = resident(np.zeros((x.size, FRAMES)), np.complex64)
    arguments = {
        "channel_data": resident(iq.transpose(1, 2, 0), np.complex64),
        "rx_coords_m": resident(np.c_[places.real, 0 * places.real, places.imag], np.float32),
        "scan_coords_m": resident(np.stack([x, 0 * x, z], axis=1), np.float32),
        "tx_wave_arrivals_s": resident(arrivals.ravel(), np.float32),
        "out": image,
        "f_number": scan.fnumber,
        "rx_start_s": scan.t0,
        "sampling_freq_hz": scan.fs,
        "sound_speed_m_s": scan.c,
        "modulation_freq_hz": scan.fc,
        "tukey_alpha": 0.0,
    }
    mach.beamform(**arguments)
    check("mach-beamform", image[:, -1].cpu().numpy(), expected)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(MACH_CALLS):
            mach.beamform(**arguments)
    microseconds = [event.device_time for event in profile.events() if "beamform" in event.name]
    return np.median(microseconds) / 1e6


def served_seconds(bench, chain, iq, tables=None):
    with bench.clients(1) as (client,):
        buffers = DeviceBuffers(client)
        buffers.load(iq[:1])
        return buffers.serve(chain, tables, count=len(iq))[1]


def beamform(bench, rng):
    iq = ref.noise(rng, (FRAMES, ELEMENTS, SAMPLES, 2))
    expected = ref.beamform(ref.signal(iq[-1:]), DISK)
    check("gpuimg", ref.signal(bench.run(DISK.chain(), iq)[-1]), expected)
    ours = bench.resident(DISK.chain(), iq)
    measure = "beamform, 32 IQ frames, resident"
    try:
        arrivals = DISK.grid()[1] / DISK.c
        theirs = mach_seconds(ref.signal(iq), DISK, DISK.element_x(ELEMENTS), arrivals, expected)
    except ImportError as error:
        print(f"{NO_MACH} ({error})")
        bench.report(measure, ours * 1e3, None, "ms")
    else:
        bench.report(f"{measure} / mach", 1 / ours, 1 / theirs, "batches/s", at_least=1.5)
        measure = "beamform, 32 IQ frames, served on the device / mach"
        bench.report(measure, 1 / served_seconds(bench, DISK.chain(), iq), 1 / theirs, "batches/s")
    one = bench.resident(DISK.chain(), iq[:1])
    bench.report("beamform, one IQ frame, resident", one * 1e3, None, "ms")


def any_probe(bench, rng):
    """A diverging wave on the same grid. The array is flat, since mach's elements all face +z."""
    elements = probes.linear(ELEMENTS, DISK.pitch)
    transmit = probes.diverging(elements, [-0.02j], DISK.c)
    scan = probes.ProbeScan(**vars(DISK), elements=elements, transmit=transmit)
    chain, tables = scan.chain(), scan.tables()
    iq = ref.noise(rng, (FRAMES, ELEMENTS, SAMPLES, 2))
    expected = probes.beamform(ref.signal(iq[-1:]), scan)
    check("gpuimg", ref.signal(bench.run(chain, iq, tables)[-1]), expected)

    measure = "beamform, any probe, 32 IQ frames a job on the device"
    ours = 1 / served_seconds(bench, chain, iq, tables)
    plane = 1 / served_seconds(bench, DISK.chain(), iq)
    bench.report(f"{measure} / plane waves", ours, plane, "batches/s")
    (x, z), (places, _) = scan.grid(), scan.geometry(ELEMENTS)
    arrivals = scan.arrivals(places, x + 1j * z)
    try:
        theirs = mach_seconds(ref.signal(iq), scan, places, arrivals, expected)
    except ImportError as error:
        print(f"{NO_MACH} ({error})")
    else:
        bench.report(f"{measure} / mach", ours, 1 / theirs, "batches/s")


def rf_to_bmode(bench, rng):
    rf = ref.noise(rng, (FRAMES, ELEMENTS, SAMPLES, 1), "i2")
    chain = f"{DEMODULATE} ! {DISK.chain()} ! bmode range=30"
    measure = "RF to B-mode, 32 frames"
    bench.report(f"{measure}, served", bench.latency(chain, rf) * 1e3, None, "ms", at_most=0.6)
    bench.report(f"{measure}, resident", bench.resident(chain, rf) * 1e3, None, "ms")


def delay_table(rows, columns, samples):
    """A plane wave's sample indices: one row per scan line, and one column per depth."""
    across = np.subtract.outer(np.linspace(0, ELEMENTS - 1, rows), np.arange(ELEMENTS))
    depth = np.linspace(0, 0.45 * samples, columns)[:, None]
    pitch = 4  # in samples
    return np.rint(depth + np.hypot(depth, pitch * across[:, None])).astype(np.int32)


def delaysum(bench, rng):
    """Rates count the table's bytes as given, in i32. The plan keeps half as many."""
    samples = 2048
    rf = ref.noise(rng, (FRAMES, ELEMENTS, samples, 1), "i2")
    smooth = delay_table(128, 1024, samples)
    smooth[smooth >= samples] = -1
    scattered = rng.integers(0, samples, smooth.shape, dtype=np.int32)
    for name, table, frames, target in (
        ("one frame", smooth, 1, 0.7),
        ("one frame, random indices", scattered, 1, None),
        ("32 frames", smooth, FRAMES, None),
    ):
        measure, tables = f"delaysum, {name} / copy", {"t": table[..., None]}
        moved = frames * table.nbytes
        bench.against_copy(measure, moved, "delaysum table=@t", rf[:frames], target, tables=tables)


def run(bench):
    rng = np.random.default_rng(5)
    for measure in (delaysum, rf_to_bmode, beamform, any_probe):
        with bench.attempt(measure.__name__):
            measure(bench, rng)
