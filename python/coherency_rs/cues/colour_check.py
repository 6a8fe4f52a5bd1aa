"""Colour as a check on another cue's hypothesis (Furesjö, section 5.1).

The pixels that a pose covers vote for their focal colours, and the result must resemble the view's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coherency_rs.cues.cue import Cue, Floats, Points, Portrait, Proposal, Scene, as_points
from coherency_rs.cues.focal_colours import colour_votes
from coherency_rs.cues.sampling import read_at, spread

#: Enough voters to estimate a share to within about 5%.
_VOTERS = 128


@dataclass(frozen=True)
class _Coloured:
    inner: Any  # what the checked cue learned
    voters: Points
    votes: Floats


@dataclass(frozen=True)
class ColourChecked:
    """`cue`, less its proposals that lie on the wrong colours."""

    cue: Cue[Any]
    #: The intersection of the two votes. Half lets a half-hidden object through.
    least_agreement: float = 0.5

    def suits(self, portrait: Portrait) -> bool:
        return self.cue.suits(portrait)

    def learn(self, portrait: Portrait) -> _Coloured | None:
        inner = self.cue.learn(portrait)
        if inner is None:
            return None
        voters = spread(as_points(*np.nonzero(portrait.mask)), _VOTERS)
        colours = read_at(portrait.rgba, voters)[:, :3] / np.float32(255)
        return _Coloured(inner, voters, colour_votes(colours))

    def propose(self, features: Sequence[_Coloured], scene: Scene) -> Iterator[Proposal]:
        for proposal in self.cue.propose([feature.inner for feature in features], scene):
            feature = features[proposal.feature]
            covered = read_at(scene.level().rgb, proposal.turn * feature.voters + proposal.shift)
            if np.minimum(colour_votes(covered), feature.votes).sum() >= self.least_agreement:
                yield proposal
