"""Learn an object from a few pictures, and find every instance of it, with its pose.

model = coherency_rs.Model()
model.add("mug", "mug.png")
for found in model.detect("shelf.jpg"):
    print(found.name, found.score, found.x, found.y, found.angle, found.scale)
"""

from typing import TYPE_CHECKING

from coherency_rs import _core as _core  # At once, so that a broken installation fails here.
from coherency_rs._base.lazy import exports

if TYPE_CHECKING:
    from coherency_rs._base.threads import set_threads
    from coherency_rs._coco.reading import read_coco
    from coherency_rs._io.video import Frame, read_video
    from coherency_rs._search.explain import Explanation
    from coherency_rs._search.finding import Answer
    from coherency_rs._search.reasons import Reason
    from coherency_rs.calibration import Calibration, calibrate
    from coherency_rs.camera import Camera
    from coherency_rs.config import Config
    from coherency_rs.detections import Detection, Detections
    from coherency_rs.errors import (
        CoherencyError,
        FileError,
        InputError,
        InternalError,
        MissingExtraError,
        ModelFileError,
        OutOfMemoryError,
    )
    from coherency_rs.inspection import Defect, Part, Parts
    from coherency_rs.meshes import Mesh
    from coherency_rs.model import Model
    from coherency_rs.tracking import Tracker
    from coherency_rs.views import View, read_folder
    from coherency_rs.walk_round import read_walk_round

__all__ = [
    "Answer",
    "Calibration",
    "Camera",
    "CoherencyError",
    "Config",
    "Defect",
    "Detection",
    "Detections",
    "Explanation",
    "FileError",
    "Frame",
    "InputError",
    "InternalError",
    "Mesh",
    "MissingExtraError",
    "Model",
    "ModelFileError",
    "OutOfMemoryError",
    "Part",
    "Parts",
    "Reason",
    "Tracker",
    "View",
    "calibrate",
    "read_coco",
    "read_folder",
    "read_video",
    "read_walk_round",
    "set_threads",
]

#: The names of each module, which is imported when one of them is first used.
_MODULES = {
    "_base.threads": "set_threads",
    "_coco.reading": "read_coco",
    "_io.video": "Frame read_video",
    "_search.explain": "Explanation",
    "_search.finding": "Answer",
    "_search.reasons": "Reason",
    "calibration": "Calibration calibrate",
    "camera": "Camera",
    "config": "Config",
    "detections": "Detection Detections",
    "errors": "CoherencyError FileError InputError InternalError MissingExtraError "
    "ModelFileError OutOfMemoryError",
    "inspection": "Defect Part Parts",
    "meshes": "Mesh",
    "model": "Model",
    "tracking": "Tracker",
    "views": "View read_folder",
    "walk_round": "read_walk_round",
}

if not TYPE_CHECKING:  # A type checker would take any misspelled name for one of these.
    __getattr__, __dir__ = exports(__name__, _MODULES)
