"""Warning of a view that is too weak to be found.

A view with no outline is found by its inner edges alone. They fix its place along a direction d in
proportion to sqrt(sum((g . d)^2)) over its gradients g. The weakest direction gives the root of the
structure tensor's smaller eigenvalue (Shi and Tomasi, 1994), here called the view's strength.
"""

import json
import math
import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from coherency_rs._search.snapshot import Snapshot

#: In levels of a view whose brightest is 255. Crops of photographs that are weaker than this are
#: mostly missed in their own photograph, and stronger ones hardly ever.
_MIN_STRENGTH = 30.0
#: A view that is this many times stronger across its edges than along them has only one direction.
_ONE_WAY = 4.0
#: A large view that a sample of about this many pixels shows to be strong is not read whole.
_SAMPLED = 600
#: No more views are warned of one by one.
_MAX_WARNINGS = 5


def warn_of_weak_views(snapshot: Snapshot, labels: Sequence[str]) -> None:
    """`labels` name the model's last views, which are checked."""
    masked = snapshot.views["masked"]
    faults = [
        f"{label}: this view is probably too weak to be found: {fault}"
        for row, label in enumerate(labels, len(masked) - len(labels))
        if not masked[row] and (fault := _fault(snapshot.engine.portrait(row)[0]))
    ]
    if (more := len(faults) - _MAX_WARNINGS) > 1:
        faults[_MAX_WARNINGS:] = [f"{more:,} more views are probably too weak to be found"]
    first = len(masked) - len(labels)
    flat = (row for row in range(first, len(masked)) if not snapshot.views["solid"][row])
    faults += [
        f"{name!r}: its posed views all look the same way, so it is found with no pose; add views "
        "from other sides, and see that each pose is camera_from_object"
        for name in dict.fromkeys(snapshot.name_of(row) for row in flat if _is_posed(snapshot, row))
    ]
    for fault in faults:
        warnings.warn(fault, stacklevel=1)


def _is_posed(snapshot: Snapshot, row: int) -> bool:
    return bool(json.loads(snapshot.engine.placement(row) or "{}").get("posed"))


def _fault(portrait: NDArray[np.uint8]) -> str | None:
    """What the view lacks, and what would help."""
    step = max(1, math.isqrt(portrait[..., 0].size // _SAMPLED))
    # A sample's sum is a part of the whole, so it can only understate the strength.
    if _strengths(portrait, step)[0] >= _MIN_STRENGTH:
        return None
    weakest, strongest = _strengths(portrait, 1)
    if weakest >= _MIN_STRENGTH:
        return None
    if strongest > max(_MIN_STRENGTH, _ONE_WAY * weakest):
        return "its edges all run one way; take in a corner or an end of the object, or give a mask"
    return (
        "it has too few clear edges; give a mask, widen the crop to take in the object's outline, "
        "or take a closer and sharper picture"
    )


def _strengths(portrait: NDArray[np.uint8], step: int) -> tuple[float, float]:
    """In the weakest and in the strongest direction, from every `step`th row and column."""
    rgb, inner = portrait[1:-1, 1:-1, :3], slice(1, -1, step)
    across = np.subtract(rgb[inner, 2::step], rgb[inner, :-2:step], dtype=np.float64)
    down = np.subtract(rgb[2::step, inner], rgb[:-2:step, inner], dtype=np.float64)
    gradients = np.stack([across.ravel(), down.ravel()]) / 2
    least, most = np.linalg.eigvalsh(gradients @ gradients.T / 3).clip(0).tolist()
    return math.sqrt(least), math.sqrt(most)
