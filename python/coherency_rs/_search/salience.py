"""Which places of a coarse picture deserve a close look, given what is wanted.

Two kinds of evidence take turns. The model's own search, with a low threshold, notices objects that
are still a few tens of pixels long. Smaller ones keep little but their colours: those are projected
back, and a place is salient if it holds them and its surroundings do not.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coherency_rs._search.query import Query
from coherency_rs._search.search import Scene, search
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.cues.cue import Floats, Portrait
from coherency_rs.cues.histograms import COLOUR_BINS, Bins, colour_bins, under_lights
from coherency_rs.cues.sampling import spread

#: The overview is searched this much enlarged, as windows need an object of about 40 pixels.
_ENLARGEMENT = 2
#: A hint is worth a look from this share of the threshold of a detection.
_HINT_SHARE = 0.3
#: Sides of the squares in which colours are counted, in pixels of the overview.
_SIDES = (6, 10, 16, 26)
#: An object is about this many times as long as the square that it fills.
_LENGTH_PER_SIDE = 2.0
#: Peaks kept for each side of square.
_PEAKS = 60
#: A view's colours are learned from about this many pixels.
_PIXELS = 256
#: Bins of intensity, without which a white cup is a grey wall.
_SHADES = 4
#: At most this many of the wanted views stand for the others.
_VIEWS = 72


class Place(NamedTuple):
    """The centre and length of what may be an object, in pixels of the overview."""

    x: float
    y: float
    width: float


def salient_places(
    snapshot: Snapshot, overview: NDArray[np.uint8], query: Query
) -> Iterator[Place]:
    """Places for the query's objects, best first. Places may overlap."""
    hints = _hints(snapshot, overview, query)
    # A detection is not a hint but nearly an answer, so it goes ahead of the turns.
    yield from (place for score, place in hints if score >= query.min_score)
    weak = (place for score, place in hints if score < query.min_score)
    for pair in itertools.zip_longest(_by_colour(snapshot, overview, query), weak):
        yield from filter(None, pair)


def _hints(
    snapshot: Snapshot, overview: NDArray[np.uint8], query: Query
) -> list[tuple[float, Place]]:
    height, width = overview.shape[:2]
    size = width * _ENLARGEMENT, height * _ENLARGEMENT
    enlarged = Scene.read(Image.fromarray(overview).resize(size, Image.Resampling.BICUBIC))
    lenient = replace(query, min_score=_HINT_SHARE * query.min_score)
    hints = []
    for seen in search(snapshot, enlarged, lenient).detections:
        x0, y0, x1, y1 = (np.array(seen.bbox) + 0.5) / _ENLARGEMENT - 0.5
        hints.append((seen.score, Place((x0 + x1) / 2, (y0 + y1) / 2, max(x1 - x0, y1 - y0))))
    return hints


def _by_colour(snapshot: Snapshot, overview: NDArray[np.uint8], query: Query) -> Iterator[Place]:
    rows = spread(np.flatnonzero(np.isin(snapshot.views["object"], query.objects or [])), _VIEWS)
    views = np.array(
        [_colours(Portrait(snapshot.engine.portrait(row)[0])) for row in rows.tolist()]
    )
    bins = _bins(overview / np.float32(max(overview.max(), 1)))
    wanted, common = views.mean(axis=0), _shares(bins)
    # How much likelier a pixel's colour is on the object than in this scene.
    evidence = np.log((wanted + 1e-4) / (common + 1e-4)).clip(-2, 4)[bins]
    ranked = []
    for side in _SIDES:
        for x, y in _standing_out(evidence, side):
            inside = _shares(bins[y : y + side, x : x + side])
            around = _shares(bins[max(y - side, 0) : y + 2 * side, max(x - side, 0) : x + 2 * side])
            likeness = [(np.sqrt(views) @ np.sqrt(shares)).max() for shares in (inside, around)]
            place = Place(x + (side - 1) / 2, y + (side - 1) / 2, _LENGTH_PER_SIDE * side)
            ranked.append((likeness[0] - likeness[1] / 2, place))
    return (place for _, place in sorted(ranked, reverse=True))


def _colours(portrait: Portrait) -> Floats:
    """A view's histogram, spread by the lights under which it might be seen."""
    level, mask = portrait.at_size(min(portrait.size, _PIXELS**0.5))
    pixels = level.rgb[mask] if mask.any() else level.rgb.reshape(-1, 3)
    return _shares(_bins(under_lights(pixels)))


def _bins(rgb: Floats) -> Bins:
    brightest = np.maximum(np.maximum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])
    shades = np.minimum(brightest * _SHADES, _SHADES - 1).astype(np.intp)
    return np.asarray(shades * COLOUR_BINS + colour_bins(rgb))


def _shares(bins: Bins) -> Floats:
    return np.bincount(bins.ravel(), minlength=_SHADES * COLOUR_BINS) / bins.size


def _standing_out(evidence: Floats, side: int) -> list[tuple[int, int]]:
    """The top left corners of the squares whose evidence most exceeds their surroundings'."""
    if min(evidence.shape) < side:
        return []
    step = side // 2
    height, width = (length // step for length in evidence.shape)
    cells = evidence[: height * step, : width * step].reshape(height, step, width, step)
    means = cells.mean(axis=(1, 3))
    inner = _window_view(means, 2, 0).mean(axis=(2, 3))
    contrast = inner - _window_view(means, 6, 2).mean(axis=(2, 3)) / 2
    rows, columns = np.nonzero(contrast >= _window_view(contrast, 3, 1).max(axis=(2, 3)))
    best = np.argsort(-contrast[rows, columns], kind="stable")[:_PEAKS]
    return [(int(columns[i]) * step, int(rows[i]) * step) for i in best]


def _window_view(values: Floats, side: int, margin: int) -> Floats:
    return np.lib.stride_tricks.sliding_window_view(np.pad(values, margin, "edge"), (side, side))
