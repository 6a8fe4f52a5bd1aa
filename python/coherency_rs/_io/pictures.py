"""Any picture or mask that a user has, in the one form that the core reads.

That form is a C-contiguous (H, W, 1|3|4) array in RGB order, of uint8, uint16 or float32. An array
that already has it is not copied.
"""

import os
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coherency_rs._io.decoding import decode
from coherency_rs._io.limits import check_size
from coherency_rs.errors import InputError, memory_errors


class _HasArray(Protocol):
    def __array__(self) -> NDArray[Any]: ...


StrPath: TypeAlias = str | os.PathLike[str]
Picture: TypeAlias = StrPath | Image.Image | NDArray[Any] | _HasArray
Pixels: TypeAlias = NDArray[np.uint8] | NDArray[np.uint16] | NDArray[np.float32]
Mask: TypeAlias = NDArray[np.bool_]

#: Floats this far outside 0 to 1 are rounding errors: under half a step of 8 bits.
_FLOAT_SLACK = 1e-3


def is_picture(thing: object) -> bool:
    """Whether `thing` is one picture, rather than a collection of them."""
    return isinstance(thing, str | os.PathLike | Image.Image) or _is_array(thing)


def path_of(picture: object) -> str | None:
    """The picture's path, if it is given as one."""
    return os.fspath(picture) if isinstance(picture, str | os.PathLike) else None


def read_pixels(picture: Picture, label: str = "image") -> Pixels:
    """The picture's pixels. Errors name its path, or else `label`."""
    return read_with_alpha(picture, label)[0]


@memory_errors()
def read_with_alpha(picture: Picture, label: str = "image") -> tuple[Pixels, NDArray[Any] | None]:
    """The picture's pixels, and its (H, W) alpha channel if it has one."""
    label = path_of(picture) or label
    return split_alpha(_samples(picture, label), label)


def split_alpha(samples: NDArray[Any], label: str) -> tuple[Pixels, NDArray[Any] | None]:
    """Decoded (H, W, channels) samples as pixels and alpha."""
    alpha = _alpha(samples)
    if samples.shape[2] == 2:
        samples = samples[..., :1]
    return _core_form(samples, label), alpha


def read_mask(mask: Picture, label: str = "mask") -> Mask:
    """Where a mask is light, or opaque if it has transparent parts, or names a palette's class."""
    label = path_of(mask) or label
    samples = _samples(mask, label, as_mask=True)
    if samples.dtype.kind not in "biuf":
        raise InputError(f"{label}: a mask holds booleans or numbers, not {samples.dtype}")
    if samples.dtype.kind == "f" and not np.isfinite(samples).all():
        raise InputError(f"{label}: the mask holds NaN or infinity")
    alpha = _alpha(samples)
    if alpha is not None and alpha.min() != alpha.max():
        return threshold(alpha)
    if samples.shape[2] < 3:
        return threshold(samples[..., 0])
    light = threshold(samples[..., :3].max(axis=2))
    if light.all() and 0 < threshold(samples[..., :3].min(axis=2)).sum() < light.size:
        raise InputError(
            f"{label}: the mask is white and coloured, and either could be the object; "
            "make its background black"
        )
    return light


def threshold(levels: NDArray[Any]) -> Mask:
    """Where `levels` pass half of their greatest, so that 0/1, 0/255 and soft edges all agree."""
    if levels.dtype == np.bool_:
        return np.ascontiguousarray(levels)
    return np.ascontiguousarray(levels > max(levels.max().item() / 2, 0))


def to_rgb8(pixels: Pixels) -> NDArray[np.uint8]:
    """(H, W, 3) bytes to show. 16-bit pictures are scaled by the bits that they use."""
    colours: NDArray[Any] = pixels[..., :3]
    if colours.dtype != np.uint8:
        white = 1 if colours.dtype.kind == "f" else 2 ** max(int(colours.max()).bit_length(), 8) - 1
        colours = (colours * np.float32(255 / white) + np.float32(0.5)).astype(np.uint8)
    return colours.repeat(3, axis=2) if colours.shape[2] == 1 else np.ascontiguousarray(colours)


def _is_array(thing: object) -> bool:
    return hasattr(thing, "__array__") or hasattr(thing, "__array_interface__")


def _alpha(samples: NDArray[Any]) -> NDArray[Any] | None:
    return samples[..., -1] if samples.shape[2] in (2, 4) else None


def _samples(picture: Picture, label: str, *, as_mask: bool = False) -> NDArray[Any]:
    """(H, W, channels), of any type and layout."""
    if isinstance(picture, str | os.PathLike):
        return decode(Path(picture), label, as_mask=as_mask)
    if isinstance(picture, Image.Image):
        return decode(picture, label, as_mask=as_mask)
    if not _is_array(picture):
        hint = " (cv2.imread gives None for a file that it cannot read)" if picture is None else ""
        raise InputError(
            f"{label}: expected a path, a Pillow image or an array, "
            f"not {type(picture).__name__}{hint}"
        )
    try:
        samples = np.asarray(picture)
    except (TypeError, ValueError, RuntimeError) as error:  # A tensor on a GPU, for one.
        raise InputError(f"{label}: cannot be made a NumPy array: {error}") from error
    if samples.ndim == 2:
        samples = samples[..., None]
    if samples.ndim != 3 or samples.shape[2] not in (1, 3, 4):
        raise InputError(f"{label}: {_shape_fault(samples.shape)}")
    check_size(samples.shape[1], samples.shape[0], label)
    return samples


def _shape_fault(shape: tuple[int, ...]) -> str:
    if len(shape) == 3 and shape[0] in (1, 3, 4):
        return f"shape {shape} has its channels first; pass np.moveaxis(image, 0, -1)"
    fault = f"shape {shape} is not (H, W) or (H, W, 1|3|4)"
    return f"{fault}; pass the pictures of a batch one by one" if len(shape) == 4 else fault


def _core_form(samples: NDArray[Any], label: str) -> Pixels:
    kind, size = samples.dtype.kind, samples.dtype.itemsize
    if kind == "f":
        samples, dtype = _unit_floats(samples, label), np.dtype("f4")
    elif kind == "u" and size <= 2:
        dtype = np.dtype(f"u{size}")
    else:
        raise InputError(
            f"{label}: dtype {samples.dtype} is not uint8, uint16 or float; "
            "convert it, for example with image.astype(np.uint8)"
        )
    return np.require(samples, dtype, ["C_CONTIGUOUS", "ALIGNED"])


def _unit_floats(samples: NDArray[Any], label: str) -> NDArray[Any]:
    least, greatest = float(samples.min()), float(samples.max())
    if not np.isfinite([least, greatest]).all():
        raise InputError(f"{label}: holds NaN or infinity; replace them, as np.nan_to_num does")
    if least < -_FLOAT_SLACK or greatest > 1 + _FLOAT_SLACK:
        raise InputError(
            f"{label}: floats must run from 0 to 1, but these run from {least:g} to {greatest:g}; "
            "divide by the value of white (such as 255), or clip them"
        )
    return samples.clip(0, 1) if least < 0 or greatest > 1 else samples
