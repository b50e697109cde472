"""`demodulate`, `envelope`, `bmode` and `doppler`, each on its own."""

import numpy as np
import pytest
import scipy.signal

import gpuimg
import ultrasound_reference as ref

FS, FC, T0, CUTOFF = 20e6, 5.1e6, 7.03e-6, 1e6
PRF, C = 8e3, 1540
DOPPLER = f"doppler prf={PRF} fc={FC} c={C}"


def demodulate(cutoff=CUTOFF):
    return f"demodulate fs={FS} fc={FC} t0={T0} cutoff={cutoff}"


def check_demodulation(gpu, rf, cutoff=CUTOFF):
    """Against the filter that the manual names, as SciPy designs it."""
    reach = 2 * int(np.ceil(FS / cutoff))
    taps = scipy.signal.firwin(2 * reach + 1, cutoff * (1 - 1e-12), window="hamming", fs=FS)
    mixed = ref.signal(rf) * np.exp(-2j * np.pi * FC * (T0 + np.arange(rf.shape[2]) / FS))
    expected = 2 * scipy.signal.convolve(mixed, taps[None, None], mode="same")
    got = gpu.run(demodulate(cutoff), rf)
    assert got.dtype == np.float32
    assert ref.error_of_peak(ref.signal(got), expected) < 2e-5


@pytest.mark.parametrize("dtype", ref.SAMPLE_TYPES)
def test_demodulate_every_type(gpu, rng, dtype):
    check_demodulation(gpu, ref.noise(rng, (2, 3, 301, 1), dtype))


@pytest.mark.sanitize
@pytest.mark.parametrize("samples", [1, 2, 3, 512, 513, 1030])
@pytest.mark.parametrize("cutoff", [FS / 2, 0.77e6, FS / 1024])
def test_demodulate_sizes(gpu, rng, samples, cutoff):
    check_demodulation(gpu, ref.noise(rng, (2, 2, samples, 1), "i2"), cutoff)


@pytest.mark.parametrize(
    ("offset", "gain"), [(0, 1), (0.3, 1), (-0.6, 1), (1, 0.5), (-1, 0.5), (1.45, 0), (-3, 0)]
)
def test_a_tone_keeps_its_amplitude_and_phase_inside_the_band(gpu, offset, gain):
    times = T0 + np.arange(400) / FS
    rf = np.cos(2 * np.pi * (FC + offset * CUTOFF) * times + 0.7)
    iq = ref.signal(gpu.run(demodulate(), ref.as_frames(rf[None, None])))[0, 0]
    expected = gain * np.exp(1j * (2 * np.pi * offset * CUTOFF * times + 0.7))
    assert np.abs(iq - expected)[40:-40].max() < 0.006


@pytest.mark.parametrize("shape", [(1, 300, 334, 1), (1, 2, 90001, 1), (40, 4, 100, 1)])
def test_tiles_give_the_same_bits(gpu, tiled, rng, shape):
    rf = ref.noise(rng, shape, "i2")
    for chain in (demodulate(), f"{demodulate()} ! envelope"):
        assert ref.same_bits(tiled.run(chain, rf), gpu.run(chain, rf))


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("dtype", ref.SAMPLE_TYPES)
def test_envelope_and_bmode_of_every_type(gpu, rng, dtype, channels):
    frames = ref.noise(rng, (3, 45, 37, channels), dtype)
    frames[1] //= 7  # each frame has its own peak
    sizes, levels = gpu.run("{ envelope ; bmode range=35 }", frames)
    assert (sizes.dtype, levels.dtype) == (np.float32, np.uint8)
    assert np.allclose(sizes[..., 0], np.abs(ref.signal(frames)), rtol=1e-7, atol=0)
    exact = ref.bmode(ref.signal(frames), 35)
    assert np.all((levels[..., 0] > exact - 1.0001) & (levels[..., 0] < exact + 0.0001))
    assert levels.max(axis=(1, 2, 3)).tolist() == [255] * 3
    assert ref.same_bits(gpu.run("envelope ! bmode range=35", frames), levels)


@pytest.mark.sanitize
@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (33, 65)])
def test_detector_sizes(gpu, rng, shape):
    iq = ref.noise(rng, (3, *shape, 2))
    sizes, levels, speeds = gpu.run(f"{{ envelope ; bmode ; {DOPPLER} }}", iq)
    assert np.allclose(sizes[..., 0], np.abs(ref.signal(iq)))
    assert np.abs(levels[..., 0] - ref.bmode(ref.signal(iq), 60)).max() < 1.0001
    assert np.allclose(speeds[0, :, :, 0], ref.doppler(ref.signal(iq), PRF, FC, C), atol=1e-6)


def test_envelope_neither_overflows_nor_vanishes(gpu):
    iq = np.array([[3e30, -4e30], [3e-30, 4e-30], [0, -0.0]], np.float32)
    got = gpu.run("envelope", iq[None, None]).ravel()
    assert np.allclose(got, [5e30, 5e-30, 0], rtol=1e-6, atol=0)


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([1000, -100, 10, 1, 0.5, 0], [255, 170, 85, 0, 0, 0]),
        ([999.9, 1000], [254, 255]),
        ([0, 0], [0, 0]),
        ([np.nan, np.inf, 20, 2], [0, 255, 255, 170]),
    ],
)
def test_bmode_levels(gpu, values, levels):
    frame = np.array(values, np.float32).reshape(1, 1, -1, 1)
    assert gpu.run("bmode range=60", frame).ravel().tolist() == levels


@pytest.mark.parametrize("dtype", ref.SAMPLE_TYPES)
def test_doppler_every_type(gpu, rng, dtype):
    iq = ref.noise(rng, (11, 9, 35, 2), dtype)
    got = gpu.run(DOPPLER, iq)
    assert (got.shape, got.dtype) == ((1, 9, 35, 1), np.float32)
    assert np.allclose(got[0, :, :, 0], ref.doppler(ref.signal(iq), PRF, FC, C), rtol=0, atol=1e-6)


@pytest.mark.sanitize
def test_doppler_carries_its_sums_from_part_to_part(gpu, tiled, rng):
    iq = ref.noise(rng, (101, 20, 31, 2))
    got = tiled.run(DOPPLER, iq)
    assert np.allclose(got[0, :, :, 0], ref.doppler(ref.signal(iq), PRF, FC, C), rtol=0, atol=1e-6)
    assert ref.same_bits(got, gpu.run(DOPPLER, iq))


def test_doppler_of_long_rows(gpu, rng):
    iq = ref.noise(rng, (5, 2, 777, 2))
    got = gpu.run(DOPPLER, iq)
    assert np.allclose(got[0, :, :, 0], ref.doppler(ref.signal(iq), PRF, FC, C), rtol=0, atol=1e-6)


def test_one_frame_shows_no_motion(gpu, rng):
    got = gpu.run(DOPPLER, ref.noise(rng, (1, 5, 6, 2)))
    assert ref.same_bits(got, np.zeros((1, 5, 6, 1), np.float32))


@pytest.mark.parametrize(
    ("chain", "channels", "name", "message"),
    [
        (demodulate(FS), 1, "CHAIN", "cutoff must be from"),
        (demodulate(375), 1, "CHAIN", "cutoff must be from"),
        ("demodulate fs=20e6 fc=5e6", 1, "CHAIN", "cutoff"),
        (demodulate(), 2, "REFUSED", "RF has 1"),
        ("envelope", 3, "REFUSED", "3 channels"),
        ("bmode", 4, "REFUSED", "4 channels"),
        ("bmode range=0", 1, "CHAIN", "range must be"),
        (DOPPLER, 1, "REFUSED", "demodulate"),
        ("doppler prf=1e4 fc=0 c=1540", 2, "CHAIN", "fc must be"),
    ],
)
def test_refusals(gpu, chain, channels, name, message):
    with pytest.raises(gpuimg.Error, match=message) as error:
        gpu.run(chain, np.zeros((2, 3, 8, channels), np.float32))
    assert error.value.name == name
