"""Furesjö's cues: other ways than windows of proposing poses to the model's verification.

model.detect(image, cues=["colour-contours"])
model.detect(image, cues=["windows", LocalFeatures("harris", "jet")])
"""

from typing import TYPE_CHECKING

from coherency_rs._base.lazy import exports

if TYPE_CHECKING:
    from coherency_rs.cues.colour_check import ColourChecked
    from coherency_rs.cues.cue import Cue, Portrait, Proposal, Scene
    from coherency_rs.cues.histograms import Histograms
    from coherency_rs.cues.local_features import LocalFeatures
    from coherency_rs.cues.regions import Regions
    from coherency_rs.cues.shape_context import ShapeContext

__all__ = [
    "ColourChecked",
    "Cue",
    "Histograms",
    "LocalFeatures",
    "Portrait",
    "Proposal",
    "Regions",
    "Scene",
    "ShapeContext",
]

if not TYPE_CHECKING:
    __getattr__, __dir__ = exports(
        __name__,
        {
            "colour_check": "ColourChecked",
            "cue": "Cue Portrait Proposal Scene",
            "histograms": "Histograms",
            "local_features": "LocalFeatures",
            "regions": "Regions",
            "shape_context": "ShapeContext",
        },
    )
