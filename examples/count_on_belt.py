"""Count the parts that pass a line across a belt. Needs the `video` extra.

python examples/count_on_belt.py [PARTS VIDEO]

PARTS is a folder with a picture of each kind of part, and the belt runs from left to right.
"""

import sys
from collections import Counter
from pathlib import Path

import coherency_rs as co


def count_on_belt(parts: str | Path, video: str | Path) -> None:
    model = co.Model.from_folder(parts)
    approaching: set[int | None] = set()
    counted: set[int | None] = set()
    passed: Counter[str] = Counter()
    for found in model.track(video):
        assert found.size is not None
        line = found.size[0] / 2
        for part in found:
            if part.x < line:
                approaching.add(part.track_id)
            elif part.track_id in approaching and part.track_id not in counted:
                # A part keeps its identity while it is hidden, so the line may lie under a bar.
                counted.add(part.track_id)
                passed[part.name] += 1
                print(f"{found.time or 0:5.2f} s  {part.name} #{part.track_id}")
    for name in model.names:
        print(f"{name}: {passed[name]}")


if __name__ == "__main__":
    from samples import belt

    count_on_belt(*(sys.argv[1:] or belt()))
