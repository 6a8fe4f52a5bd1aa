"""The six classifiers: what each reads, how large it is, and which features are monotone."""

import re
from dataclasses import dataclass

#: More of these is never worse. Holding the classifiers to that keeps them sane on unfamiliar
#: pictures. A feature is named without its level ("coarse_") and its half ("best_").
RISING = frozenset(
    {
        *("structure", "fine_structure", "similarity", "correlation", "crosswise"),
        *("shade", "shade_near", "shade_pattern", "hue", "hue_near", "rough_hue", "hue_pattern"),
        *("inner", "inner_near", "outline", "outline_near", "edges_near", "outline_contrast"),
        *("inner_met", "outline_met"),
        *("first", "third", "sixth", "last", "evidence", "crosswise_evidence"),
        *("log_votes", "vote_odds", "in_frame", "colour_ends", "colour_evidence", "information"),
        *("same", "same_in_views", "margin", "precision", "rotation", "whole", "whole_margin"),
        *("of_view", "of_crop", "nearness", "texture_margin"),
        *("verified_odds", "compared_odds", "aligned_odds", "unrivalled"),
        *("uncovered", "isotropy", "resolution", "chances"),
    }
)
#: More of these is never better.
FALLING = frozenset(
    {
        *("colour_leaks", "outline_unseen", "lightness_gap"),
        *("agreeing_excess", "lost_enclosed", "area_enclosed", "bare", "extra"),
    }
)
_QUALIFIERS = re.compile(r"^(coarse_|base_|fine_)?(best_|rest_)?")

#: The first so many columns of a trace say where a hypothesis is. Its features follow.
PLACE_COLUMNS = 11
#: The column of log odds that the core adds to a classifier's. It is an offset, and no feature.
PRIOR = "prior"


@dataclass(frozen=True)
class Stage:
    """One classifier, and its place in the cascade."""

    #: The table of a trace that it reads.
    table: str
    #: It is the mean of so many fits, each of 16 hidden units.
    members: int
    #: It is fitted to every so-manyth scene. Early stages have far more hypotheses in each.
    every: int
    #: It reads only the features before this one.
    until: str | None = None
    #: Whether its output is the score, and does not just rank hypotheses for the next stage.
    final: bool = False
    #: Whether its poses are rough, so that only their boxes are held against the truth.
    tolerant: bool = False


#: In the order of the cascade. Stages that read the same table are fitted in the same turn.
STAGES = {
    "glanced": Stage("matches", members=1, every=10, until="inner"),
    "probed": Stage("matches", members=1, every=10),
    "aligned": Stage("aligned", members=2, every=6),
    "compared": Stage("compared", members=4, every=3),
    "verified": Stage("verified", members=6, every=1, final=True),
    "looked": Stage("looked", members=6, every=1, final=True, tolerant=True),
}


def direction(feature: str) -> int:
    """1 if the log odds may only rise with a feature, -1 if they may only fall, and else 0."""
    names = {feature, _QUALIFIERS.sub("", feature)}
    return bool(names & RISING) - bool(names & FALLING)
