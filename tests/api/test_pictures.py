"""Pictures as people have them give the pixels, or the detections, of a clean array."""

import errno
import os
import struct
import sys
import tracemalloc
import zlib

import coherency_rs as co
import imagecodecs
import numpy as np
import pytest
from coherency_rs._io.pictures import read_mask, read_pixels, read_with_alpha, to_rgb8
from PIL import Image
from staging import STORED, THINGS, assert_alike, assert_finds, data_folder, save, stage

RGB = np.random.default_rng(0).integers(256, size=(6, 9, 3), dtype=np.uint8)


class Tensor:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def save_turned(pixels, path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return save(STORED[orientation](pixels), path, exif=exif, lossless=True)


@pytest.mark.parametrize(
    "form",
    [
        lambda a: a.repeat(2, 0).repeat(2, 1)[::2, ::2],
        lambda a: a[..., ::-1].copy()[..., ::-1],
        np.asfortranarray,
        read_only,
        Tensor,
        Image.fromarray,
        lambda a: np.dstack([a, np.zeros_like(a[..., 0])]),
    ],
    ids=["strided", "reversed", "fortran", "read-only", "__array__", "pillow", "alpha"],
)
def test_layout_changes_nothing(model, scene, found, form):
    assert model.detect(form(scene.image)) == found


DEPTHS = {
    "16-bit": lambda a: a.astype(np.uint16) * 257,
    "12 in 16": lambda a: (a * (4095 / 255)).round().astype(np.uint16),
    "big-endian": lambda a: (a.astype(np.uint16) * 257).astype(">u2"),
    "unaligned": lambda a: unaligned(a.astype(np.uint16) * 257),
    "float16": lambda a: (a / 255).astype(np.float16),
    "float32": lambda a: (a / 255).astype(np.float32),
    "float64": lambda a: a / 255,
    "dim float": lambda a: a / 25500,
}


@pytest.mark.parametrize("depth", DEPTHS)
def test_depth_of_the_scene_changes_nothing(model, scene, found, depth):
    assert_alike(model.detect(DEPTHS[depth](scene.image)), found)


@pytest.mark.parametrize("depth", ["16-bit", "12 in 16", "float64"])
def test_depth_of_the_view_changes_nothing(scene, found, depth):
    model = co.Model()
    model.add("tea", DEPTHS[depth](THINGS["tea"]))
    assert_alike(model.detect(scene.image), found[found.name == "tea"])


def test_a_clean_array_is_not_copied():
    assert np.shares_memory(read_pixels(RGB), RGB)


@pytest.mark.parametrize("name", ["a.png", "a.TIF", "a.bmp", "a.webp", "a.ppm", "чай thé 茶.PNG"])
def test_lossless_files(tmp_path, name):
    np.testing.assert_array_equal(read_pixels(save(RGB, tmp_path / name, lossless=True)), RGB)


@pytest.mark.parametrize("mode", ["RGB", "CMYK", "L"])
def test_jpeg(tmp_path, model, scene, mode):
    Image.fromarray(scene.image).convert(mode).save(tmp_path / "a.jpg", quality=95)
    assert_finds(model.detect(tmp_path / "a.jpg"), scene.instances)


@pytest.mark.parametrize(
    ("name", "channels", "compression"),
    [
        *[(name, channels, 1) for name in ("a.png", "a.tif") for channels in (1, 3, 4)],
        ("a.tif", 3, 5),
        ("a.pgm", 1, 1),
    ],
)
def test_deep_files_keep_their_low_bits(tmp_path, name, channels, compression):
    cv2 = pytest.importorskip("cv2")
    deep = np.random.default_rng(0).integers(4096, size=(6, 9, channels), dtype=np.uint16)
    bgr = deep[..., [2, 1, 0, 3][:channels]] if channels > 1 else deep
    options = [cv2.IMWRITE_TIFF_COMPRESSION, compression] if name.endswith("tif") else []
    cv2.imwrite(str(tmp_path / name), bgr, options)
    np.testing.assert_array_equal(read_pixels(tmp_path / name), deep)


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation(tmp_path, orientation, suffix):
    mask = RGB[..., 0] > 100
    picture = save_turned(RGB, tmp_path / f"a.{suffix}", orientation)
    turned_mask = save_turned(mask, tmp_path / "mask.png", orientation)
    pixels, read = co.View(picture, turned_mask).read()
    np.testing.assert_array_equal(pixels, RGB)
    np.testing.assert_array_equal(read, mask)
    with Image.open(picture) as opened:
        np.testing.assert_array_equal(read_pixels(opened), RGB)


def test_exif_orientation_of_photographs():
    upright, *others = (
        read_pixels(path)[::8, ::8].astype(int)
        for path in sorted(data_folder("formats").glob("exif-orientation/*.jpg"))
    )
    assert len(others) == 7
    assert all(np.abs(other - upright).mean() < 10 for other in others)  # Flipped: 74.


def test_every_kind_of_png_reads_as_libpng_reads_it():
    cv2 = pytest.importorskip("cv2")
    paths = sorted(data_folder("formats").glob("pngsuite/*.png"))
    assert len(paths) == 161
    for path in paths:
        pixels, alpha = read_with_alpha(path)
        colour = cv2.imread(str(path), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)[..., ::-1]
        assert (pixels[..., :3] == colour).all(), path.name
        whole = np.atleast_3d(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))
        if whole.shape[2] == 4:
            np.testing.assert_array_equal(alpha, whole[..., 3], path.name)
        elif b"tRNS" in path.read_bytes():  # OpenCV drops the transparent level of a grey file.
            assert alpha[0, 0] == 0 and alpha[16, 16] > 0, path.name


@pytest.mark.parametrize(
    "form",
    [
        lambda m: m,
        lambda m: m.astype(np.uint8),
        lambda m: m.astype(np.int64),
        lambda m: m * np.uint8(255),
        lambda m: m * np.uint16(65535),
        lambda m: np.where(m, 0.9, 0.1),
        lambda m: np.asfortranarray(m)[..., None],
        lambda m: np.dstack([m * np.uint8(128), 0 * m, 0 * m]),
        lambda m: np.dstack([RGB, m * np.uint8(255)]),
        lambda m: Image.fromarray(m).convert("RGBA"),
        lambda m: Image.fromarray(m).convert("P"),
        Image.fromarray,
    ],
)
def test_forms_of_a_mask(form):
    mask = RGB[..., 0] > 100
    read = read_mask(form(mask))
    np.testing.assert_array_equal(read, mask)
    assert read.flags.c_contiguous and set(read.view(np.uint8).flat) == {0, 1}


def test_alpha_is_a_mask_whatever_lies_under_it():
    key = THINGS["key"]
    mask = key[..., 3] >= 128
    noisy = np.where(key[..., 3:] > 0, key[..., :3], RGB[0, 0] + key[::-1, ::-1, :3])
    image = stage(("key", 200, 150, 30, 1)).image
    results = []
    for view in (key, np.dstack([noisy, key[..., 3]]), co.View(key[..., :3], mask)):
        model = co.Model()
        model.add("key", view)
        results.append(model.detect(image))
    assert len(results[0]) == 1
    assert results[0] == results[1]
    # A mask rounds the soft edge that alpha has, which moves it by up to half a pixel.
    assert_alike(results[2], results[0], pixels=0.25)


@pytest.mark.parametrize(
    ("picture", "message"),
    [
        (RGB * 1.0, "from 0 to 1.*divide"),
        (RGB / -255, "from 0 to 1"),
        (np.full((9, 9), np.nan), "NaN"),
        (np.full((9, 9), np.inf), "infinity"),
        (np.moveaxis(RGB, 2, 0), "channels first.*moveaxis"),
        (RGB[..., :2], r"shape \(6, 9, 2\)"),
        (RGB[None], "batch"),
        (RGB.ravel(), "shape"),
        (RGB[:0], "empty"),
        (RGB.astype(np.int64), "int64.*astype"),
        (RGB > 0, "bool"),
        (RGB.astype(complex), "complex"),
        (None, "NoneType.*imread"),
        (RGB.tolist(), "not list"),
    ],
)
def test_unusable_arrays_name_their_fault(picture, message):
    with pytest.raises(co.InputError, match=f"^image: .*{message}"):
        read_pixels(picture)


def test_unreadable_files_are_named(tmp_path):
    (tmp_path / "text.png").write_text("hello")
    (tmp_path / "empty.png").touch()
    (tmp_path / "folder.png").mkdir()
    (tmp_path / "cut.png").write_bytes(save(THINGS["tea"], tmp_path / "a.png").read_bytes()[:900])
    causes = {"text": "not a pic", "empty": "not a pic", "cut": "truncated"}
    folder = errno.EACCES if sys.platform == "win32" else errno.EISDIR
    causes |= {"folder": os.strerror(folder), "absent": os.strerror(errno.ENOENT)}
    for stem, cause in causes.items():
        with pytest.raises(co.FileError, match=f"{stem}.png: .*{cause}"):
            read_pixels(tmp_path / f"{stem}.png")


def huge_png(path):
    """A small file whose header says 400 megapixels."""
    data = bytearray(save(RGB, path).read_bytes())
    data[16:24] = struct.pack(">II", 20_000, 20_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("pillows_limit", [Image.MAX_IMAGE_PIXELS, None])
def test_an_icon_cannot_hide_a_huge_picture(tmp_path, monkeypatch, pillows_limit):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", pillows_limit)
    png = huge_png(tmp_path / "huge.png").read_bytes()
    headers = {
        "a.ico": struct.pack("<3H4B2H2I", 0, 1, 1, 16, 16, 0, 0, 1, 32, len(png), 22),
        "a.icns": struct.pack(">4sI4sI", b"icns", len(png) + 16, b"ic07", len(png) + 8),
    }
    for name, header in headers.items():
        (tmp_path / name).write_bytes(header + png)
        with pytest.raises(co.InputError, match=f"{name}: 20000 x 20000 .* limit of 250 mega"):
            read_pixels(tmp_path / name)
        assert (read_pixels(save(np.full((32, 32, 3), 9, np.uint8), tmp_path / name)) >= 9).all()


def test_past_the_size_limit_no_memory_is_spent(tmp_path):
    path = huge_png(tmp_path / "huge.png")
    theirs = Image.MAX_IMAGE_PIXELS
    tracemalloc.start()
    for picture in (path, np.broadcast_to(0.5, (20_000, 20_000, 3))):
        with pytest.raises(co.InputError, match="limit of 250 megapixels"):
            read_pixels(picture)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7
    assert theirs == Image.MAX_IMAGE_PIXELS


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jpg", "a.bmp", "a.ppm", "a.jp2"])
def test_pillows_lower_limit_neither_applies_nor_changes(tmp_path, monkeypatch, name):
    path = save(RGB, tmp_path / name)
    expected = read_pixels(path)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 4)

    class Unchanging(type(Image)):
        def __setattr__(self, name, value):
            assert name != "MAX_IMAGE_PIXELS"
            super().__setattr__(name, value)

    monkeypatch.setattr(Image, "__class__", Unchanging)
    np.testing.assert_array_equal(read_pixels(path), expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mode", ["RGB", "CMYK", "L"])
@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_past_pillows_limit_is_upright_and_whole(tmp_path, monkeypatch, mode, progressive):
    path, exif = tmp_path / "a.jpg", Image.Exif()
    exif[0x0112] = 6
    thumbnail = save(RGB, path).read_bytes()
    picture = Image.fromarray(THINGS["tea"]).convert(mode)
    picture.save(path, exif=exif.tobytes() + thumbnail, progressive=progressive)
    with Image.open(path) as stored:
        expected = np.rot90(np.atleast_3d(stored if mode == "L" else stored.convert("RGB")), -1)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 4)
    np.testing.assert_array_equal(read_pixels(path), expected)
    data = path.read_bytes()
    for length in range(3, len(data) - 10, 29):
        path.write_bytes(data[:length])
        with pytest.raises(co.FileError, match=r"a\.jpg: cannot read"):
            read_pixels(path)


def test_a_jpeg_past_our_limit_is_refused_by_its_header(tmp_path):
    path = save(RGB, tmp_path / "a.jpg")
    sizes = struct.pack(">BHH", 8, 6, 9), struct.pack(">BHH", 8, 20_000, 30_000)
    path.write_bytes(path.read_bytes().replace(*sizes))
    with pytest.raises(co.InputError, match=r"30000 x 20000 .* limit of 250 megapixels"):
        read_pixels(path)


def test_pillows_limit_is_named_where_it_applies(tmp_path, monkeypatch):
    path = save(RGB, tmp_path / "a.gif")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 4)
    with pytest.raises(co.InputError, match=r"a\.gif: past Pillow's limit"):
        read_pixels(path)


@pytest.mark.filterwarnings("ignore:.*EXIF")
def test_faulty_exif_spoils_no_picture(tmp_path):
    # An orientation of 6, and a resolution that is text where a fraction belongs.
    tags = struct.pack("<HHIHH", 0x0112, 3, 1, 6, 0) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    odd = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    for name in ("a.jpg", "a.png"):
        plain = read_pixels(save(RGB, tmp_path / name))
        for exif, turns in ((odd, -1), (b"Exif\0\0not a directory", 0), (odd[:17], 0)):
            read = read_pixels(save(RGB, tmp_path / name, exif=exif))
            np.testing.assert_array_equal(read, np.rot90(plain, turns))


def test_a_deep_colour_png_is_turned(tmp_path):
    deep = RGB.astype(np.uint16) * 16 + 3
    exif = Image.Exif()
    exif[0x0112] = 6
    chunk = b"eXIf" + exif.tobytes()[6:]
    chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    png = imagecodecs.png_encode(STORED[6](deep).copy())
    (tmp_path / "a.png").write_bytes(png[:33] + chunk + png[33:])
    np.testing.assert_array_equal(read_pixels(tmp_path / "a.png"), deep)


@pytest.mark.parametrize("orientation", [1, 6, 7])
def test_heic_is_upright_and_leaves_pillow_as_it_was(tmp_path, orientation):
    heif = pytest.importorskip("pillow_heif")
    tea, exif = THINGS["tea"][:101, :75, :3], Image.Exif()
    exif[0x0112] = orientation
    stored = heif.from_pillow(Image.fromarray(STORED[orientation](tea)))
    stored.save(tmp_path / "a.HEIC", quality=-1, chroma=444, exif=exif.tobytes())
    assert np.abs(read_pixels(tmp_path / "a.HEIC") - tea.astype(int)).max() <= 3
    assert "HEIF" not in Image.OPEN


def test_heic_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "a.jpg").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.raises(co.MissingExtraError, match=r"a\.jpg: .*coherency-rs\[heic\]"):
        read_pixels(tmp_path / "a.jpg")


BLACK, WHITE, RED, NAVY, CREAM = (0,) * 3, (255,) * 3, (255, 0, 0), (0, 0, 64), (224, 224, 192)


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp"])
@pytest.mark.parametrize(
    ("palette", "objects"),
    [
        ({0: WHITE, 1: RED}, [1]),
        ({0: BLACK, 1: RED, 4: NAVY, 255: CREAM}, [1, 4]),
        ({0: BLACK, 7: (128,) * 3, 255: CREAM}, [7]),
        ({0: WHITE, 1: BLACK}, [0]),
        ({0: BLACK, 9: (9,) * 3, 255: WHITE}, [255]),
        ({0: RED, 1: BLACK}, [0]),
    ],
    ids=["on white", "voc", "voc car", "grey", "soft grey", "optimised"],
)
def test_palette_masks(tmp_path, suffix, palette, objects):
    indices = np.resize(list(palette), (6, 9)).astype(np.uint8)
    mask = Image.fromarray(indices)
    mask.putpalette([level for index in range(256) for level in palette.get(index, (1, 99, 1))])
    mask.save(tmp_path / f"a.{suffix}")
    for given in (mask, tmp_path / f"a.{suffix}"):
        np.testing.assert_array_equal(read_mask(given), np.isin(indices, objects))


@pytest.mark.parametrize(("clear", "objects"), [(0, [1]), (1, [0]), (255, [1])])
def test_a_transparent_index_is_background_and_void_stays_void(tmp_path, clear, objects):
    indices = np.resize([0, 1, 255], (6, 9)).astype(np.uint8)
    mask = Image.fromarray(indices)
    mask.putpalette([*WHITE, *RED, *CREAM * 254])
    mask.save(tmp_path / "a.png", transparency=clear)
    np.testing.assert_array_equal(read_mask(tmp_path / "a.png"), np.isin(indices, objects))


def test_colour_on_white_without_a_palette_is_ambiguous():
    with pytest.raises(co.InputError, match="either could be the object"):
        read_mask(np.array([[WHITE, RED]], np.uint8))


@pytest.mark.parametrize("depth", ["16-bit", "12 in 16", "float32"])
def test_every_depth_is_shown_alike(depth):
    np.testing.assert_array_equal(to_rgb8(read_pixels(DEPTHS[depth](RGB))), RGB)


@pytest.mark.parametrize("where", ["view", "scene"])
def test_a_hot_pixel_in_a_dim_picture_hides_nothing(scene, where):
    pictures = {"view": np.array(THINGS["stamp"][..., :3]), "scene": scene.image}
    pictures = {name: picture.astype(np.uint16) for name, picture in pictures.items()}
    pictures[where][30, 40] = 65535
    model = co.Model()
    model.add("stamp", pictures["view"])
    stamps = [each for each in scene.instances if each.name == "stamp"]
    assert_finds(model.detect(pictures["scene"]), stamps)
