"""One picture in many valid forms, as other programs wrote them, reads as the clean file does."""

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._io.pictures import read_mask, read_pixels
from staging import data_folder


@pytest.fixture
def folder():
    return data_folder("awkward-files")


def assert_shows(picture, clean, least=0.99999):
    read, expected = read_pixels(picture), read_pixels(clean)
    assert read.shape == expected.shape, picture
    assert np.corrcoef(read.flat, expected.flat)[0, 1] > least, picture


def test_pictures(folder):
    for pattern, clean, count in (("planar-*", "clean.png", 2), ("grey-*", "clean-grey.png", 4)):
        paths = list(folder.glob(pattern))
        assert len(paths) == count
        for path in paths:
            assert_shows(path, folder / clean)
    assert_shows(folder / "turned-odd-exif.jpg", folder / "clean.png", 0.97)


@pytest.mark.parametrize("name", ["mask-red-on-white.png", "mask-voc.png"])
def test_masks(folder, name):
    np.testing.assert_array_equal(read_mask(folder / name), read_mask(folder / "mask-clean.png"))


@pytest.mark.parametrize(
    "name", ["mirrored.mp4", "wide-pixels.mp4", "latin-1-title.avi", "b-frames.avi", "stream.ts"]
)
def test_videos(folder, name):
    pytest.importorskip("av")
    frames = list(co.read_video(folder / name))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(10) / 25)
    for frame in frames:
        assert_shows(frame, folder / "clean.png", 0.95)


def test_bad_videos(folder, model):
    pytest.importorskip("av")
    codec, *frames, cut = model.detect_many(sorted(folder.glob("bad-*")))
    assert "bad-codec.avi" in str(codec) and "no decoder" in str(codec)
    assert [found.frame for found in frames] == list(range(5))
    assert "bad-cut-short.mkv" in str(cut) and "or cut short" in str(cut)
