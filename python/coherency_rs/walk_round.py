"""The views of a solid, from a video that goes round it or in which it turns."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from coherency_rs._base.geometry import Box, Floats
from coherency_rs._io.pictures import Mask, Picture, StrPath, path_of, read_pixels, to_rgb8
from coherency_rs._masks.following import Follower, Sight, sharpness
from coherency_rs._masks.shapes import polygon_mask
from coherency_rs.errors import InputError, memory_errors
from coherency_rs.model import Model
from coherency_rs.tracking import frames_of
from coherency_rs.views import View

#: Views are compared as thumbnails of this side, in which blur and noise hardly show.
_THUMBNAIL = 20
#: Print that varies by so many levels counts for half.
_FAINT = 8.0
#: A frame is new enough to be kept from the first unlikeness, and one must be by the second.
_NEW, _DUE = 0.07, 0.14
#: A frame with less than this share of the video's usual sharpness is not learned.
_MIN_SHARPNESS = 0.6
#: Sharpness is judged at about this many pixels along the object.
_JUDGED_SIDE = 160
_MAX_VIEWS = 60
#: The templates of a view need no longer side, and the surround that is kept is this share of it.
_MAX_SIDE = 640
_MARGIN = 0.1
#: A lost object is looked for in so many frames, where it last was.
_PATIENCE = 15


@dataclass(frozen=True)
class _Candidate:
    view: View
    thumbnail: Floats
    sharpness: float

    def unlikeness(self, others: Iterable["_Candidate"]) -> float:
        """One less the correlation with the most similar of the others."""
        return 1 - max((float(self.thumbnail @ other.thumbnail) for other in others), default=0)


@memory_errors()
def read_walk_round(
    video: StrPath | Iterable[Picture],
    *,
    box: Box | None = None,
    polygon: ArrayLike | None = None,
    cut_out: bool = False,
) -> list[View]:
    """Masked views of one object, for `Model.add`: the sharp frames that each show something new.

    Args:
        video: A video's path, or its frames.
        box: Where the object is in the first frame. `polygon` and `cut_out` mark it as in a `View`.
    """
    label = path_of(video) or "the video"
    if box is None and polygon is None and not cut_out:
        raise InputError(
            f"{label}: say where the object is in the first frame, with a box or a polygon, "
            "or have it cut out of a plain background"
        )
    with closing(frames_of(Path(video) if isinstance(video, str) else video)) as frames:
        pictures = (Image.fromarray(to_rgb8(read_pixels(frame, label))) for frame in frames)
        if (first := next(pictures, None)) is None:
            raise InputError(f"{label}: there are no frames")
        mask = _first_mask(View(first, box=box, polygon=polygon, cut_out=cut_out), label)
        return _chosen(_candidates(first, mask, pictures, label))


def _first_mask(view: View, label: str) -> Mask:
    """Within the outline that learning gives to the marked object."""
    model = Model()
    try:
        model.add("object", view)
    except InputError as error:
        raise InputError(f"{label}, frame 0: {str(error).partition(': ')[2]}") from error
    width, height = model.snapshot.views["size"][0].tolist()
    return polygon_mask(model.snapshot.contours(0)[0], (height, width))


def _candidates(
    first: Image.Image, mask: Mask, later: Iterable[Image.Image], label: str
) -> Iterator[_Candidate]:
    """Of each frame in which the object has changed, and lies whole."""
    follower, lost = Follower(first, mask), 0
    yield _candidate(first, follower.sight)
    for number, frame in enumerate(later, 1):
        before = follower.sight
        lost = 0 if follower.advance(frame) else lost + 1
        if lost > _PATIENCE:
            warnings.warn(
                f"{label}: lost the object after frame {number - lost}, so the rest is not learned",
                stacklevel=1,
            )
            return
        x0, y0, x1, y1 = follower.sight.box
        cell = (before.square[2] - before.square[0]) / len(before.mask)
        is_new = follower.sight.mask is not before.mask
        if is_new and min(x0, y0, frame.width - x1, frame.height - y1) > cell:
            yield _candidate(frame, follower.sight)


def _candidate(frame: Image.Image, sight: Sight) -> _Candidate:
    x0, y0, x1, y1 = sight.box
    side = max(x1 - x0, y1 - y0)
    around = np.add(sight.box, np.array([-1, -1, 1, 1]) * _MARGIN * side).round()
    left, top, right, bottom = around.clip(0, frame.size * 2).astype(int).tolist()
    crop = frame.crop((left, top, right, bottom))
    crop = crop.reduce(max(1, int(side // _MAX_SIDE)))
    mask = sight.mask_in((left, top, right, bottom), crop.size)

    judged = np.asarray(crop.reduce(max(1, max(crop.size) // _JUDGED_SIDE)))
    return _Candidate(View(np.asarray(crop), mask), _thumbnail(crop, mask), sharpness(judged))


def _thumbnail(crop: Image.Image, mask: Mask) -> Floats:
    """A unit vector in which the outline and the print count alike, unless the print is faint."""
    side = max(crop.size)
    square = Image.new("RGBA", (side, side))
    corner = (side - crop.width) // 2, (side - crop.height) // 2
    square.paste(crop, corner, Image.fromarray(mask))
    small = np.asarray(square.resize((_THUMBNAIL,) * 2, Image.Resampling.BILINEAR), np.float64)
    colours, cover = small[..., :3], small[..., 3:] / 255
    inner = cover**4
    printed = (colours - (colours * inner).sum(axis=(0, 1)) / (inner.sum() + 1e-9)) * inner
    printed /= np.sqrt(np.square(printed).sum() + 3 * inner.sum() * _FAINT**2 + 1e-9)
    outline = cover - cover.mean()
    both = np.concatenate([printed.ravel(), outline.ravel() / (np.linalg.norm(outline) + 1e-9)])
    return np.asarray(both / (np.linalg.norm(both) + 1e-9))


def _chosen(candidates: Iterable[_Candidate]) -> list[View]:
    """The sharpest of each run of new frames, but for those that are blurred all the same."""
    kept: list[_Candidate] = []
    sharpnesses: list[float] = []
    best = None
    for candidate in candidates:
        sharpnesses.append(candidate.sharpness)
        if candidate.sharpness < _MIN_SHARPNESS * np.median(sharpnesses[-100:]):
            continue
        if best is not None and not _NEW < candidate.unlikeness(kept) < _DUE:
            kept, best = _thinned([*kept, best]), None
        is_better = best is None or candidate.sharpness > best.sharpness
        if is_better and candidate.unlikeness(kept) > _NEW:
            best = candidate
    kept = _thinned(kept if best is None else [*kept, best])
    least = min(_MIN_SHARPNESS * np.median(sharpnesses), max(each.sharpness for each in kept))
    return [each.view for each in kept if each.sharpness >= least]


def _thinned(kept: list[_Candidate]) -> list[_Candidate]:
    """Without the view that adds least, if there is one too many."""
    if len(kept) <= _MAX_VIEWS:
        return kept
    added = [each.unlikeness(kept[:at] + kept[at + 1 :]) for at, each in enumerate(kept)]
    return [each for at, each in enumerate(kept) if at != int(np.argmin(added))]
