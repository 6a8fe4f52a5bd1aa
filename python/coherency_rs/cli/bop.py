"""What the commands do with data sets in BOP's layout."""

import json
import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from coherency_rs import _bop as bop
from coherency_rs._search.batch import search_many
from coherency_rs._search.item import Item, Result
from coherency_rs._search.query import Query
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.cli.destination import Destination
from coherency_rs.cli.formats import BOP_HEADINGS, Writer
from coherency_rs.cli.terminal import note, print_table, progress_bar
from coherency_rs.detections import Detections
from coherency_rs.errors import InputError
from coherency_rs.model import Model


class Frames:
    """The pictures that a run names, each with its scene, its number and its camera."""

    def __init__(self, given: Iterable[Path]) -> None:
        self._frames: dict[Path, bop.Frame] = {}
        known: dict[Path, list[bop.Frame]] = {}
        for path in given:
            # Besides scenes, splits and data sets, it may be a scene's pictures or one of those.
            above = [each for each in path.absolute().parents[:2] if (each / bop.CAMERAS).is_file()]
            scenes = bop.scene_folders(path)
            for scene in scenes or above:
                if scene not in known:
                    known[scene] = bop.read_frames(scene)
            frames = [
                frame
                for scene in scenes or above
                for frame in known[scene]
                if scenes or frame.picture.is_relative_to(path.absolute())
            ]
            if not frames:
                raise InputError(
                    f"{path}: --format bop needs pictures in BOP's layout, with {bop.CAMERAS}"
                )
            self._frames |= {frame.picture: frame for frame in frames}

    @property
    def pictures(self) -> list[Path]:
        return list(self._frames)

    def __getitem__(self, source: str | Path) -> bop.Frame:
        return self._frames[Path(source)]

    def search(
        self, snapshot: Snapshot, query: Query, client: Any
    ) -> Generator[tuple[Item, Result], None, None]:
        """As `search_many`, with each picture's own camera unless the query has one."""
        for camera, run in groupby(
            self._frames.values(), lambda frame: query.camera or frame.camera
        ):
            pictures = [frame.picture for frame in run]
            with closing(
                search_many(snapshot, pictures, replace(query, camera=camera), client)
            ) as results:
                yield from results


class BopWriter(Writer):
    """A row for each detection that has a pose, as BOP's evaluation reads them."""

    def __init__(self, destination: Destination, frames: Frames, names: Sequence[str]) -> None:
        super().__init__(destination)
        self._frames, self._last = frames, time.perf_counter()
        self._numbers = {name: bop.object_number(name) for name in names}

    def _opening(self) -> str:
        return BOP_HEADINGS + "\n"

    def _entry(self, found: Detections, short_name: str) -> str:
        frame, now = self._frames[str(found.source)], time.perf_counter()
        seconds, self._last = now - self._last, now
        return "".join(
            f"{frame.scene},{frame.number},{self._numbers[each.name]},{each.score:.6g},"
            f"{_spaced(each.pose[:3, :3].ravel())},{_spaced(each.pose[:3, 3])},{seconds:.4f}\n"
            for each in found
            if each.pose is not None
        )


def _spaced(numbers: Iterable[float]) -> str:
    return " ".join(f"{number:.8g}" for number in numbers)


def print_scores(model: Model, folder: Path, as_json: bool, options: dict[str, Any]) -> None:
    """`coherency evaluate`, for a truth in BOP's layout."""
    from coherency_rs.suite.poses import MAX_DEGREES, MAX_SHIFT, MIN_VISIBLE, evaluate_poses

    with progress_bar("Searching", None) as progress:
        evaluation = evaluate_poses(model, folder, progress=progress, **options)
    if evaluation.unlearned and not options["names"]:
        note(f"warning: labelled but not learned, so not scored: {', '.join(evaluation.unlearned)}")
    if as_json:
        print(json.dumps(evaluation.to_dict(), indent=2))
        return
    rows = [
        [
            name,
            f"{each.instances:,}",
            *(
                f"{share:.3f}"
                for share in (each.average_recall, each.mssd_recall, each.mspd_recall, each.exact)
            ),
        ]
        for name, each in [*evaluation.by_object.items(), ("All", evaluation.overall)]
    ]
    print_table(["Object", "Instances", "Average recall", "By MSSD", "By MSPD", "Exact"], rows)
    note(
        f"Of the instances that are {MIN_VISIBLE:.0%} in sight or more. "
        f"Exact is within {MAX_DEGREES:g} degrees and {MAX_SHIFT:.0%} of the distance."
    )
