"""Labels that stay legible in a crowd.

No label hides another. One that would hide much of an instance shrinks, then loses its score, and
then gives way to a key in a corner, which names the outlines' colours.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw

from coherency_rs._base.boxes import Boxes
from coherency_rs._base.geometry import Box, Floats
from coherency_rs._draw.pen import INK, Colour, font_for

#: Where there is no room, letters shrink to this share of their size, but not below so many pixels.
_MIN_SHARE, _MIN_SIZE = 0.7, 10
#: A label may hide this share of its own instance's box, and this share of any other's.
_MAX_OWN, _MAX_OTHER = 0.34, 0.12
#: If so many of an object's instances, and this share, find no room, the key stands for them all.
_CROWD, _CROWDED_SHARE = 5, 0.15
#: The key takes at most this share of the picture's height.
_MAX_KEY = 0.4


class Label(NamedTuple):
    #: Longest first.
    texts: Sequence[str]
    #: What the key calls instances of this colour.
    entry: str
    colour: Colour
    bbox: Box
    outline: Floats


def draw_labels(canvas: Image.Image, labels: Sequence[Label], size: int) -> None:
    """Earlier labels get the better places. `size` is that of the letters, where there is room."""
    instances, taken = Boxes(label.bbox for label in labels), Boxes()

    def hides_little(box: Box, own: int) -> bool:
        return all(
            _shared(box, other := labels[number].bbox)
            <= (_MAX_OWN if number == own else _MAX_OTHER) * _shared(other, other)
            for number in instances.touching(box)
        )

    chosen, unnamed = [], Counter[tuple[str, Colour]]()
    for number, label in enumerate(labels):
        for text, letters, box in _choices(canvas, label, size):
            if not taken.touching(box) and hides_little(box, number):
                taken.add(box)
                chosen.append(((label.entry, label.colour), (text, letters, box, label.colour)))
                break
        else:
            unnamed[label.entry, label.colour] += 1
    counts = Counter((label.entry, label.colour) for label in labels)
    kinds = sorted(counts, key=lambda kind: kind not in unnamed) if unnamed else []
    key = _key(canvas, [(*kind, counts[kind]) for kind in kinds], size, instances)
    crowded = {
        kind for kind, n in unnamed.items() if n >= max(_CROWD, _CROWDED_SHARE * counts[kind])
    }
    shown = [each for kind, each in chosen if kind not in crowded]
    under_key = Boxes(box for _, _, box, _ in key)
    pen = ImageDraw.Draw(canvas)
    for text, letters, box, colour in [c for c in shown if not under_key.touching(c[2])] + key:
        pen.rounded_rectangle(box, letters / 4, colour, INK)
        middle = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
        pen.text(middle, text, INK, font_for(letters, text.isascii()), anchor="mm")


def _extent(text: str, size: int) -> tuple[float, float]:
    return font_for(size, text.isascii()).getlength(text) + 0.7 * size, 1.4 * size


def _choices(canvas: Image.Image, label: Label, size: int) -> Iterator[tuple[str, int, Box]]:
    """Each text at each size, above the instance, on it and below it."""
    _, y0, _, y1 = label.bbox
    summit = label.outline[label.outline[:, 1] <= y0 + 1.4 * size, 0]
    middle = float(summit.min() + summit.max() if len(summit) else sum(label.bbox[::2])) / 2
    for text in label.texts:
        for letters in dict.fromkeys([size, max(_MIN_SIZE, round(_MIN_SHARE * size))]):
            width, height = _extent(text, letters)
            left = max(0, min(middle - width / 2, canvas.width - width))
            for top in (y0 - height - 2, y0 + 2, y1 - height - 2, y1 + 2):
                top = max(0, min(top, canvas.height - height))
                yield text, letters, (left, top, left + width, top + height)


def _key(
    canvas: Image.Image, entries: list[tuple[str, Colour, int]], size: int, instances: Boxes
) -> list[tuple[str, int, Box, Colour]]:
    """A row for each name, colour and count, in the corner where they hide the fewest instances."""
    if not entries:
        return []
    rows = [(f"{entry} ({count:,})", colour) for entry, colour, count in entries]
    step = 1.4 * size + 1
    if len(rows) > (most := max(2, int(_MAX_KEY * canvas.height / step))):
        rows[most - 1 :] = [(f"and {len(rows) - most + 1:,} more", (230, 230, 230))]
    width, height = max(_extent(text, size)[0] for text, _ in rows), step * len(rows)
    corners = [
        (x, y, x + width, y + height)
        for y in (0, max(0, canvas.height - height))
        for x in (0, max(0, canvas.width - width))
    ]
    x0, y0, x1, _ = min(corners, key=lambda box: len(instances.touching(box)))
    return [
        (text, size, (x0, y0 + row * step, x1, y0 + (row + 1) * step - 1), colour)
        for row, (text, colour) in enumerate(rows)
    ]


def _shared(a: Box, b: Box) -> float:
    return max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
