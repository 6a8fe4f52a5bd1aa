"""The cues that go by a name. Only a search that asks for one imports them."""

from typing import Any

from coherency_rs.cues.colour_check import ColourChecked
from coherency_rs.cues.cue import Cue
from coherency_rs.cues.histograms import Histograms
from coherency_rs.cues.local_features import LocalFeatures
from coherency_rs.cues.regions import Regions
from coherency_rs.cues.shape_context import ShapeContext

NAMED: dict[str, Cue[Any]] = {
    "regions": Regions(),
    "local-features": LocalFeatures(),
    "colour-contours": ShapeContext(coloured=True),
    "grey-contours": ShapeContext(coloured=False),
    "colour-histogram": Histograms("colour"),
    "receptive-fields": Histograms("receptive-fields"),
}
#: Furesjö's system: each view takes the first of these that suits it.
SUITED: tuple[Cue[Any], ...] = (
    Regions(),
    LocalFeatures(),
    ColourChecked(ShapeContext(coloured=True)),
    ShapeContext(coloured=False),
)
