"""From the samples that a file stores to those that a viewer shows: orientation, range, palette."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

#: The number of the orientation tag, in EXIF as in TIFF.
ORIENTATION = 0x0112
#: What each orientation asks for: Pillow's operation, and the same as a swap of the axes followed
#: by a step along the rows and one along the columns. Pillow's is the faster on its own images.
_TURNS: dict[object, tuple[Image.Transpose, bool, int, int]] = {
    2: (Image.Transpose.FLIP_LEFT_RIGHT, False, 1, -1),
    3: (Image.Transpose.ROTATE_180, False, -1, -1),
    4: (Image.Transpose.FLIP_TOP_BOTTOM, False, -1, 1),
    5: (Image.Transpose.TRANSPOSE, True, 1, 1),
    6: (Image.Transpose.ROTATE_270, True, 1, -1),
    7: (Image.Transpose.TRANSVERSE, True, -1, -1),
    8: (Image.Transpose.ROTATE_90, True, -1, 1),
}
_GREY_MODES = frozenset({"1", "L", "LA", "La"})
_DEEP_GREY_MODES = frozenset({"I", "F", "I;16", "I;16L", "I;16B", "I;16N"})
#: Pascal VOC's index for pixels that are neither object nor background.
_VOID = 255
#: Channels this close, in levels of 255, are a grey that compression has tinted.
_GREY_SPREAD = 16


def orientation_of(picture: Image.Image) -> object:
    """The orientation tag. No other is looked at, so no other can spoil the picture."""
    try:
        return picture.getexif().get(ORIENTATION)
    except (SyntaxError, ValueError, struct.error):  # Viewers show such a picture as it is stored.
        return None


def upright(samples: NDArray[Any], orientation: object) -> NDArray[Any]:
    """A view of (H, W, channels) samples, turned as an orientation tag asks."""
    if orientation not in _TURNS:
        return samples
    _, swap, row_step, column_step = _TURNS[orientation]
    return (samples.swapaxes(0, 1) if swap else samples)[::row_step, ::column_step]


def in_range(samples: NDArray[Any]) -> NDArray[Any]:
    """Samples of any type and range as uint8, uint16, or floats from 0 to 1.

    A signed, 32-bit or float file names no black or white. Where its values do not fit, its least
    becomes black and its greatest white.
    """
    if samples.dtype.kind == "u" and samples.itemsize <= 2:
        return samples
    black, white = min(samples.min().item(), 0), samples.max().item()
    if not np.isfinite([black, white]).all():
        return samples  # The caller names this fault.
    if samples.dtype.kind != "f" and white - black <= np.iinfo(np.uint16).max:
        return (samples.astype(np.int32) - black).astype(np.uint16)
    if black == 0 and white <= 1:
        return samples
    return ((samples.astype(np.float64) - black) / max(white - black, 1)).astype(np.float32)


def of_pillow(picture: Image.Image, *, as_mask: bool = False) -> NDArray[Any]:
    """A Pillow image's samples, upright: grey, grey and alpha, RGB or RGBA."""
    picture.load()  # Pillow turns a TIFF as it loads it, and then drops the tag.
    if turn := _TURNS.get(orientation_of(picture)):
        picture = picture.transpose(turn[0])
    if as_mask and picture.mode == "P" and (labelled := _labelled(picture)) is not None:
        return labelled[..., None]
    if picture.mode in _DEEP_GREY_MODES:
        grey, key = np.asarray(picture), picture.info.get("transparency")
        if key is None:
            return in_range(grey)[..., None]
        return np.dstack([in_range(grey), (grey != key) * np.uint16(0xFFFF)])
    mode = "L" if picture.mode in _GREY_MODES else "RGB"
    if picture.has_transparency_data:
        mode += "A"
    return np.atleast_3d(np.asarray(picture if picture.mode == mode else picture.convert(mode)))


def _labelled(picture: Image.Image) -> NDArray[np.bool_] | None:
    """Where a palette mask names a class. None if its indices are not classes, but only shades."""
    indices = np.asarray(picture)
    swatch = picture.resize((256, 1))
    swatch.frombytes(bytes(range(256)))
    palette = np.asarray(swatch.convert("RGBA"))[0]
    colours, opaque = palette[:, :3], palette[:, 3] > 127
    used = np.array(picture.histogram()) > 0
    coloured = np.ptp(colours, axis=1) > _GREY_SPREAD
    # An optimiser orders a palette as it likes, and may put the object's colour before black.
    on_black = coloured[0] and (colours[used].max(axis=1) <= _GREY_SPREAD).any()
    if on_black or not coloured[used].any():
        return None
    classes = np.arange(256) != _VOID
    if opaque[used & classes].all():
        classes[0] = False
    return np.asarray((classes & opaque)[indices])
