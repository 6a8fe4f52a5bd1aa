"""Find the faulty parts on a tray, from one shot of a part and a few more of good ones.

python examples/inspect_parts.py [PART GOOD_FOLDER TRAY]
"""

import sys
from pathlib import Path

import coherency_rs as co


def inspect_parts(part: str | Path, good: str | Path, tray: str | Path) -> None:
    model = co.Model()
    model.add("part", co.View(part, cut_out=True))
    model.add_good("part", good)
    parts = model.inspect(tray)
    faulty = [each for each in parts if not each.ok]
    print(f"{len(parts)} parts, {len(faulty)} faulty")
    for number, each in enumerate(faulty):
        x0, y0, x1, y1 = each.defects[0].bbox
        print(f"deviation {each.deviation:.1f} at ({(x0 + x1) / 2:.0f}, {(y0 + y1) / 2:.0f})")
        each.draw().save(f"faulty-{number}.png")
    parts.draw().save("inspected.png")


if __name__ == "__main__":
    from sample_labels import labels

    inspect_parts(*(sys.argv[1:] or labels()))
