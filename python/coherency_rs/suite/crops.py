"""Small pictures of an evaluation's mistakes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from PIL import Image, ImageDraw

from coherency_rs._base.boxes import Boxes
from coherency_rs._base.geometry import Box
from coherency_rs._io.pictures import read_pixels, to_rgb8
from coherency_rs.suite.evaluation import Evaluation, SceneResult
from coherency_rs.suite.matching import Found, box_overlap
from coherency_rs.suite.truth import Instance

CROP_SIDE = 160
#: A crop is this many times as long as its box, to show the surroundings.
_CONTEXT = 1.5
#: Boxes that overlap by this much are taken to be about the same thing.
_RELATED_OVERLAP = 0.3
#: Blue for the truth and orange for detections: apart for colour-blind readers too.
_TRUTH, _DETECTED = "#1e9bff", "#ff8c1a"


@dataclass(frozen=True, eq=False)
class Mistake:
    kind: Literal["missed", "false"]
    scene: str
    name: str
    #: Of a false detection, or of the right one that fell short of the threshold.
    score: float | None
    #: What else is at that place: "detected as ..." or "lies on ...", or nothing.
    note: str
    #: `CROP_SIDE` pixels square: the truth's box in blue, a detection's in orange.
    picture: Image.Image


def mistakes(evaluation: Evaluation, most: int = 200) -> Iterator[Mistake]:
    """Up to `most` misses, spread evenly over the scenes, and the `most` surest false ones."""
    threshold, results = evaluation.threshold, list(enumerate(evaluation.results))
    missed = [(index, item) for index, result in results for item in result.missed(threshold)]
    false = [(index, item) for index, result in results for item in result.false(threshold)]
    kept = min(most, len(missed))
    chosen = [missed[i * len(missed) // kept] for i in range(kept)]
    surest = sorted(false, key=lambda pair: -pair[1].score)[:most]
    for index, _ in groupby(sorted(index for index, _ in [*chosen, *surest])):
        result = evaluation.results[index]
        picture = Image.fromarray(to_rgb8(read_pixels(evaluation.scenes[index].image)))
        scores = {outcome.instance: outcome.detection.score for outcome in result.outcomes}
        wrong, truth = _Rivals(result.false(threshold)), _Rivals(result.instances)
        for lost in (item for at, item in chosen if at == index):
            rivals = wrong.touching(lost.bbox)
            yield _mistake(
                "missed", result, picture, lost.name, lost.bbox, scores.get(lost), rivals
            )
        for found in (item for at, item in surest if at == index):
            rivals = truth.touching(found.bbox)
            yield _mistake("false", result, picture, found.name, found.bbox, found.score, rivals)


class _Rivals:
    def __init__(self, things: Sequence[Found | Instance]) -> None:
        self._things, self._boxes = things, Boxes(thing.bbox for thing in things)

    def touching(self, box: Box) -> list[tuple[str, Box]]:
        return [(self._things[n].name, self._things[n].bbox) for n in self._boxes.touching(box)]


def _mistake(
    kind: Literal["missed", "false"],
    result: SceneResult,
    picture: Image.Image,
    name: str,
    box: Box,
    score: float | None,
    rivals: list[tuple[str, Box]],
) -> Mistake:
    own, other = (_TRUTH, _DETECTED) if kind == "missed" else (_DETECTED, _TRUTH)
    boxes, note = [(box, own)], ""
    overlaps = [box_overlap(box, rival, picture.size) for _, rival in rivals]
    if overlaps and max(overlaps) >= _RELATED_OVERLAP:
        rival_name, rival = rivals[overlaps.index(max(overlaps))]
        boxes.insert(0, (rival, other))
        note = f"{'detected as' if kind == 'missed' else 'lies on'} {rival_name}"
    return Mistake(kind, result.name, name, score, note, _crop(picture, box, boxes))


def _crop(picture: Image.Image, around: Box, boxes: list[tuple[Box, str]]) -> Image.Image:
    limits = picture.size * 2
    x0, y0, x1, y1 = (min(max(edge, 0), limit) for edge, limit in zip(around, limits, strict=True))
    side = max(math.ceil(_CONTEXT * max(x1 - x0, y1 - y0)), CROP_SIDE // 8)
    left, top = round((x0 + x1 - side) / 2), round((y0 + y1 - side) / 2)
    crop = picture.crop((left, top, left + side, top + side)).resize((CROP_SIDE, CROP_SIDE))
    pen = ImageDraw.Draw(crop)
    for box, colour in boxes:
        edges = zip(box, (left, top) * 2, strict=True)
        pen.rectangle([(edge + 0.5 - at) * CROP_SIDE / side for edge, at in edges], None, colour, 2)
    return crop
