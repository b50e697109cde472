"""Notes on points, maps and grids that are probably not what was meant, and their cures."""

import re

import numpy as np
import pytest

import geo_reference

needs_proj = pytest.mark.skipif(not geo_reference.LIB, reason=geo_reference.MISSING)

UTM = 'proj "+proj=utm +zone=32 +ellps=GRS80"'
MUNICH = "691607,5334760"


def run(tool, chain, source, *args, target="out.npy"):
    """Returns standard error: one note or nothing. `source` is text, a path or an array."""
    if isinstance(source, str):
        (tool.folder / "in.csv").write_text(source)
        source = "in.csv"
    elif isinstance(source, np.ndarray):
        np.save(tool.folder / "in.npy", source)
        source = "in.npy"
    _, err = tool.run("submit", chain, source, "-o", target, *args)
    assert re.fullmatch(r"(gpuimgctl: note: .*\n)?", err), err
    return err


def result(tool):
    return np.load(tool.folder / "out.npy")


# ---- Axes ----


@needs_proj
@pytest.mark.parametrize(
    ("chain", "text", "words"),
    [
        ("crs EPSG:4326 EPSG:32632", "lon,lat\n11,48", ["'lon' first", "add xy=1"]),
        ("crs EPSG:4326 EPSG:32632", "x,y\n11,48", ["latitude first", "add xy=1"]),
        ("crs EPSG:4326 EPSG:32632", "# lon lat\n11 48", ["add xy=1"]),
        ("crs EPSG:4326 EPSG:32632", "decimalLongitude,decimalLatitude\n11,48", ["add xy=1"]),
        ("crs EPSG:4326 EPSG:32632 XY=1", "Lat (deg),Lon\n48,11", ["drop"]),
        ("crs OGC:CRS84 EPSG:32632", "lat,lon\n48,11", ["longitude first; give --columns 'lon,"]),
        ("crs EPSG:2193 EPSG:4326", "nztm_e,nztm_n\n1748735,5427916", ["add xy=1"]),
        ("crs EPSG:25832 EPSG:4326", "N,E\n691607,5334760", ["easting first; give --columns"]),
        ("crs EPSG:31468 EPSG:4326 grids=0", "Rechtswert;Hochwert\n4468000;5333000", ["add xy=1"]),
        ("crs EPSG:2193+7839 EPSG:4326", "east,north\n1748735,5427916", ["add xy=1"]),
        (UTM, "lat,lon\n48,11", ["proj takes the", "--columns 'lon,lat'"]),
        ("crs EPSG:25832 EPSG:3035", f"E,N\n{MUNICH}", ["northing is written under 'E'; add xy=1"]),
        ("crs EPSG:25832 EPSG:4326", f"x,y\n{MUNICH}", ["latitude is written under 'x'"]),
        ("crs EPSG:4326 OGC:CRS84", "lat,lon\n48,11", ["longitude is written under 'lat'; swap"]),
    ],
)
def test_a_header_that_contradicts_the_axes(tool, chain, text, words):
    note = run(tool, chain, text, target="out.csv")
    assert all(word in note for word in words), note
    noted = (tool.folder / "out.csv").read_text().splitlines()[1]
    assert run(tool, chain, text.splitlines()[1], target="out.csv") == ""
    assert (tool.folder / "out.csv").read_text() == noted


@needs_proj
@pytest.mark.parametrize(
    ("chain", "text", "args"),
    [
        ("crs EPSG:4326 EPSG:32632", "lat,lon\n48,11", []),
        ("crs EPSG:4326 EPSG:32632", "lon,lat\n11,48", ["--columns", "lat,lon"]),
        ("crs EPSG:4326 EPSG:32632 xy=1", "lon,lat,h\n11,48,500", []),
        ("crs OGC:CRS84 EPSG:32632", "lon,lat\n11,48", []),
        ('crs "+proj=longlat +ellps=GRS80 +towgs84=1,2,3" EPSG:32632', "lon,lat\n11,48", []),
        ("crs EPSG:25832 EPSG:3035 xy=1", f"Easting,Northing\n{MUNICH}", []),
        ("crs EPSG:25832 EPSG:4326", f"Easting,Northing\n{MUNICH}", []),
        ("crs EPSG:31468 EPSG:31467 grids=0", "x,y\n5333000,4468000", []),
        ("crs EPSG:31468 EPSG:31467 grids=0 xy=1", "x,y\n4468000,5333000", []),
        ("crs EPSG:3031 EPSG:4326", "easting,northing\n1000,2000", []),
        ("crs EPSG:4978 EPSG:4979", "X,Y,Z\n4177000,855000,4727000", []),
        (UTM, "lon,lat\n11,48", []),
        ('proj "+proj=pipeline +step +proj=axisswap +order=2,1 +step +proj=merc"', "y,x\n8,1", []),
    ],
)
def test_a_header_that_agrees_gets_no_note(tool, chain, text, args):
    assert run(tool, chain, text, *args, target="out.csv") == ""


@needs_proj
def test_an_array_has_no_header_to_contradict(tool):
    assert run(tool, "crs EPSG:25832 EPSG:3035", f"Easting,Northing\n{MUNICH}") == ""


# ---- Heights ----


@needs_proj
@pytest.mark.parametrize(
    ("pair", "point", "word"),
    [
        ("EPSG:4979 EPSG:32632+5773", [48, 11, 567], "geoid"),
        ("EPSG:32632+3855 EPSG:4979", [691607, 5334760, 0], "geoid"),
        ("EPSG:4979 EPSG:4269+6360", [40, -100, 567], "geoid"),  # only the unit changes
        ("EPSG:4978 EPSG:4326+5773", [4177000, 855000, 4727000], "geoid"),
        ("EPSG:4326+5773 EPSG:4326+3855", [48, 11, 567], "geoid"),
        ("EPSG:4326 EPSG:32632+5773", [48, 11, 567], "EPSG:4979"),
        ("EPSG:7415 EPSG:4326", [155000, 463000, 5], "EPSG:4979"),
        ("EPSG:4979 EPSG:32632", [48, 11, 567], None),
        ("EPSG:4979 EPSG:4978", [48, 11, 567], None),
        ("EPSG:4326+5773 EPSG:32632+5773", [48, 11, 567], None),
        ("EPSG:4269+5703 EPSG:4269+6360", [40, -100, 0], None),
        ("EPSG:4326+5705 EPSG:4326+5611", [42, 50, 10], None),  # by a known offset
        ("EPSG:4979 EPSG:32632+5773", [48, 11], None),
    ],
)
def test_a_height_that_is_not_converted(tool, gpu, pair, point, word):
    chain = f"crs {pair} grids=0"
    note = run(tool, chain, np.array([point], float))
    assert ("heights are not converted" in note and word in note) if word else note == ""
    assert result(tool).tolist() == geo_reference.run(gpu, chain, [point]).tolist()


@needs_proj
def test_a_column_of_heights_that_is_left_out(tool):
    chain, text = "crs EPSG:4979 EPSG:32632+5773 grids=0", "lat,lon,alt\n48,11,567\n"
    assert "'alt' are not converted" in run(tool, chain, text, "--columns", "1,2", target="o.csv")


@needs_proj
@pytest.mark.parametrize(
    "chain",
    [
        "crs EPSG:4978 EPSG:4326",
        'crs "+proj=geocent +datum=WGS84" EPSG:4326',
        "crs EPSG:4326 EPSG:4978 ! crs EPSG:4978 EPSG:4326",
        "convert f64 ! { copy ; crs EPSG:4936 EPSG:25832 }",
        'proj "+proj=cart +ellps=GRS80" inverse=1',
    ],
)
def test_geocentric_points_need_z(tool, chain):
    np.save(tool.folder / "in.npy", np.array([[4177000.0, 855000]]))
    outputs = ["-o", "a.npy", "-o", "b.npy"][: 4 if "{" in chain else 2]
    assert "needs z" in tool.refused("submit", chain, "in.npy", *outputs)


@needs_proj
def test_geocentric_results_without_z(tool):
    assert "lack z" in run(tool, "crs EPSG:4326 EPSG:4978", "0,0\n")
    assert result(tool).tolist() == [[6378137, 0]]


# ---- Maps ----


def check_the_door(tool, walls):
    """The wall at x = 5 has a door from y = 2.6 to 3.4."""
    note = run(tool, "convert i32 ! visibility walls=11x7 output=count", walls)
    assert result(tool)[3, 0] == 35
    cure = re.search(r"'(convert i32 scale=10 ! visibility walls=101x61)'", note)
    assert run(tool, cure[1] + " output=count", walls) == ""
    assert result(tool)[30, 0] > 51 * 61


def test_rounding_that_shuts_a_door(tool):
    walls = np.array([[5, 0, 5, 2.6], [5, 3.4, 5, 6]])
    check_the_door(tool, walls)
    check_the_door(tool, walls.astype("f4"))
    assert "scale=10" in tool.refused("submit", "visibility walls=11x7", "in.npy", "-o", "a.npy")
    assert run(tool, "convert i32 ! visibility walls=11x7", walls.round()) == ""
    assert run(tool, "convert i32 scale=5 ! visibility walls=51x31", walls) == ""
    millimetres = (walls * 1000).astype("i4")
    chain = "convert i32 scale=0.001 offset=1 ! visibility walls=11x7"
    assert "scale=0.01 offset=10 " in run(tool, chain, millimetres)
    assert "scale=2 ! visibility walls=3999x1'" in run(
        tool, "convert i32 ! visibility walls=2000x1", walls
    )


def test_unknown_cells_of_a_ros_map(tool, rng):
    grid = np.full((3, 5), 254, "u1")
    grid[:, 2] = 205
    assert "open=206" in run(tool, "visibility output=count", grid)
    assert (result(tool) == 15).all()
    assert "open=206" in run(tool, "gray ! visibility open=128", np.dstack([grid] * 3))
    assert run(tool, "visibility open=206 output=count", grid) == ""
    assert result(tool)[0].tolist() == [6, 6, 0, 6, 6]
    assert run(tool, "visibility", rng.permutation(256).astype("u1").reshape(16, 16)) == ""
    assert run(tool, "copy", grid) == ""

    # A row's padding is no part of the map.
    (tool.folder / "map.raw").write_bytes(bytes([254, 0, 205, 205] * 4))
    raw = tool.folder / "map.raw", "--stride", 4, "--raw"
    assert run(tool, "visibility", *raw, "2x2:u8") == ""
    assert "open=206" in run(tool, "visibility", *raw, "3x2:u8")


# ---- Beamforming ----


@pytest.mark.parametrize(
    ("grid", "outside"),
    [
        ("x=-1e-3,1e-3,3 z=2e-3,1e-3,4", False),
        ("x=-1e-3,1e-3,3 z=7e-3,1e-2,4", False),
        ("x=-1,1,3 z=2,1,4", True),  # millimetres
        ("x=5,1,3 z=2e-3,1e-3,4", True),
        ("x=-1e-3,1e-3,3 z=2e-3,1e-3,4 t0=5", True),  # microseconds
        ("x=-1e-3,1e-3,3 z=2e-3,1e-3,4 delay=1e-4", True),
        ("x=-1e-3,1e-3,3 z=2e-3,1e-3,4 t0=1e-4 angles=-5,5 delay=0,1e-4", False),
        ("x=9e-3,1e-3,3 z=2e-3,1e-3,4 fnumber=0", False),
    ],
)
def test_a_grid_outside_the_record(tool, grid, outside):
    beamform = f"beamform fs=20e6 c=1540 pitch=3e-4 {grid}"
    records = np.ones((2, 8, 200), "i2")
    for chain, frames in (beamform, records), (f"transpose ! {beamform}", records.swapaxes(1, 2)):
        note = run(tool, chain, frames)
        assert ("outside the record" in note and "metres" in note) if outside else note == ""
        assert result(tool).any() != outside


@pytest.mark.parametrize(
    ("arguments", "outside"),
    [
        ("elements=@e.npy transmit=@t.npy", False),
        ("elements=@millimetres.npy", True),
        ("elements=@e.npy angles=-5,5 t0=1e-4 delay=0,1e-4", False),
        ("elements=@e.npy t0=1e-4", True),
        ("pitch=3e-4 transmit=@late.npy", True),
        ("pitch=3e-4 transmit=@late.npy t0=1e-4", False),
        ("elements=@e.npy transmit=@late.npy delay=-1e-4", False),
    ],
)
def test_a_probe_outside_the_record(tool, arguments, outside):
    elements = np.c_[(np.arange(8) - 3.5) * 3e-4, np.zeros(8)]
    firings = np.array([[np.nan, 0, 0, 0, 1e-7, 1e-7, 1e-7, 1e-7]])
    tables = {"e": elements, "millimetres": elements * 1e3, "t": firings, "late": firings + 1e-4}
    for name, table in tables.items():
        np.save(tool.folder / name, table)
    chain = f"beamform fs=20e6 c=1540 x=-1e-3,1e-3,3 z=2e-3,1e-3,4 {arguments}"
    note = run(tool, chain, np.ones((2, 8, 200), "i2"))
    assert ("outside the record" in note and "tables" in note) if outside else note == ""
    assert result(tool).any() != outside


def test_a_grid_after_steps_with_tables(tool):
    np.save(tool.folder / "dark.npy", np.zeros((8, 200), "i2"))
    np.save(tool.folder / "flat.npy", np.ones((4, 3), "f4"))
    grid = "beamform fs=20e6 c=1540 pitch=3e-4 x=-1,1,3 z=2,1,4"
    chain = f"flatfield dark=@dark.npy ! {{ {grid} ! flatfield flat=@flat.npy ; copy }}"
    assert "z from 0 to 0.00766" in run(tool, chain, np.ones((8, 200), "i2"), "-o", "b.npy")


# ---- The public cases ----


@needs_proj
@pytest.mark.parametrize(
    ("chain", "name", "word", "last"),
    [
        ("crs EPSG:4326 EPSG:32632 xy=1", "latlon.csv", "drop xy=1", 1638728.43),
        ("crs EPSG:2193 EPSG:4326", "nztm_en.csv", "add xy=1", -120.02),
        ("crs EPSG:25832 EPSG:3035", "utm_en.csv", "under 'Easting'", 4438311.27),
        ("crs EPSG:4979 EPSG:32632+5773 grids=0", "height.csv", "not converted", 567),
    ],
)
def test_the_cases_of_points(tool, data, chain, name, word, last):
    assert word in run(tool, chain, data / "cases" / name, target="out.csv")
    text = (tool.folder / "out.csv").read_text()
    assert float(text.split(",")[-1]) == pytest.approx(last, abs=0.01)


@needs_proj
def test_the_case_without_z(tool, data):
    command = ["crs EPSG:4978 EPSG:4326", data / "cases/ecef2.csv", "-o", "out.csv"]
    assert "needs z" in tool.refused("submit", *command)


def test_the_cases_of_maps(tool, data):
    check_the_door(tool, data / "cases/door_metres.csv")
    assert "open=206" in run(tool, "visibility", data / "cases/ros_unknown.pgm")
    assert (result(tool) == 1).all()
