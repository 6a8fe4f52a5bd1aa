"""Noticing arguments that are given in the wrong order."""

import math
import shlex
from collections.abc import Mapping
from os.path import isfile, lexists  # Unlike those of `Path`, these never raise.
from pathlib import Path
from typing import Any

import click

from coherency_rs._io.folders import is_picture_file
from coherency_rs._io.video import is_video_file
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.cli.kinds import MODEL_SUFFIX
from coherency_rs.cli.terminal import note
from coherency_rs.detections import Detections


def refuse_swapped(ctx: click.Context, arguments: Mapping[str, Any]) -> None:
    """Stop if the arguments cannot work as given, but can with one of them moved.

    `arguments` holds the value, or the list of values, of each argument by its parameter's name.
    """
    values = [each for value in arguments.values() for each in _listed(value)]
    words = [str(value) for value in values]
    if len(words) < 2 or (first := next(iter(arguments))) not in ("model", "objects"):
        return
    order = words.copy()
    if (place := _place_of_model(words, "truth" in arguments)) is not None:
        order.insert(0, order.pop(place))
        what = f"the {first} must come first"
    if "picture" in arguments and not isfile(order[-1]):
        files = [place for place, word in enumerate(order) if place and isfile(word)]
        if files and not lexists(order[-1]):
            order.append(order.pop(files[0]))
            what = "the model must come first, and the picture last"
    if order != words:
        ctx.fail(f"{what}; try: {ctx.command_path} {shlex.join(order)}")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _place_of_model(words: list[str], takes_truth: bool) -> int | None:
    """Of the word that is meant as the model, if the first is not."""
    first, *others = map(Path, words)
    if first.suffix == MODEL_SUFFIX:
        return None
    for place, path in enumerate(others, 1):
        if path.suffix == MODEL_SUFFIX and isfile(path):
            # Without a suffix, the first may be a model too, and the other an object's name.
            return place if first.suffix or not isfile(first) else None
    is_scenes = first.suffix.lower() == ".json" if takes_truth else is_video_file(first)
    if is_scenes and isfile(first) and lexists(others[-1]):
        return len(others)
    return None


def warn_if_swapped(model: Path, snapshot: Snapshot, found: Detections) -> None:
    """A picture can be a model too, so this shows only once nothing is `found`."""
    if len(snapshot.view_numbers) != 1 or found.size is None or found.frame is not None:
        return
    if math.prod(snapshot.view_size(0)) > math.prod(found.size) and is_picture_file(model):
        note(
            f"warning: {model} was learned as the object, and is larger than {found.source}; "
            "the object comes first, and then the pictures to search"
        )
