"""Which data the weights are fitted to, and which data is kept for scoring.

The split is by object, by photograph or by whole set, and never by scene. Validation data lies on
the fitting side: it guides choices, so no published figure uses it either.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Part:
    """One side of the split."""

    #: Numbers of COIL-100 objects.
    coil: range
    #: Places among the 200 photographs, in order of file name.
    photos: range


FITTING = Part(coil=range(1, 35), photos=range(90))
VALIDATION = Part(coil=range(35, 41), photos=range(90, 100))
#: Scored scenes show only these objects and photographs. A model may still learn all 100 objects.
SCORING = Part(coil=range(41, 101), photos=range(100, 200))

#: Sets of real photographs that the weights are fitted to. A figure on one of them is held out
#: only if it comes from a fit that left that set out.
FITTED_SETS = ("chess-pieces", "playing-cards", "microcontrollers", "linemod-occluded")
#: Sets of real photographs that no weight is fitted to, not even as backgrounds.
SCORED_SETS = (
    "shelves",
    "industrial-parts",
    "ycb-padova",
    "oxford-affine",
    "figurines",
    "snack-shelves",
)
#: Scanned YCB objects that the weights are fitted to. The other three are the objects of
#: `ycb-padova`.
FITTED_SCANS = (
    "002_master_chef_can",
    "003_cracker_box",
    "005_tomato_soup_can",
    "007_tuna_fish_can",
    "008_pudding_box",
    "009_gelatin_box",
    "010_potted_meat_can",
)
