"""Points as text and .npy: the coordinates change, and all else passes through."""

import csv
import ctypes.util
import glob
import io
import os
import re

import numpy as np
import pytest

from arrays import assert_same

# Exact, so that whole files can be compared.
SWAP = 'proj "+proj=axisswap +order=2,1"'
ALBERS = "crs EPSG:4326 EPSG:3577"


def has_proj():
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    bundled = any(glob.glob(f"{folder}/libproj.so*") for folder in folders)
    return bundled or ctypes.util.find_library("proj")


pytestmark = pytest.mark.skipif(not has_proj(), reason="libproj is not installed")


def convert(tool, text, *args, chain=SWAP, source="in.csv", target="out.csv"):
    (tool.folder / source).write_bytes(text.encode() if isinstance(text, str) else text)
    _, err = tool.run("submit", chain, source, "-o", target, *args)
    return (tool.folder / target).read_bytes().decode(errors="surrogateescape"), err


# <a|b> stands for a before the swap, and for b after it.
DIALECTS = {
    "plain": ("<1.5,2|2,1.5>\n<-3,4.25|4.25,-3>\n", None),
    "header": ("lat,lon\n<1.5,2|2,1.5>\n", None),
    "no last line end": ("a,b\n<1.5,2|2,1.5>", None),
    "height": ("x,y,Height (m)\n<1,2|2,1>,3\n", None),
    "three without header": ("<1.5,2.5|2.5,1.5>,3\n", None),
    "labels": ("P1,<1.5,2|2,1.5>\nP2,<3,4|4,3>\n", None),
    "mark and CRLF": ("\ufefflat,lon\r\n<1,2|2,1>\r\n", "lat,lon"),
    "CR": ("lat,lon\r<1,2|2,1>\r<3,4|4,3>\r", None),
    "titles": ("Survey, March\nExported 2024\n\nid,lat,lon\n007,<1,2|2,1>\n", "lat,lon"),
    "titles by number": ("Survey,,\n,,\nid,p,q\n007,<1,2|2,1>\n", "2,3"),
    "title with numbers": ("Day,24,12\nid,p,q\n1,<1,2|2,1>\n", "p,q"),
    "empty rows": ("\nx,y\n\n<1,2|2,1>\n,\n  \n<3,4|4,3>\n\n", None),
    "comments": ('# 1 2 3, "a\n<1,2|2,1>\n#5,6\n', None),
    "commented header": ("# x,y,n\n<1,2|2,1>,9\n", "x,y"),
    "hash labels": ("n,x,y\n#1,<1,2|2,1>\n#2,<3,4|4,3>\n", "x,y"),
    "semicolons": ("Ort;x;y\nA, B;<47,3769;8,5|8,5;47,3769>\n", None),
    "semicolons alone": ("<1,5;2,125|2,125;1,5>\n", None),
    "semicolons and points": ("<1.234;2.5|2.5;1.234>\n", None),
    "Excel's hint": ("sep=;\r\nx;y\r\n<1,5;2|2;1,5>\r\n", None),
    "tabs": ("P1\t<1,5\t2|2\t1,5>\ta b\n", None),
    "blanks": ("<  1.5   2 |2 1.5>\n<3\t4|4 3>\n", None),
    "spaces after commas": ("x, y\n<1.5, 2 |2,1.5>\n", "x, y"),
    "quotes": ('"n","x","y"\n"a ""b"", c\nd",<"1.5","2"|2,1.5>\n', "x,y"),
    "quoted decimal commas": ('x,y\n<"1,5","2,25"|"2,25","1,5">\n', None),
    "inch mark": ('n,x,y\n5" nail,<1,2|2,1>\n', None),
    "other order": ("Y,n,X\n<1,a,2|2,a,1>\n", "x,y"),
    "letter case decides": ("x,X,y\n9,<1,2|2,1>\n", "X,y"),
    "spellings": ("<+1.5E2,\u22122.|-2,150>\n<.5,1e-7|1e-07,0.5>\n<NaN,nan|nan,nan>\n", None),
    "trailing delimiters": ("x,y\n<1,2|2,1>,,\n", None),
    "trailing fields left out": ("x,y,note\n<1,2|2,1>\n<3,4|4,3>,a\n", None),
    "rows without a point": ("n,p,q\na,,\nb,<1,2|2,1>\nc,NA,NA\n", None),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_dialects(tool, name):
    template, columns = DIALECTS[name]
    before, after = (re.sub(r"<(.*?)\|(.*?)>", side, template) for side in (r"\1", r"\2"))
    assert convert(tool, before, *(["--columns", columns] if columns else []))[0] == after


def test_encodings(tool):
    text = "\ufeffname\tx\ty\r\nZ\u00fcrich \u20ac\U0001f30d\t1\t2\r\n"
    for encoding in ("utf-16-le", "utf-16-be"):
        assert convert(tool, text.encode(encoding))[0] == text.replace("1\t2", "2\t1")
    assert convert(tool, b"Z\xfcrich,1,2\n")[0] == "Z\udcfcrich,2,1\n"


def test_the_extension_chooses_the_delimiter(tool):
    assert convert(tool, "n,x,y\na,1,2\n", target="out.tsv")[0] == "n\tx\ty\na\t2\t1\n"
    assert convert(tool, 'a, "b"\t1\t2\n', source="in.tsv")[0] == '"a, ""b""",2,1\n'
    assert convert(tool, "1,5\t2\n", source="in.tsv")[0] == "2;1,5\n"


@pytest.mark.parametrize(
    ("text", "args", "words"),
    [
        ("id,lat,lon\n1,2,3\n", [], ["line 2", "--columns"]),
        ("1,47.5,8.5\n2,47.6,8.6\n", [], ["line 1", "--columns"]),
        ("47,5,8,5\n", [], ["line 1", "--columns"]),
        ("id,h,lat,lon\n1,2,47N,8E\n", [], ["line 2", "--columns"]),
        ("x,y\n47,5,8,5\n", ["--columns", "x,y"], ["line 2", "4 fields"]),
        ("x,y\n1,2\n3,abc\n", [], ["line 3", "'abc'", "column 2"]),
        ("x,y\nabc,def\n3,4\n", [], ["line 2", "'abc'"]),
        ("1,abc\n3,4\n", [], ["line 1", "'abc'"]),
        ("p,q\n47N,8E\n3,4\n", [], ["line 2", "'47N'"]),
        ("x,y\n47N,8E\n", [], ["line 2", "'47N'"]),
        ("x,y\n1,2\n#DIV/0!,4\n", [], ["line 3", "'#DIV/0!'"]),
        ("#N/A,2\n3,4\n", [], ["line 1", "incomplete"]),
        ("x,y\n1,2\n0x10,4\n", [], ["line 3", "'0x10'"]),
        ("x,y\n1,2\n1e999,4\n", [], ["line 3", "'1e999'"]),
        ('n,x,y\n"a\nb",1,2\nc,3,\n', [], ["line 4", "incomplete"]),
        ("x,y\n1,2\n3\n", [], ["line 3", "no column 2"]),
        ('n,x,y\na,1,2\n"b,3,4\n', [], ["line 3", "quote"]),
        ("x;y\n1,5;2\n3.5;4\n", [], ["line 3", "'3.5'"]),
        ("x;y\n600.000;200.000\n", [], ["line 2", "--decimal point"]),
        ('x,y\n"600,000","200,000"\n', [], ["line 2", "--decimal comma"]),
        ("x;y\n2.683.303,9;1.247.925,6\n", [], ["line 2", "thousands"]),
        ("lat,lon\n1,2\n", ["--columns", "lat,lng"], ["line 1", "'lng'", "lat,lon"]),
        ("x,x,y\n1,2,3\n", ["--columns", "x,y"], ["line 1", "more than one"]),
        ("x,y\n1,2\n", ["--columns", "x,1"], ["twice"]),
        ("x,y\n1,2\n", ["--columns", "1,3"], ["--columns"]),
        ("x,y\n", ["--columns", "x,y"], ["no points"]),
        ("x,y\n", [], ["no row of numbers"]),
        ("1,2\n\0", [], ["not text"]),
    ],
)
def test_doubt_is_an_error(tool, text, args, words):
    (tool.folder / "in.csv").write_text(text)
    message = tool.refused("submit", SWAP, "in.csv", "-o", "out.csv", *args)
    assert all(word in message for word in words), message


def test_decimal_option_settles_it(tool):
    assert convert(tool, "1.234;5.678\n", "--decimal", "point")[0] == "5.678;1.234\n"
    assert convert(tool, "1,234\t5,678\n", "--decimal", "comma")[0] == "5,678\t1,234\n"


def test_long_text_keeps_every_digit_and_field(tool, rng):
    points = rng.normal(size=(70_000, 2)) * 10.0 ** rng.integers(-9, 9, (70_000, 2))
    notes = [f'row {i}, "{"x" * (i % 97)}"\r\nend' for i in range(len(points))]
    text = io.StringIO()
    csv.writer(text).writerows([n, *p] for n, p in zip(notes, points.tolist(), strict=True))
    rows = list(csv.reader(io.StringIO(convert(tool, text.getvalue())[0], newline="")))
    assert [row[0] for row in rows] == notes
    assert_same(np.array([row[1:] for row in rows], "f8"), points[:, ::-1])

    (tool.folder / "in.csv").write_text(text.getvalue() + "last,1,oops")
    assert "line 140001:" in tool.refused("submit", SWAP, "in.csv", "-o", "out.csv")


@pytest.mark.parametrize("count", [1, 513, 1024, 200_001])
def test_arrays_of_any_length(tool, rng, count):
    points = rng.normal(size=(count, 3))
    assert_same(tool.submit(SWAP, points), points[:, [1, 0, 2]])
    assert_same(tool.submit(SWAP, np.asfortranarray(points[:, :2])), points[:, [1, 0]])


def test_columns_of_an_array(tool, rng):
    table = rng.normal(size=(100_000, 7))
    assert_same(tool.submit(SWAP, table, "--columns", "6,2"), table[:, [0, 5, 2, 3, 4, 1, 6]])
    command = ["submit", SWAP, "given.npy", "-o", "out.npy"]
    assert "--columns" in tool.refused(*command)
    assert "1 to 7" in tool.refused(*command, "--columns", "1,8")
    np.save(tool.folder / "given.npy", table[:5, :2].astype("f4"))
    assert "f64" in tool.refused(*command)


def test_between_text_and_arrays(tool):
    _, err = convert(tool, "n,x,y\na,1,2\n\nb,,\n", target="out.npy")
    assert "only the coordinates" in err and "without coordinates: 1" in err
    assert_same(np.load(tool.folder / "out.npy"), np.array([[2, 1], [np.nan, np.nan]]))
    tool.run("submit", SWAP, "out.npy", "-o", "back.csv")
    assert (tool.folder / "back.csv").read_text() == "1,2\nnan,nan\n"
    assert (
        tool.run("submit", SWAP, "/dev/stdin", "-o", "/dev/stdout", input=b"1 2\n")[0] == b"2 1\n"
    )
    assert tool.submit(SWAP + " ! project max axis=y", "back.csv").shape == (1, 2)


def test_a_known_point(tool):
    text, err = convert(
        tool, "name,lat,lon\nZurich,47.3769,8.5417\n", chain="crs EPSG:4326 EPSG:2056"
    )
    east, north = map(float, text.split(",")[-2:])
    assert (east, north) == pytest.approx((2683303.894, 1247925.628), abs=1e-3)
    assert err == ""


def test_failed_points_are_counted_and_explained(tool):
    text, err = convert(tool, "140,-35\n-35,140\nnan,nan\n", chain=ALBERS)
    assert text.startswith("inf,inf\n727791.21") and text.endswith("nan,nan\n")
    assert "1 of 3 points failed" in err and "add xy=1" in err
    assert convert(tool, "140,-35\n", chain=ALBERS + " xy=1")[1] == ""
    assert "add xy=1" not in convert(tool, "-35,140\n", chain=ALBERS + " xy=1")[1]
    _, err = convert(tool, "140,140\n", chain=ALBERS)
    assert "1 of 1 points failed" in err and "xy=1" not in err
    assert "xy=1" in convert(tool, "lon,lat\n8,47\n", chain=ALBERS)[1]

    raw = np.array([140.0, -35]).tobytes()
    _, err = tool.run("submit", ALBERS, "-", "--raw", "2x1:f64", "-o", "-", input=raw * 3)
    assert "3 of 3 points failed" in err and "add xy=1" in err


@pytest.mark.parametrize(
    ("chain", "point", "advice"),
    [
        (f'{ALBERS} XY="1"', "-35,140", "drop the xy argument"),
        (f"{ALBERS} xy=+1", "-35,140", "drop the xy argument"),
        (f"{ALBERS} xy=1e-999", "140,-35", "add xy=1"),
        ('proj "+proj=merc +title=crs"', "-35,140", "check the order of the columns"),
    ],
)
def test_advice_on_failed_points_goes_by_the_chains_meaning(tool, chain, point, advice):
    assert advice in convert(tool, f"{point}\n", chain=chain)[1]


def test_punctuation_in_a_quoted_crs_leaves_the_other_columns(tool):
    wkt = (
        'GEOGCS["Here; there!",DATUM["D",SPHEROID["S",6378137,298.257223563]],'
        'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]]'
    ).replace('"', r"\"")
    text = "name,x,y\nA,0,0\n"
    assert convert(tool, text, chain=f'crs "{wkt}" "{wkt}"')[0] == text


def test_an_open_quote_in_the_first_row_is_named(tool):
    (tool.folder / "in.csv").write_text('n,x,y\n"a,1,2\nb,3,4\n')
    assert "line 2: a quote is never closed" in tool.refused(
        "submit", SWAP, "in.csv", "-o", "a.csv"
    )


def test_count_stops_after_that_many_points(tool, rng):
    text = "n,x,y\na,1,2\n\nb,3,4\nc,not,read\n"
    assert convert(tool, text, "--count", 2)[0] == "n,x,y\na,2,1\n\nb,4,3\n"
    assert "another name" in tool.refused("submit", SWAP, "in.csv", "-o", "in.csv", "--count", 1)
    points = rng.normal(size=(70_000, 2))
    for count in (3, 66_000, 80_000):
        assert_same(tool.submit(SWAP, points, "--count", count), points[:count, ::-1])
    endless = tool.submit(SWAP, "/dev/zero", "--raw", "2x1:f64", "--count", 5)
    assert endless.shape == (5, 1, 2)


def test_a_list_of_points_can_replace_its_file(tool):
    assert convert(tool, "a,1,2\n", target="in.csv")[0] == "a,2,1\n"
