"""Scenes whose contents are known."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from coherency_rs._base.geometry import Box, Floats


@dataclass(frozen=True, eq=False)
class Instance:
    """One object in a scene. A labelled photograph may know only its name and box."""

    name: str
    #: Around the whole object, hidden parts too. The first pixel spans -0.5 to 0.5.
    bbox: Box
    #: A region that is neither asked for nor held against the detector (COCO's `iscrowd`).
    crowd: bool = False
    #: 3 x 3, from pixels of the view to pixels of the scene.
    transform: Floats | None = None
    #: Width and height of the picture that `transform` starts from.
    view_size: tuple[int, int] | None = None
    azimuth: float | None = None
    elevation: float | None = None
    #: The share of the object that lies in the picture with nothing in front of it.
    visible: float | None = None
    #: In a video, the same for one object in every frame.
    track_id: int | None = None


@dataclass(frozen=True, eq=False)
class Scene:
    """A picture, as RGB or grey bytes or as a file, and what is in it."""

    name: str
    image: NDArray[np.uint8] | Path
    instances: tuple[Instance, ...]
    #: The width and height that the labels were made for, where a file states them.
    size: tuple[int, int] | None = None
