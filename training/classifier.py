"""A fitted classifier, and the labelled features that it is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from coherency_rs._base.geometry import Floats
from numpy.typing import NDArray

#: The core evaluates hidden units in groups of so many.
UNITS = 16
#: The decimals of a stored weight.
_DECIMALS = 4


@dataclass(frozen=True)
class Table:
    """The hypotheses of one stage, in so many scenes."""

    names: list[str]
    scenes: int
    features: NDArray[np.float32]
    right: NDArray[np.bool_]
    weight: Floats
    prior: Floats

    @classmethod
    def joined(cls, tables: Sequence["Table"]) -> "Table":
        fields = "features", "right", "weight", "prior"
        columns = (np.concatenate([getattr(table, name) for table in tables]) for name in fields)
        return cls(tables[0].names, sum(table.scenes for table in tables), *columns)


@dataclass(frozen=True)
class Classifier:
    """log odds = outputs . max(0, features @ weights + shifts) + bias."""

    inputs: list[str]
    weights: Floats
    shifts: Floats
    outputs: Floats
    bias: float

    def log_odds(self, table: Table) -> Floats:
        hidden = np.maximum(table.features @ self.weights + self.shifts, 0)
        return np.asarray(hidden @ self.outputs + self.bias + table.prior)

    def stored(self) -> dict[str, object]:
        """As the core reads it."""
        parts = {"weights": self.weights, "bias": self.shifts, "output": self.outputs}
        layers = [
            {key: part[..., units].round(_DECIMALS).tolist() for key, part in parts.items()}
            for units in np.arange(len(self.outputs)).reshape(-1, UNITS)
        ]
        return {"inputs": self.inputs, "layers": layers, "bias": round(self.bias, _DECIMALS)}
