"""`beamform elements= transmit=` against its definition, on point targets, and on bad tables."""

import contextlib

import numpy as np
import pytest

import gpuimg
import harness
import python_tools
import ultrasound_probes as probes
import ultrasound_reference as ref
from ultrasound_probes import ProbeScan

ELEMENTS, SAMPLES = 45, 150  # an aperture then takes more than one word of 32 bits
TOLERANCE = 1e-4  # of the peak

default_socket = python_tools.default_socket

LINEAR = probes.linear(ELEMENTS, 1.7e-4)
CONVEX = probes.convex(ELEMENTS, 1.7e-4, 9e-3)
WAVES = probes.diverging(CONVEX, [-2e-3 - 8e-3j, 3e-3 - 6e-3j, -9e-3j])
SINGLES = probes.one_at_a_time(ELEMENTS, [0, 44, 20])
SECTOR = ProbeScan(elements=CONVEX, transmit=WAVES)
SHUFFLED = np.random.default_rng(1).permutation(ELEMENTS)
SCANS = {
    "both": SECTOR,
    "elements alone": ProbeScan(elements=CONVEX),
    "elements and angles": ProbeScan(elements=CONVEX, angles=(-9, 0, 5), delay=(4e-7, 0, 9e-7)),
    "transmit alone": ProbeScan(pitch=1.7e-4, transmit=WAVES, window="hann"),
    "no normals": SECTOR.but(elements=CONVEX[:, :2]),
    "nearly flat": SECTOR.but(elements=probes.convex(ELEMENTS, 1.7e-4, 0.5)),
    "flat but fanned": SECTOR.but(elements=np.c_[LINEAR[:, :2], np.linspace(-1, 1, ELEMENTS)]),
    "concave": SECTOR.but(elements=probes.convex(ELEMENTS, 1.7e-4, -9e-3), fnumber=1.7),
    "ring": ProbeScan(
        elements=probes.ring(ELEMENTS, 6e-3), transmit=SINGLES, z=(-7e-3, 6.3e-4, 21)
    ),
    "any order": SECTOR.but(elements=CONVEX[SHUFFLED], transmit=WAVES[:, SHUFFLED]),
    "some silent": SECTOR.but(transmit=np.where(SHUFFLED % 3 == 0, WAVES, np.nan)),
    "focused": SECTOR.but(transmit=1e-6 - probes.diverging(CONVEX, [1e-3 + 6e-3j])),
    "hann": SECTOR.but(window="hann"),
    "tukey": SECTOR.but(window="tukey", fnumber=0.6),
    "all elements": SECTOR.but(fnumber=0),
    "all elements, hann": SECTOR.but(fnumber=0, window="hann"),
    "one delay": SECTOR.but(delay=(1.3e-6,)),
    "a delay for each": SECTOR.but(delay=(4e-7, -2e-7, 9e-7)),
    "late": SECTOR.but(t0=2.000003, transmit=WAVES + 2),
    "far from the origin": SECTOR.but(
        elements=CONVEX + np.array([30, -20, 0]),
        x=(30 - 4.03e-3, 2.1e-4, 37),
        z=(1.07e-3 - 20, 6.3e-4, 21),
    ),
    "f32 tables": SECTOR.but(elements=CONVEX.astype("f4"), transmit=WAVES.astype("f4")),
    "one pixel": SECTOR.but(x=(1e-4, 0, 1), z=(6e-3, 0, 1)),
}


def run(gpu, scan, records):
    return gpu.run(scan.chain(), records, scan.tables())


def check(gpu, scan, records):
    got = run(gpu, scan, records)
    assert (got.dtype, got.shape[3]) == (np.float32, records.shape[3])
    expected = probes.beamform(ref.signal(records), scan)
    assert ref.error_of_peak(ref.signal(got), expected) < TOLERANCE


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("name", SCANS)
def test_matches_the_definition(gpu, rng, channels, name):
    check(gpu, SCANS[name], ref.noise(rng, (3, ELEMENTS, SAMPLES, channels)))


@pytest.mark.sanitize
@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("waves", [{"transmit": WAVES[:2]}, {"angles": (-3, 4)}], ids=list)
def test_bundles_of_every_size(gpu, rng, channels, waves):
    """The GPU takes 32 lanes at a time, then 8, then single images."""
    images = (32 + 8) // channels + 1
    scan = ProbeScan(elements=CONVEX, window="tukey", z=(1.07e-3, 6.3e-4, 9), **waves)
    check(gpu, scan, ref.noise(rng, (2 * images, ELEMENTS, 70, channels), "i2"))


@pytest.mark.parametrize("count", [1, 2, 31, 32, 33, 64, 65])
def test_any_number_of_elements(gpu, rng, count):
    elements = probes.convex(count, 1e-4, 9e-3)
    scan = ProbeScan(elements=elements, transmit=probes.diverging(elements, [-5e-3j]))
    check(gpu, scan, ref.noise(rng, (1, count, SAMPLES, 2)))


def test_a_grid_that_needs_several_passes(gpu, rng):
    """A pass is sized for every element, although all but the first few face away."""
    near, away = CONVEX[:8], np.tile([0, 0, 180], (2040, 1))
    scan = ProbeScan(elements=np.r_[near, away], x=(-6e-3, 4.1e-5, 150), z=(1e-3, 6.1e-5, 131))
    scan = scan.but(transmit=probes.one_at_a_time(2048, range(8)))
    records = ref.noise(rng, (8, 2048, SAMPLES, 1), "i2")
    few = scan.but(elements=near, transmit=scan.transmit[:, :8])
    expected = probes.beamform(ref.signal(records[:, :8]), few)
    assert ref.error_of_peak(ref.signal(run(gpu, scan, records)), expected) < TOLERANCE


@pytest.mark.parametrize("fnumber", [0, 0.5, 1.0, 1.5])
@pytest.mark.parametrize("window", ["rect", "hann"])
def test_a_linear_array_gives_what_its_pitch_gives(gpu, rng, fnumber, window):
    """On this round grid many elements are on the very edge of an aperture."""
    scan = ProbeScan(
        t0=-1e-6, x=(-6e-3, 1e-4, 121), z=(-3e-4, 1e-4, 60), fnumber=fnumber, window=window
    )
    iq = ref.noise(rng, (1, 25, 200, 2))
    got = run(gpu, scan.but(elements=probes.linear(25, scan.pitch)), iq)
    assert ref.error_of_peak(got[:, 4:], run(gpu, scan, iq)[:, 4:]) < TOLERANCE


def test_a_normal_is_in_degrees_towards_plus_x(gpu):
    """One element hears a cone of 14 degrees either side. The pixels are at -45, 0 and 45."""
    scan = ProbeScan(t0=0.0, x=(-2e-3, 2e-3, 3), z=(2e-3, 0, 1), fnumber=2.0)
    ones = np.ones((1, 1, SAMPLES, 1), np.float32)
    for row, heard in ([0, 0, 40], [0, 0, 1]), ([0, 0, -40], [1, 0, 0]), ([0, 0], [0, 1, 0]):
        image = run(gpu, scan.but(elements=np.array([row], "f8")), ones)
        assert image.ravel() == pytest.approx(heard)


def test_nan_spoils_only_the_pixels_that_read_it(gpu, rng):
    iq = ref.noise(rng, (3, ELEMENTS, SAMPLES, 2))
    clean = run(gpu, SECTOR, iq)
    marker = np.zeros(iq.shape[:3])
    iq[:, 31], marker[:, 31] = np.nan, 1
    got, spoiled = run(gpu, SECTOR, iq), probes.beamform(marker, SECTOR) != 0
    assert 0 < spoiled.mean() < 1
    assert np.array_equal(np.isnan(got[..., 0]), spoiled)
    assert ref.same_bits(got[~spoiled], clean[~spoiled])


@pytest.mark.sanitize
@pytest.mark.parametrize(
    "scan",
    [
        SECTOR.but(transmit=WAVES - 1e11, window="hann"),
        SECTOR.but(elements=CONVEX * 1e10, fs=1e12, c=1e-12, fnumber=0, window="tukey"),
        SECTOR.but(x=(-1e12, 1e12, 3), z=(1e12, 1e12, 3), fs=1e12, fnumber=1e-300, window="hann"),
    ],
)
def test_a_grid_that_misses_the_record_is_black(gpu, rng, scan):
    assert not run(gpu, scan, ref.noise(rng, (3, ELEMENTS, 20, 2))).any()


def test_any_batch_size_gives_the_same_bits(gpu, tiled, rng):
    scan = SECTOR.but(window="tukey")
    for channels in 1, 2:
        records = ref.noise(rng, (3 * 41, ELEMENTS, 70, channels), "i2")
        whole = run(gpu, scan, records)
        assert ref.same_bits(run(tiled, scan, records), whole)
        for images in 1, 4, 9, 17, 32:
            assert ref.same_bits(run(gpu, scan, records[-3 * images :]), whole[-images:]), images


@pytest.mark.gpu_only
def test_the_back_ends_give_the_same_bits(daemon, rng):
    iq = ref.noise(rng, (3 * 21, ELEMENTS, SAMPLES, 2))
    with (
        contextlib.closing(harness.Daemon("cpu")) as cpu,
        gpuimg.Client(cpu.start().socket) as on_cpu,
        gpuimg.Client(daemon.socket) as on_gpu,
    ):
        for scan in SCANS.values():
            images = [c.run(scan.chain(), iq, tables=scan.arrays()) for c in (on_cpu, on_gpu)]
            assert ref.same_bits(*images)


# ---- Point targets ----


@pytest.mark.parametrize(
    ("elements", "sources", "corner"),
    [
        (probes.linear(64, 1.5e-4), [-1e-3 - 4e-3j, 1e-3 - 4e-3j], 2e-3 + 9e-3j),
        (probes.convex(96, 2e-4, 15e-3), [-15e-3j], 3e-3 + 7e-3j),
    ],
    ids=["phased", "convex"],
)
def test_a_point_target_appears_where_it_is(gpu, elements, sources, corner):
    """The echoes come from the virtual sources' own spheres, and add in phase."""
    scan = ProbeScan(
        fs=20e6, fc=5e6, x=(corner.real, 5e-5, 81), z=(corner.imag, 5e-5, 61), fnumber=0.7
    ).but(elements=elements, transmit=probes.diverging(elements, sources))
    row, column = 40, 30
    point = corner + 5e-5 * (column + 1j * row)
    places, normals = scan.geometry(len(elements))
    arrivals = [(abs(point - at) - np.abs(places - at).min()) / scan.c for at in sources]
    rf = ref.as_frames(probes.echoes(scan, 400, point, arrivals))
    chain = f"{scan.demodulate(3e6)} ! {scan.chain()} ! envelope"
    image = gpu.run(chain, rf, scan.tables())[0, :, :, 0]

    bearings = np.pi / 2 - np.angle(point - places)
    hearing = np.abs(bearings - normals) <= np.arctan(0.5 / scan.fnumber)
    assert np.unravel_index(image.argmax(), image.shape) == (row, column)
    assert image.max() == pytest.approx(hearing.sum() * len(sources), rel=0.01)


# ---- Python, Dask and gpuimgctl ----


@pytest.fixture
def iq(rng):
    return ref.noise(rng, (6, ELEMENTS, SAMPLES, 2))


@pytest.mark.usefixtures("default_socket")
def test_python_takes_tables_as_users_have_them(gpu, iq):
    scan = ProbeScan(elements=CONVEX[:, :2], transmit=WAVES[:1])
    expected = run(gpu, scan, iq)
    for elements, transmit in (
        (np.asfortranarray(scan.elements), WAVES[0]),
        ((CONVEX[:, 0] + 1j * CONVEX[:, 1])[None], WAVES[:1].T),
    ):
        got = gpuimg.run(scan.chain(), iq, tables={"e": elements, "t": transmit})
        assert ref.same_bits(got, expected)


@pytest.mark.usefixtures("default_socket")
def test_dask_keeps_an_images_waves_together(gpu, iq):
    da, apply = pytest.importorskip("dask.array"), pytest.importorskip("gpuimg.dask").apply
    lazy = apply(SECTOR.chain(), da.from_array(iq, (2, -1, -1, -1)), tables=SECTOR.arrays())
    assert ref.same_bits(lazy.compute(), run(gpu, SECTOR, iq))


@pytest.mark.parametrize("suffix", [".npy", ".csv", ".txt"])
def test_gpuimgctl_reads_the_tables_from_files(gpu, tool, iq, suffix):
    scan = SCANS["some silent"]
    for name, table in scan.arrays().items():
        if suffix == ".npy":
            np.save(tool.folder / name, table)
        else:
            np.savetxt(tool.folder / (name + suffix), table, delimiter=", "[suffix == ".txt"])
    np.save(tool.folder / "iq.npy", iq)
    _, notes = tool.run("submit", scan.chain(suffix), "iq.npy", "-o", "image.npy")
    assert ref.same_bits(np.load(tool.folder / "image.npy"), run(gpu, scan, iq))
    assert notes == ""


def save_with_header(tool, scan, header, columns):
    np.savetxt(tool.folder / "e.csv", columns, delimiter=",", header=header, comments="")
    np.savetxt(tool.folder / "t.csv", scan.transmit, delimiter=",")


@pytest.mark.parametrize(
    ("header", "order"),
    [("z (m),x (m)", [1, 0]), ("Normal,X,Z", [2, 0, 1]), ("x,y", [0, 1]), ("x,z,tilt", [0, 1, 2])],
)
def test_gpuimgctl_reads_the_elements_by_their_header(gpu, tool, iq, header, order):
    scan = SECTOR.but(elements=CONVEX[:, : len(order)])
    save_with_header(tool, scan, header, CONVEX[:, order])
    assert ref.same_bits(tool.submit(scan.chain(".csv"), iq), run(gpu, scan, iq))


@pytest.mark.parametrize("header", ["x,y,z", "z,x,tilt"])
def test_gpuimgctl_refuses_a_header_of_other_columns(tool, iq, header):
    save_with_header(tool, SECTOR, header, CONVEX)
    np.save(tool.folder / "iq.npy", iq)
    message = tool.refused("submit", SECTOR.chain(".csv"), "iq.npy", "-o", "image.npy")
    assert "other columns than x, z or x, z, normal" in message


# ---- Refusals ----


def changed(table, place, value):
    table = table.copy()
    table[place] = value
    return table


@pytest.mark.parametrize(
    ("change", "name", "message"),
    [
        ({"elements": CONVEX[1:]}, "REFUSED", "elements=@e is .* 44 x 3 .* 45 elements"),
        ({"elements": CONVEX[:, :1]}, "REFUSED", "a row x, z or x, z, normal"),
        ({"elements": np.c_[LINEAR, LINEAR]}, "REFUSED", "a row x, z or x, z, normal"),
        ({"elements": CONVEX.T}, "REFUSED", "elements=@e .* transpose it"),
        ({"elements": changed(CONVEX, (7, 1), np.nan)}, "REFUSED", "nan as the z of element 7"),
        ({"elements": changed(LINEAR, (44, 0), np.inf)}, "REFUSED", "inf as the x of element 44"),
        ({"elements": changed(CONVEX, (0, 2), 1e300)}, "REFUSED", "the normal of element 0"),
        ({"elements": CONVEX * [1, 1, np.pi / 180]}, "REFUSED", "as radians"),
        ({"elements": SCANS["ring"].elements * [1, 1, np.pi / 180]}, "REFUSED", "as radians"),
        ({"elements": np.insert(CONVEX[:, :2], 1, 0, axis=1)}, "REFUSED", "looks like x, y, z"),
        ({"transmit": WAVES[:, 1:]}, "REFUSED", "transmit=@t is .* 3 x 44 .* 45 elements"),
        ({"transmit": WAVES.T}, "REFUSED", "transmit=@t .* transpose it"),
        ({"transmit": changed(WAVES, (2, 5), -np.inf)}, "REFUSED", "element 5 of wave 2"),
        ({"transmit": changed(WAVES, 1, np.nan)}, "REFUSED", "wave 1, so every element is silent"),
        ({"transmit": np.zeros((1025, ELEMENTS))}, "LIMIT", "1025 waves"),
        ({"delay": (0, 0)}, "CHAIN", "2 delays for 3 wave"),
        ({"x": (0, 1, 3e4), "z": (0, 1, 3e4)}, "LIMIT", "2\\^35 paths"),
        ({"x": (0, 1, 12e3), "z": (0, 1, 12e3)}, "LIMIT", "table_memory"),
    ],
)
def test_refusals(gpu, change, name, message):
    with pytest.raises(gpuimg.Error, match=message) as error:
        run(gpu, SECTOR.but(**change), np.zeros((3, ELEMENTS, 9, 1), np.int16))
    assert error.value.name == name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "pitch is missing .* elements=@"),
        ("transmit=@t", "pitch is missing"),
        ("pitch=1 elements=@e", "pitch and elements"),
        ("pitch=1 angles=0 transmit=@t", "angles and transmit"),
    ],
)
def test_missing_and_conflicting_arguments(gpu, arguments, message):
    tables = {name: table for name, table in SECTOR.tables().items() if f"@{name}" in arguments}
    chain = f"beamform fs=1 c=1 x=0,1,1 z=0,1,1 {arguments}"
    with pytest.raises(gpuimg.Error, match=message) as error:
        gpu.run(chain, np.zeros((3, ELEMENTS, 9, 1), np.int16), tables)
    assert error.value.name == "CHAIN"


def test_frames_must_fill_whole_images(gpu):
    with pytest.raises(gpuimg.Error, match="3"):
        run(gpu, SECTOR, np.zeros((4, ELEMENTS, 9, 1), np.float32))
