"""Fit the classifiers of the search for solids: `python -m training.solids`.

It searches the scenes with the classifiers that are compiled in, and fits new ones to the guesses
that those make. The shipped ones see generated scenes and LINEMOD. For the benchmark, each of
LINEMOD's objects also gets classifiers that have seen no guess at that object.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from training import data
from training.classifier import Table
from training.fit import fit
from training.solids import gather

SHIPPED = data.ROOT / "rust" / "data" / "solids.json"
#: Each stage's classifier is the mean of so many fits.
MEMBERS = {"glimpse": 1, "glance": 1, "align": 2, "verify": 4}
GROUPS, SCENES, STEPS = 10, 10, 700
#: There are few objects, so much noise is needed to keep a fit from telling which it sees.
NOISE = 0.35

#: Whether the log odds may only rise with a feature, or only fall.
DIRECTIONS = dict.fromkeys(
    (
        *("outline", "outline_sharp", "outline_edges", "inside", "fall", "bounded", "framed"),
        *("inner", "inner_sharp", "tones", "tones_sharp", "shading", "log_size"),
        *("brightness_correlation", "chroma_correlation", "gradients", "gradients_in_sight"),
        *(
            "best_outline",
            "best_inner",
            "best_tones",
            "inner_edges",
            "other_outline",
            "other_tones",
        ),
    ),
    1,
) | dict.fromkeys(
    (
        *("outline_clutter", "inner_clutter", "leaking", "outside", "beyond", "tint"),
        *("brighter", "dimmer", "brightness_residual", "chroma_residual", "gradients_differing"),
    ),
    -1,
)


def fitted(rows: Iterable[tuple[str, str, Table]], without: str | None = None) -> dict[str, Any]:
    by_stage = defaultdict(list)
    for stage, name, table in rows:
        if name != without:
            by_stage[stage].append(table)
    rng = np.random.default_rng(0)
    return {
        stage: fit(Table.joined(by_stage[stage]), members, STEPS, rng, DIRECTIONS, NOISE).stored()
        for stage, members in MEMBERS.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=SHIPPED)
    output = parser.parse_args().output
    real = gather.linemod(step=2)
    rows = list(gather.tables(real))
    for number in range(GROUPS):
        rows += gather.tables(gather.generated(number, SCENES, real.shots))
    output.write_text(json.dumps(fitted(rows), separators=(",", ":")) + "\n")

    data.CACHE.mkdir(parents=True, exist_ok=True)
    for name in real.meshes:
        data.held_out_solids(name).write_text(json.dumps(fitted(rows, without=name)))


if __name__ == "__main__":
    main()
