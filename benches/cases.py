"""Fourteen small inputs of the kinds that users of template matchers bring."""

import json
from collections.abc import Callable
from functools import partial

import coherency_rs as co
from coherency_rs.suite import Scene
from PIL import Image

from benches.scoring import Target
from benches.sets import Selection, Set
from training import data
from training.data import Objects

NAMES = (
    *("keyed-gear", "packed-grid", "alphabet", "numbered-boxes", "other-label", "mirrored"),
    *("line-symbols", "thin-rings", "photographed-form", "dots", "word-in-list"),
    *("disabled-button", "two-sizes", "inverted"),
)
#: What a user would pass to `detect`.
OPTIONS: dict[str, dict[str, object]] = {
    "word-in-list": {"min_similarity": 0.9},
    "disabled-button": {"min_similarity": 0.9},
    "two-sizes": {"scale": 1},
}
#: The dot that is learned from the scene itself.
_DOT_BOX = (112, 45, 168, 98)


def case(name: str, _: Selection) -> Set:
    folder = data.folder("cases") / name
    picture, references = next(folder.glob("scene.*")), co.read_folder(folder / "objects")

    def objects() -> Objects:
        if name == "dots":
            return {"dot": [co.View(picture, box=_DOT_BOX)]}
        if name == "inverted":
            return {"part": [co.View(references["part"][0].image, either_polarity=True)]}
        return references

    targets = []
    for entry in json.loads((folder / "truth.json").read_text()):
        # The box only frames the crop of a mistake.
        x, y, reach = (
            entry["x"],
            entry["y"],
            max(Image.open(references[entry["name"]][0].image).size) / 2,
        )
        box = (x - reach, y - reach, x + reach, y + reach)
        targets.append(Target(entry["name"], box, place=(x, y), angle=entry["angle"]))
    scenes = [Scene(picture.name, picture, tuple(targets))]
    return Set(
        ("case", name), objects, scenes, "thesis", by_place=True, options=OPTIONS.get(name, {})
    )


CASES: dict[str, Callable[[Selection], Set]] = {
    f"case-{name}": partial(case, name) for name in NAMES
}
