"""An agent that looks closely only where it is worth it (Furesjö, section 6.2).

It takes one wide, coarse picture, ranks the places in it by how much they resemble the wanted
object, and asks its camera for a close look at each in turn, until the object is found or no place
is left.

    camera = PhotoCamera("warehouse.jpg")
    visit = look_for(model, "blue-cup", camera)
    visit.answer.status, visit.share
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from PIL import Image

from coherency_rs._base import checks
from coherency_rs._base.geometry import box_slices, project, translation
from coherency_rs._io.pictures import Picture, read_pixels, to_rgb8
from coherency_rs._search.finding import Answer, find
from coherency_rs._search.query import Query
from coherency_rs._search.salience import Place, salient_places
from coherency_rs.detections import Detection
from coherency_rs.model import Model

#: Whole pixels x0, y0, x1, y1 of the camera's field, the last two excluded.
Window = tuple[int, int, int, int]

#: A close look is this many times as wide as the object that the place suggests.
_LOOK_WIDTHS = 2.0
#: A score allows for the size of its picture, and a window was picked from the whole field. Its
#: odds are divided by this power of the number of such windows, about as the core would.
_CHANCES_POWER = 0.8


class Camera(Protocol):
    """What the agent sees through. The *field* is all that it can see, at full resolution."""

    @property
    def size(self) -> tuple[int, int]:
        """The field's width and height."""

    def overview(self) -> Picture:
        """The whole field, coarsely."""

    def look(self, window: Window) -> Picture:
        """That part of the field, at the field's resolution or any other."""


class PhotoCamera:
    """A camera whose field is a large photograph. Its overview is `shrink` times smaller."""

    def __init__(self, photo: Picture, shrink: int = 4) -> None:
        self._pixels = read_pixels(photo)
        self._shrink = round(checks.number(shrink, "shrink", 1, 1024))

    @property
    def size(self) -> tuple[int, int]:
        return self._pixels.shape[1], self._pixels.shape[0]

    def overview(self) -> Picture:
        return Image.fromarray(to_rgb8(self._pixels)).reduce(self._shrink)

    def look(self, window: Window) -> Picture:
        return self._pixels[box_slices(window, self._pixels.shape)]


@dataclass(frozen=True)
class Visit:
    """What the agent concluded, and what that took."""

    #: Its detection is in pixels of the field.
    answer: Answer
    #: The close looks, in the order taken.
    looks: tuple[Window, ...]
    #: The pixels of the overview and of the windows looked at, as a share of the field's.
    share: float


def look_for(
    model: Model, names: str | Iterable[str], camera: Camera, *, budget: float = 0.25
) -> Visit:
    """`Model.find`, through a camera, from at most `budget` of its field's pixels.

    The overview is always taken. "Absent" means that no place within the budget held the object.
    """
    snapshot = model.snapshot
    query = Query.of(snapshot, names=names)
    width, height = camera.size
    allowed = checks.number(budget, "budget", 0) * width * height
    overview = to_rgb8(read_pixels(camera.overview(), "the camera's overview"))
    spent = overview.shape[0] * overview.shape[1]
    zoom = width / overview.shape[1], height / overview.shape[0]
    looks: list[Window] = []
    best = Answer("absent")
    for place in salient_places(snapshot, overview, query):
        window = _window(place, zoom, (width, height))
        x0, y0, x1, y1 = window
        if spent + (x1 - x0) * (y1 - y0) > allowed or _seen(place, zoom, (width, height), looks):
            continue
        spent += (x1 - x0) * (y1 - y0)
        looks.append(window)
        close = read_pixels(camera.look(window), "the camera's close look")
        chances = (width * height / ((x1 - x0) * (y1 - y0))) ** _CHANCES_POWER
        strict = replace(query, min_score=_with_odds(query.min_score, chances))
        answer = find(snapshot, close, strict)
        if answer.detection is not None and (answer or best.detection is None):
            seen = replace(answer.detection, score=_with_odds(answer.detection.score, 1 / chances))
            best = replace(answer, detection=_in_field(seen, window, close.shape))
        if best:
            break
    return Visit(best, tuple(looks), spent / (width * height))


def _with_odds(score: float, factor: float) -> float:
    """The score whose odds are `factor` times this one's."""
    return score * factor / (score * factor + (1 - score))


def _window(
    place: Place, zoom: tuple[float, float], field: tuple[int, int], widths: float = _LOOK_WIDTHS
) -> Window:
    """A square round a place of the overview, cut to the field."""
    middle = (np.array([place.x, place.y]) + 0.5) * zoom
    reach = widths * place.width * np.array(zoom) / 2
    first = np.clip(np.floor(middle - reach), 0, np.subtract(field, 1))
    x0, y0, x1, y1 = map(int, [*first, *np.clip(np.ceil(middle + reach), first + 1, field)])
    return x0, y0, x1, y1


def _seen(
    place: Place, zoom: tuple[float, float], field: tuple[int, int], looks: list[Window]
) -> bool:
    """Whether an earlier look took in the whole of the object that a place suggests."""
    x0, y0, x1, y1 = _window(place, zoom, field, 1.0)
    return any(a <= x0 and b <= y0 and c >= x1 and d >= y1 for a, b, c, d in looks)


def _in_field(seen: Detection, window: Window, shape: tuple[int, ...]) -> Detection:
    """A detection in a close look of this shape, in the field's pixels."""
    x0, y0, x1, y1 = window
    zoom = np.diag([(x1 - x0) / shape[1], (y1 - y0) / shape[0], 1.0])
    field_from_look = translation(x0 - 0.5, y0 - 0.5) @ zoom @ translation(0.5, 0.5)
    marks = np.array([(seen.x, seen.y), seen.bbox[:2], seen.bbox[2:]])
    (x, y), (left, top), (right, bottom) = project(field_from_look, marks).tolist()
    return replace(
        seen,
        x=x,
        y=y,
        scale=seen.scale * math.sqrt(zoom[0, 0] * zoom[1, 1]),
        transform=field_from_look @ seen.transform,
        corners=project(field_from_look, seen.corners),
        outline=project(field_from_look, seen.outline),
        holes=tuple(project(field_from_look, hole) for hole in seen.holes),
        bbox=(left, top, right, bottom),
    )
