"""TIFF in each of its layouts, and with several pages."""

import json

import coherency_rs as co
import numpy as np
import pytest
import tifffile
from coherency_rs._io.pictures import read_pixels, read_with_alpha
from PIL import Image
from staging import STORED

DEEP = np.random.default_rng(0).integers(4096, size=(20, 35, 4), dtype=np.uint16)
GREY = DEEP[..., :1]


@pytest.fixture
def tiff(tmp_path):
    def write(samples, **options):
        tifffile.imwrite(tmp_path / "a.tif", samples.squeeze(), **options)
        return tmp_path / "a.tif"

    return write


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "lzw", "predictor": True, "byteorder": ">"},
        {"compression": "zlib", "tile": (16, 16), "bigtiff": True},
    ],
)
def test_layout_changes_nothing(tiff, planar, orientation, options):
    options = options | {"extratags": [(274, "H", 1, orientation)]}
    stored = STORED[orientation](DEEP)
    layout = {"photometric": "rgb", "planarconfig": "separate" if planar else "contig"}
    path = tiff(np.moveaxis(stored, 2, 0) if planar else stored, **layout, **options)
    np.testing.assert_array_equal(read_pixels(path), DEEP)
    grey = (GREY >> 4).astype(np.uint8)
    np.testing.assert_array_equal(read_pixels(tiff(STORED[orientation](grey), **options)), grey)


@pytest.mark.parametrize(
    ("stored", "options"),
    [
        (65535 - GREY, {"photometric": "miniswhite"}),
        (1 - GREY / 4095, {"photometric": "miniswhite"}),
        (GREY.astype(np.int16) - 3000, {}),
        (GREY.astype(np.int32) * 16 - 9, {}),
        (GREY.astype(np.int32) * 99_999 - 10**8, {}),
        (GREY.astype(np.uint32) << 20, {}),
        ((GREY / 4095).astype(np.float32), {"byteorder": ">", "compression": "zlib"}),
        (GREY - 99.5, {}),
    ],
)
def test_numbers_change_only_gain_and_offset(tiff, stored, options):
    read = read_pixels(tiff(stored, **options)).astype(float)
    assert np.corrcoef(read.flat, GREY.flat)[0, 1] > 0.99999
    assert read.min() < 0.01 * read.max()


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        ("1", "group4"),
        ("1", None),
        ("P", "tiff_lzw"),
        ("LA", "packbits"),
        ("CMYK", None),
        ("RGB", "jpeg"),
        ("YCbCr", "jpeg"),
        ("YCbCr", "tiff_lzw"),
    ],
)
def test_colour_spaces_read_as_pillow_reads_them(tmp_path, scene, mode, compression):
    Image.fromarray(scene.image).convert(mode).save(tmp_path / "a.tif", compression=compression)
    with Image.open(tmp_path / "a.tif") as picture:
        expected = np.asarray(picture.convert("RGB"), int)
    assert np.abs(read_pixels(tmp_path / "a.tif") - expected).mean() < 0.5


def test_white_is_zero_in_one_bit(tiff):
    np.testing.assert_array_equal(
        read_pixels(tiff(GREY > 999, photometric="miniswhite")), 255 * (GREY <= 999)
    )


def test_only_alpha_is_alpha_and_it_is_divided_out(tiff):
    assert read_with_alpha(tiff(DEEP, photometric="rgb", extrasamples=[0]))[1] is None
    multiplied = np.full((4, 5, 4), (10, 20, 51, 51), np.uint8)
    read = read_pixels(tiff(multiplied, photometric="rgb", extrasamples=[1]))
    assert (read == (50, 100, 255, 51)).all()


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ({"ImageWidth": 20_000, "ImageLength": 20_000}, "limit of 250 megapixels"),
        ({"TileWidth": 2**16, "TileLength": 2**16}, "tiles hold more"),
    ],
)
def test_a_huge_page_is_refused(tiff, tags, message):
    path = tiff(GREY, tile=(16, 16), compression="zlib")
    with tifffile.TiffFile(path, mode="r+") as file:
        for name, value in tags.items():
            file.pages[0].tags[name].overwrite(value)
    with pytest.raises(co.InputError, match=message):
        read_pixels(path)


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits", "jpeg"])
def test_a_truncated_file_is_an_error(tiff, scene, compression):
    path = tiff(scene.image, compression=compression)
    whole = path.read_bytes()
    for length in (6, 8, 50, len(whole) // 2, len(whole) - 400):
        path.write_bytes(whole[:length])
        with pytest.raises(co.FileError, match=r"a\.tif: cannot read"):
            read_pixels(path)


@pytest.fixture
def stack(photos, tmp_path):
    """Three pages, each followed by its thumbnail."""
    with tifffile.TiffWriter(tmp_path / "stack.TIFF") as writer:
        for photo in photos[:3]:
            writer.write(read_pixels(photo), compression="zlib")
            writer.write(read_pixels(photo)[::8, ::8], subfiletype=1)
    return tmp_path / "stack.TIFF"


def test_every_page_is_searched(model, photos, stack, tiff):
    single = tiff(read_pixels(photos[3]))
    results = list(model.detect_many([stack, single]))
    assert results == list(model.detect_many(photos[:4]))
    places = [(str(stack), number, None) for number in range(3)] + [(str(single), None, None)]
    assert [(each.source, each.frame, each.time) for each in results] == places
    assert model.detect(stack) == results[0]


def test_a_bad_page_and_missing_pages_are_named(model, stack):
    with tifffile.TiffFile(stack) as file:
        first, third = file.pages[0].dataoffsets[0], file.pages[4].offset
    data = bytearray(stack.read_bytes()[:third])
    data[first : first + 99] = bytes(99)
    stack.write_bytes(data)
    bad, good, missing = model.detect_many(stack)
    assert "stack.TIFF, frame 0: cannot read" in str(bad) and good.frame == 1
    assert "stack.TIFF: the file is damaged or cut short" in str(missing)


def test_the_command_draws_and_resumes_pages(coherency, model_file, stack, tmp_path):
    command = ("detect", model_file, stack, "-o", "r.jsonl", "--resume", "--draw", "out")
    results = tmp_path / "r.jsonl"
    coherency(*command)
    results.write_text(results.read_text().splitlines(keepends=True)[0])
    coherency(*command)
    assert [json.loads(line)["frame"] for line in results.read_text().splitlines()] == [0, 1, 2]
    assert len(list(tmp_path.glob("out/stack.TIFF/*.jpg"))) == 3
