"""Exact answers: drawn variants of the cases, a known scale, and very large pictures.

The rows `tiled-*` and `padded-*` give the share of a real scene's right detections that are still
found once it is repeated, or set in a plain border, to fill 24 megapixels.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import coherency_rs as co
import numpy as np
from coherency_rs.suite import Instance, Scene
from PIL import Image

from benches import accuracy, common, sets, variants
from benches.scoring import score
from benches.sets import PHOTOGRAPHS, Set

LARGE = (6000, 4000)
KEPT_TARGET = 0.97


def known_scale() -> Set:
    return replace(sets.photographs("industrial-parts"), options={"scale": (1, 1)})


def enlarged(scene: Scene, found: Sequence[Instance], tiled: bool) -> Scene:
    """The scene repeated or padded, with each copy of the detections as its truth."""
    pixels = np.asarray(Image.open(scene.image).convert("RGB"))
    height, width = pixels.shape[:2]
    if tiled:
        copies = math.prod(LARGE) / (width * height)
        across = max(1, round(math.sqrt(copies)))
        down = max(1, round(copies / across))
        large = np.tile(pixels, (down, across, 1))
        corners = [(x * width, y * height) for x, y in np.ndindex(across, down)]
    else:
        large = np.full((*LARGE[::-1], 3), np.median(pixels, (0, 1)), np.uint8)
        corners = [((LARGE[0] - width) // 2, (LARGE[1] - height) // 2)]
        large[corners[0][1] :, corners[0][0] :][:height, :width] = pixels
    # What the border cuts has other surroundings in the large picture, so it is not asked for.
    whole = [i for i in found if min(i.bbox) >= -0.5 and i.bbox[2] < width and i.bbox[3] < height]
    moved = (
        replace(i, bbox=tuple(np.add(i.bbox, at * 2).tolist())) for i in whole for at in corners
    )
    return Scene(scene.name, large, tuple(moved))


def kept(model: co.Model, chosen: Set, tiled: bool) -> list[str]:
    """The cells of one row: detections kept, their share, the worst scene's, and CPU time."""
    shares, right, total, seconds = {}, 0, 0, 0.0
    for scene, result in zip(chosen.scenes, score(model, chosen)[0].results, strict=True):
        found = [
            Instance(o.detection.name, o.detection.bbox) for o in result.outcomes if o.instance
        ]
        large = enlarged(scene, found, tiled)
        if large.instances:
            evaluation, spent = score(model, replace(chosen, scenes=[large], overlap=0.5))
            shares[scene.name[:20]], seconds = evaluation.overall.recall, seconds + spent
            right, total = right + evaluation.overall.right, total + len(large.instances)
    if not shares:
        return ["nothing was found to keep"]
    worst = min(shares, key=shares.get)
    met = "" if shares[worst] >= KEPT_TARGET else f"**{KEPT_TARGET}: not met**"
    cells = f"{right} of {total}", f"{right / total:.3f}", f"{shares[worst]:.3f} in {worst}"
    return [f"{len(shares)}", *cells, f"{1000 * seconds / len(shares):.0f}", met]


#: The sets of each row, given the number of variants.
ROWS: dict[str, Callable[[int], Sequence[Set]]] = {
    **{
        name: lambda count, name=name: list(map(partial(variants.variant, name), range(count)))
        for name in variants.KINDS
    },
    "known-scale": lambda _: [known_scale()],
    "equal-parts": lambda _: [variants.equal_parts()],
}
LARGE_ROWS = [f"{how}-{name}" for name in PHOTOGRAPHS for how in ("tiled", "padded")]


def main() -> None:
    parser = common.parser(__doc__, [*ROWS, *LARGE_ROWS])
    accuracy.add_options(parser)
    parser.add_argument("--variants", type=int, default=6, help="of each case")
    parser.add_argument("--scenes", type=common.part, help="to enlarge: the first N, or a slice")
    options = parser.parse_args()
    co.set_threads(options.threads)
    names = common.choose(options.rows or ["*"], [*ROWS, *LARGE_ROWS])
    if scored := [name for name in names if name in ROWS]:
        accuracy.report(((name, ROWS[name](options.variants)) for name in scored), options)
    if large := [name for name in names if name in LARGE_ROWS]:
        common.heading("Set", "Scenes", "Kept", "Share", "Worst scene", "CPU ms", "Target")
        for row in large:
            how, name = row.split("-", 1)
            chosen = sets.photographs(name)
            # A search of 24 megapixels takes seconds, so most sets give only their first scene.
            part = options.scenes or slice(None if name == "industrial-parts" else 1)
            chosen = replace(chosen, scenes=chosen.scenes[part])
            common.row(row, *kept(accuracy.model_for(chosen, options), chosen, how == "tiled"))


if __name__ == "__main__":
    main()
