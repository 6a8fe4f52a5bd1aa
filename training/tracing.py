"""Run the core with other weights than its own, and read its traces."""

from typing import Any

import coherency_rs as co
import numpy as np
from coherency_rs import _core
from coherency_rs._search.snapshot import Snapshot
from numpy.typing import NDArray


def with_parameters(model: co.Model, parameters: _core.Parameters) -> co.Model:
    """The same objects, searched with other numbers than those that are built in."""
    return co.Model._of(Snapshot(model.snapshot.engine, parameters))


def split_columns(rows: NDArray[Any]) -> tuple[list[str], NDArray[np.float32]]:
    """The names and the plain matrix of one table of `Model.explain`."""
    names = list(rows.dtype.names or ())
    return names, np.ascontiguousarray(rows).view(np.float32).reshape(len(rows), len(names))
