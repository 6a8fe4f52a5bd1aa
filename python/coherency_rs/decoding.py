"""Picture files and Pillow images as arrays: upright, and at their full depth."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from coherency_rs.errors import CoherencyError, FileError, InputError, reason
from coherency_rs.threads import ProcessLock

#: Above the largest single camera sensors, and small enough to search on a workstation.
MAX_PIXELS = 250_000_000

_LITTLE_ENDIAN = sys.byteorder == "little"
_GREY_MODES = frozenset({"1", "L", "LA", "La"})
_DEEP_GREY_MODES = frozenset({"I", "F", "I;16", "I;16L", "I;16B", "I;16N"})
#: Pillow keeps the high byte of 16-bit colour. Told the other byte order, it keeps the low one.
_OTHER_BYTE_ORDER = {"16B": "16L", "16L": "16B", "16N": "16B" if _LITTLE_ENDIAN else "16L"}
_pillow_limit_lock = ProcessLock()


def check_size(width: int, height: int, label: str) -> None:
    """Refuse a picture with no pixels or too many, before memory is spent on it."""
    if width * height == 0:
        raise InputError(f"{label}: the picture is empty ({width} x {height} pixels)")
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{label}: {width} x {height} pixels is past the limit of "
            f"{MAX_PIXELS // 10**6} megapixels; shrink the picture or cut it into tiles"
        )


def decode(source: Path | Image.Image, label: str) -> NDArray[Any]:
    """(H, W, channels): grey, grey and alpha, RGB or RGBA."""
    try:
        if isinstance(source, Image.Image):
            check_size(*source.size, label)
            return _array(ImageOps.exif_transpose(source) or source)
        try:
            return _decode_file(source, label)
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            with _pillow_limit_lifted():
                return _decode_file(source, label)
    except (CoherencyError, MemoryError):
        raise
    except UnidentifiedImageError as error:
        raise FileError(f"{label}: not a picture in a format that Pillow reads") from error
    except Exception as error:  # On damaged files, Pillow's plugins raise nearly anything.
        raise FileError(f"{label}: cannot read the picture: {reason(error)}") from error


@contextmanager
def _pillow_limit_lifted() -> Iterator[None]:
    """Pillow's limit is lower than ours and global, so it is lifted for no longer than needed."""
    with _pillow_limit_lock:
        theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = theirs


def _decode_file(path: Path, label: str) -> NDArray[Any]:
    with Image.open(path) as picture:
        check_size(*picture.size, label)
        layout = _raw_layout(picture)
        ImageOps.exif_transpose(picture, in_place=True)
        bands, _, depth = layout.partition(";")
        if bands == "L" and depth in ("2", "4") and "transparency" in picture.info:
            # Pillow stretches such levels to 8 bits, but not the one that is transparent.
            white, key = 2 ** int(depth) - 1, picture.info["transparency"]
            picture.info["transparency"] = key * 255 // white if key <= white else key
        if bands not in ("RGB", "RGBA", "RGBX", "LA") or depth not in _OTHER_BYTE_ORDER:
            return _array(picture)
        if bands == "LA":
            return _decode_as(path, "RGBA").view(">u2")
        low = _decode_as(path, f"{bands};{_OTHER_BYTE_ORDER[depth]}")
        samples = np.asarray(picture).astype(np.uint16) << 8 | low
        return _with_colour_key(samples, picture.info.get("transparency"))


def _raw_layout(picture: Any) -> str:
    """Pillow's name for how a PNG or TIFF file stores a pixel, such as `RGB;16B`."""
    if picture.format not in ("PNG", "TIFF") or not picture.tile:
        return ""
    arguments = picture.tile[0].args
    return arguments if isinstance(arguments, str) else str(arguments[0])


def _decode_as(path: Path, layout: str) -> NDArray[np.uint8]:
    with Image.open(path) as picture:
        picture.tile = [
            tile._replace(args=(layout, *tile.args[1:]) if isinstance(tile.args, tuple) else layout)
            for tile in picture.tile
        ]
        ImageOps.exif_transpose(picture, in_place=True)
        return np.asarray(picture)


def _array(picture: Image.Image) -> NDArray[Any]:
    if picture.mode in _DEEP_GREY_MODES:
        samples = np.asarray(picture)[..., None]
        if picture.mode == "I":  # Signed 32 bits: how Pillow holds 16-bit PGM, among others.
            fits = samples.min() >= 0 and samples.max() <= np.iinfo(np.uint16).max
            samples = samples.astype(np.uint16) if fits else samples / np.abs(samples).max()
        return _with_colour_key(samples, picture.info.get("transparency"))
    mode = "L" if picture.mode in _GREY_MODES else "RGB"
    if picture.has_transparency_data:
        mode += "A"
    return np.atleast_3d(np.asarray(picture if picture.mode == mode else picture.convert(mode)))


def _with_colour_key(samples: NDArray[Any], key: Any) -> NDArray[Any]:
    """Turn a PNG's one transparent colour into an alpha channel."""
    if key is None:
        return samples
    opaque = (samples != key).any(axis=2)
    return np.dstack([samples, opaque * np.uint16(0xFFFF)])
