"""The mask of an object shot on a plain background.

The background is a smooth colour surface, fitted to the picture's rim. What differs from it is the
object, except for soft shadows: those are darker without a change of hue, and fade into the
background without an edge. Specks are dropped. An enclosed patch stays a hole only if it
matches the background closely, as a washer's does.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coherency_rs._base.geometry import Floats
from coherency_rs._io.pictures import Mask, Pixels, to_rgb8
from coherency_rs._masks.shapes import mask_box, regions
from coherency_rs.errors import InputError

#: Larger shots are shrunk to this side, which averages their noise and sharpens their edges.
_WORKING_SIDE = 640
#: The rim that is taken for background, as a share of the shorter side.
_RIM = 0.03
#: Differences are in levels of 255. Below this one, compression alone can explain them.
_MIN_DIFFERENCE = 12.0
#: A difference counts at this many times the median one of the rim.
_NOISE_FACTOR = 4.0
#: A rim whose median difference from a smooth surface is greater is not plain.
_ROUGHEST_RIM = 12.0
#: A shadow keeps at least this share of the background's light.
_DARKEST_SHADOW = 0.4
#: Regions under this share of the largest one are specks.
_SPECK = 0.05
#: Enclosed patches under this share of the object are filled, whatever their colour.
_PINHOLE = 0.005
#: So are those with this share of pixels unlike the background: they are print, not holes.
_MARKED_SHARE = 0.25
#: An enclosed shadow lies in a hole if it fades to plain background over this share of the hole.
#: A highlight on grey metal passes through the background's colour too, but in a thin band.
_LIT_SHARE = 0.25


def cut_out(pixels: Pixels, within: Mask | None, label: str) -> Mask:
    """The object's mask. With `within`, only the box around that is looked at."""
    if within is None:
        within = np.ones(pixels.shape[:2], np.bool_)
    left, top, right, bottom = mask_box(within)
    box = np.s_[top:bottom, left:right]
    shot = Image.fromarray(to_rgb8(pixels[box]))
    shrink = math.ceil(max(shot.size) / _WORKING_SIDE)
    found = _object(np.asarray(shot.reduce(shrink), np.float64), label)
    enlarged = Image.fromarray(found * np.uint8(255)).resize(
        shot.size, Image.Resampling.BILINEAR, (0, 0, shot.width / shrink, shot.height / shrink)
    )
    mask = np.zeros_like(within)
    mask[box] = within[box] & (np.asarray(enlarged) >= 128)
    if not mask.any():
        raise InputError(f"{label}: cannot cut out: nothing stands out from the background")
    return mask


def _object(colours: Floats, label: str) -> Mask:
    rim = np.ones(colours.shape[:2], np.bool_)
    depth = math.ceil(_RIM * min(rim.shape))
    rim[depth:-depth, depth:-depth] = False
    background = _smooth_surface(colours, rim)
    difference = _length(colours - background)
    noise = float(np.median(difference[rim]))
    if noise > _ROUGHEST_RIM:
        raise InputError(
            f"{label}: cannot cut out: the background is not plain all around the object; "
            "give a mask or a polygon instead"
        )
    least = max(_MIN_DIFFERENCE, _NOISE_FACTOR * noise)
    ground = _ground(colours, background, rim, difference <= 2 * noise + 1, least)
    found = _fill_holes((difference > least) & ~ground, (difference > least / 2) & ~ground)
    # A pixel on the outline is the object's if the object covers half of it.
    outline = found & _around(np.maximum, ~found)
    found &= ~outline | (difference >= _around(np.maximum, difference) / 2)
    return _without_specks(found)


def _smooth_surface(colours: Floats, rim: Mask) -> Floats:
    """A tilted bowl per channel, which follows uneven light and vignetting, fitted to the rim."""
    y, x = (np.indices(rim.shape) + 0.5) / np.reshape(rim.shape, (2, 1, 1)) * 2 - 1
    terms = np.stack([np.ones_like(x), x, y, x * x + y * y], axis=2)
    known, seen = terms[rim], colours[rim]
    misfit = _length(seen - np.median(seen, axis=0))
    for _ in range(3):  # The object may reach into the rim: fit again without the worst part.
        kept = misfit <= 3 * np.median(misfit) + 1
        weights = np.linalg.lstsq(known[kept], seen[kept], rcond=None)[0]
        misfit = _length(seen - known @ weights)
    return np.asarray(terms @ weights)


def _ground(colours: Floats, background: Floats, rim: Mask, lit: Mask, least: float) -> Mask:
    """Smooth stretches of background, lit or in shadow."""
    gain = _dot(colours, background) / (_dot(background, background) + 1e-9)
    same_hue = _length(colours - np.minimum(gain, 1)[..., None] * background) <= least
    brightness = colours.mean(axis=2)
    smooth = _around(np.maximum, brightness) - _around(np.minimum, brightness) <= least
    shaded = same_hue & (gain >= _DARKEST_SHADOW)
    stretches = regions(shaded & smooth)
    outside = np.unique(stretches[rim & (stretches > 0)])
    shadow_areas = np.bincount(stretches.ravel(), (_length(colours - background) > least).ravel())
    # A light that casts no shadow around the object casts none in its holes.
    is_ground = (_shares(stretches, lit) > _LIT_SHARE) & (
        shadow_areas < shadow_areas[outside].sum()
    )
    is_ground[outside] = True
    is_ground[0] = False
    return np.asarray(_around(np.maximum, is_ground[stretches]) & shaded)


def _fill_holes(found: Mask, unlike_background: Mask) -> Mask:
    gaps = regions(~found)
    filled = np.bincount(gaps.ravel()) < _PINHOLE * found.sum()
    filled |= _shares(gaps, unlike_background) > _MARKED_SHARE
    filled[gaps[[0, -1]]] = filled[gaps[:, [0, -1]]] = False
    return np.asarray(found | filled[gaps])


def _without_specks(found: Mask) -> Mask:
    numbers = regions(found)
    areas = np.bincount(numbers.ravel(), found.ravel())
    return np.asarray(found & (areas >= _SPECK * areas.max())[numbers])


def _shares(numbers: NDArray[np.intp], mask: Mask) -> Floats:
    """How much of each numbered region is in the mask."""
    areas = np.bincount(numbers.ravel()).clip(1)
    return np.asarray(np.bincount(numbers.ravel(), mask.ravel()) / areas)


def _around(pick: Callable[[Any, Any], Any], values: NDArray[Any]) -> NDArray[Any]:
    """The least or greatest of each 3 x 3 neighbourhood."""
    padded = np.pad(values, 1, mode="edge")
    rows = pick(pick(padded[:-2], padded[1:-1]), padded[2:])
    return np.asarray(pick(pick(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:]))


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("...c,...c->...", first, second))


def _length(colours: Floats) -> Floats:
    """The root mean square over channels."""
    return np.sqrt(_dot(colours, colours) / 3)
