"""Receiver operating characteristics."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from coherency_rs._base.geometry import Floats

#: The thesis reads its curves at one false positive in a hundred.
FALSE_RATE = 0.01


@dataclass(frozen=True, eq=False)
class Roc:
    """Scores of cases with the object and without it. A higher score says that it is there."""

    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, positives: ArrayLike, negatives: ArrayLike) -> "Roc":
        return cls(np.sort(np.ravel(positives)), np.sort(np.ravel(negatives)))

    def curve(self) -> tuple[Floats, Floats]:
        """The false rate and the hit rate at each threshold, from (0, 0) to (1, 1)."""
        scores = np.concatenate([self.positives, self.negatives, [np.inf]])
        thresholds = np.unique(scores)[::-1]
        false, hits = (
            1 - np.searchsorted(cases, thresholds) / max(len(cases), 1)
            for cases in (self.negatives, self.positives)
        )
        return false, hits

    @property
    def area(self) -> float:
        """The chance that a positive outscores a negative, a tie counting half."""
        false, hits = self.curve()
        return float(np.diff(false) @ (hits[1:] + hits[:-1]) / 2)

    @property
    def threshold(self) -> float:
        """The score that no more than `FALSE_RATE` of the negatives exceed."""
        return float(self.negatives[-1 - int(FALSE_RATE * len(self.negatives))])

    @property
    def hit_rate(self) -> float:
        """The share of the positives that exceed `threshold`."""
        return float(np.mean(self.positives > self.threshold))
