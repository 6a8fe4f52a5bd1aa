"""Which levels of a picture's pyramid a search needs.

A level is named by its shrink: scene pixels per pixel of the level. Pixel centres map as
``scene = (level + 0.5) * shrink - 0.5``.
"""

import math

import numpy as np
from numpy.typing import NDArray

from coherency_rs.config import Config, ThesisConfig

#: Views are learned at sizes that fill the gap between two levels.
LEVELS_PER_OCTAVE = 3
#: A level narrower than this holds no whole window.
_NARROWEST_SEARCHED = 12
#: The finest level may be this much coarser than the finest template of a view.
_DETAIL_SLACK = 1.2
#: Probes read the level an octave above the window's.
_NARROWEST_BUILT = _NARROWEST_SEARCHED // 2
#: With one learned size, Parks's levels are spaced as if the next were this many pixels larger.
_THESIS_SIZE_STEP = 8
#: An object of known size is still sought over this ratio of sizes.
_MIN_SPAN = 1.6
#: Its edges are aligned where the root of its area is this many pixels. Only the pixels around an
#: instance are read in full.
_ALIGNED_SIDE = 160


def coarsened(
    view_scales: NDArray[np.float64], sides: NDArray[np.float64], searched_side: float
) -> NDArray[np.float64]:
    """The `view_scales` that a known size needs, of views with these roots of their areas.

    With no size to guess, levels on which that root exceeds `searched_side` pixels would only find
    the same instances again.
    """
    searched = np.maximum(searched_side / sides, _MIN_SPAN * view_scales[:, 0])
    needed = np.column_stack([searched, searched, _ALIGNED_SIDE / sides])
    return np.asarray(np.minimum(view_scales, needed))


def plan(
    config: Config,
    shape: tuple[int, int],
    view_scales: NDArray[np.float64],
    scale: tuple[float, float] | None,
) -> list[tuple[float, bool]]:
    """The shrink of each level, finest first, and whether to look for windows on it.

    `shape` is the scene's (height, width), `view_scales` the wanted views' rows of the view
    table's `scales`, and `scale` the range asked for, in scene pixels per view pixel.
    """
    if isinstance(config, ThesisConfig):
        return _thesis_plan(config, shape, view_scales, scale)
    step = 2 ** (1 / LEVELS_PER_OCTAVE)
    finest, first, last = 1, 0.0, math.inf
    if scale is not None and len(view_scales):
        first = scale[0] / view_scales[:, 1].max() / math.sqrt(step)
        last = scale[1] / view_scales[:, 0].min() * math.sqrt(step)
        # The finest level averages whole blocks of pixels, so its shrink is a whole number.
        detail = _DETAIL_SLACK * scale[0] / view_scales[:, 2].max()
        finest = max(1, math.floor(min(detail, first, min(shape))))
    levels: list[tuple[float, bool]] = []
    while min(shape) / (shrink := finest * step ** len(levels)) >= _NARROWEST_BUILT:
        wide_enough = min(shape) / shrink >= _NARROWEST_SEARCHED
        levels.append((shrink, bool(wide_enough and first <= shrink <= max(last, 1.0))))
    return levels


def _thesis_plan(
    config: ThesisConfig,
    shape: tuple[int, int],
    view_scales: NDArray[np.float64],
    scale: tuple[float, float] | None,
) -> list[tuple[float, bool]]:
    """Parks's table 3.2: each level starts at the size where the one before it ends."""
    smallest = config.sizes[0]
    step = max(config.sizes[-1], smallest + _THESIS_SIZE_STEP) / smallest
    shrinks = [1.0]
    while config.pyramid and min(shape) / (shrinks[-1] * step) >= smallest:
        shrinks.append(shrinks[-1] * step)
    if scale is not None and len(view_scales):
        slack = 1 + _THESIS_SIZE_STEP / 2 / smallest
        first = scale[0] / view_scales[:, 1].max() / slack
        last = scale[1] / view_scales[:, 0].min() * slack
        shrinks = [shrink for shrink in shrinks if first <= shrink <= last]
    return [(shrink, True) for shrink in shrinks]
