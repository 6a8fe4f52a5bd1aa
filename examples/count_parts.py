"""Count the parts on a tray, from one shot of a part on a plain background.

python examples/count_parts.py [PART TRAY]
"""

import sys
from pathlib import Path

import coherency_rs as co


def count_parts(part: str | Path, tray: str | Path) -> None:
    model = co.Model()
    model.add("part", co.View(part, cut_out=True))
    # The camera is fixed, so the parts have the size that they had in the shot.
    found = model.detect(tray, scale=(0.9, 1.1))
    print(f"{len(found)} parts")
    for part_found in found[found.visible < 0.7]:
        print(f"partly hidden or damaged, at ({part_found.x:.0f}, {part_found.y:.0f})")
    found.draw().save("counted.png")


if __name__ == "__main__":
    from samples import parts

    count_parts(*(sys.argv[1:] or parts()))
