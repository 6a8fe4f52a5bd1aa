"""Checks of the numbers that users pass. Each returns the value in its plain form."""

import math
from typing import Any

import numpy as np

from coherency_rs._base.geometry import Box, Floats
from coherency_rs.errors import InputError

#: A rotation that was written down with three decimals is this near to a true one.
_ORTHONORMAL = 3e-3


def number(value: Any, name: str, least: float = -math.inf, greatest: float = math.inf) -> float:
    """A finite number from `least` to `greatest`."""
    try:
        plain = math.nan if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError, OverflowError):
        plain = math.nan
    if not math.isfinite(plain):
        raise InputError(f"{name} must be a finite number, not {value!r}")
    if not least <= plain <= greatest:
        span = f"from {least:g} to {greatest:g}" if greatest < math.inf else f"{least:g} or more"
        raise InputError(f"{name} must be {span}, not {plain:g}")
    return plain


def pair(
    value: Any, name: str, least: float = -math.inf, greatest: float = math.inf
) -> tuple[float, float]:
    """Two numbers, each from `least` to `greatest`."""
    try:
        first, second = value
    except (TypeError, ValueError):
        raise InputError(f"{name} must be two numbers, (from, to), not {value!r}") from None
    return number(first, name, least, greatest), number(second, name, least, greatest)


def span(value: Any, name: str, least: float, greatest: float) -> tuple[float, float]:
    """A `pair`, or one number that stands for both."""
    is_several = np.iterable(value) and not isinstance(value, str | bytes)
    return pair(value if is_several else (value, value), name, least, greatest)


def box(value: Any, name: str) -> Box:
    """Left, top, right and bottom, in that order."""
    try:
        x0, y0, x1, y1 = value
    except (TypeError, ValueError):
        raise InputError(f"{name} must be four numbers, (x0, y0, x1, y1), not {value!r}") from None
    x0, y0, x1, y1 = (number(edge, name) for edge in (x0, y0, x1, y1))
    if x1 <= x0 or y1 <= y0:
        raise InputError(
            f"{name} ({x0:g}, {y0:g}, {x1:g}, {y1:g}) is empty: "
            "it takes two corners (x0, y0, x1, y1), not a width and height"
        )
    return x0, y0, x1, y1


def polygon(value: Any, name: str) -> Floats:
    """(n, 2) corners, three or more."""
    try:
        corners = np.array(value, np.float64)
    except (TypeError, ValueError, OverflowError):
        corners = np.empty(0)
    if corners.shape[1:] != (2,) or len(corners) < 3 or not np.isfinite(corners).all():
        raise InputError(f"{name} must be three or more corners, each a finite (x, y)")
    return corners


def array(value: Any, name: str, shape: tuple[int, ...] | None = None) -> Floats:
    """Finite numbers, as a copy that cannot be changed."""
    plain = _floats(value)
    if plain is None or not np.isfinite(plain).all() or shape not in (None, plain.shape):
        count = " x ".join(map(str, shape)) + " " if shape else ""
        raise InputError(f"{name} must be {count}finite numbers")
    plain.flags.writeable = False
    return plain


def points(value: Any, name: str, axes: int) -> Floats:
    """One point or any array of them, with so many coordinates each."""
    plain = _floats(value)
    if plain is not None and plain.shape == (0,):
        return np.empty((0, axes))
    if plain is None or plain.shape[-1:] != (axes,):
        raise InputError(f"{name} must be numbers in the shape (n, {axes})")
    return plain


def pose(value: Any, name: str) -> Floats:
    """A 4 x 4 rigid pose. One that rounding has bent is made true."""
    given = array(value, name, (4, 4))
    left, stretches, right = np.linalg.svd(given[:3, :3])
    error = np.abs(stretches - 1).max()
    if error > _ORTHONORMAL or np.linalg.det(left @ right) < 0 or (given[3] != (0, 0, 0, 1)).any():
        raise InputError(
            f"{name} must be a rigid pose: a rotation that neither scales nor mirrors, a "
            "translation in the last column, and the last row (0, 0, 0, 1)"
        )
    if error < 1e-12:
        return given
    return array(np.block([[left @ right, given[:3, 3:]], [given[3]]]), name)


def _floats(value: Any) -> Floats | None:
    try:
        return np.array(value, np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        return None
