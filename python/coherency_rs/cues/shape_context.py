"""Shape context on grey or colour contours (Furesjö, sections 2.6.1, 4.1 and 5.1).

A contour point is described by a log-polar histogram of the contour points around it, 5 radii by
12 angles, and matched by chi-squared. Each match votes for the object's centre in bins 10 pixels
wide; the votes are smoothed and their peaks proposed.

The thesis looks for upright objects at three sizes. Here each histogram is turned with the contour
and the vote carries that turn, and every level of the scene is searched.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coherency_rs import _core
from coherency_rs._base.extras import opencv
from coherency_rs.cues.cue import Floats, Level, Points, Portrait, Proposal, Scene, as_points
from coherency_rs.cues.focal_colours import back_project, colour_votes, dominant_colour
from coherency_rs.cues.sampling import blur, derivative, spread

#: Views are learned at this `Portrait.size`, and a histogram reaches a little over half as far.
SIZE = 36.0
RADIUS = 22.0
#: Canny's smoothing, and his two thresholds in contrast per pixel. A membership map steps from 0
#: to 1 at a contour, so its weaker edges are only shading.
_EDGE_SIGMA = 1.0
_GREY_THRESHOLDS = (0.015, 0.035)
_COLOUR_THRESHOLDS = (0.05, 0.12)
#: Contour points described per view, and one in this many of a scene's.
_VIEW_POINTS = 100
_SCENE_STRIDE = 2
#: A greater chi-squared distance is no match.
_MAX_DISTANCE = 0.3
#: The vote space: the thesis's bins of position, and bins of angle.
_BIN_WIDTH = 10.0
_ANGLE_BINS = 12
#: A peak is proposed with this share of the votes that a perfect instance would get.
_MIN_SHARE = 0.1
#: Chance peaks are many, so a view gets this many for each 640 x 480 pixels of a level.
_PEAKS = 4


@dataclass(frozen=True)
class Contours:
    """Edge points, and the unit gradient at each."""

    points: Points
    normals: Points

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: slice | NDArray[np.intp] | NDArray[np.bool_]) -> "Contours":
        return Contours(self.points[index], self.normals[index])

    def contexts(self, around: "Contours", radius: float) -> NDArray[np.float32]:
        """The shape context of each point: a histogram of `around` that sums to 1."""
        points, normals = self.points.astype(np.complex64), self.normals.astype(np.complex64)
        return _core.shape_contexts(points, normals, around.points.astype(np.complex64), radius)


def canny(picture: Floats, thresholds: tuple[float, float] = _GREY_THRESHOLDS) -> Contours:
    """The edges of a one-channel picture from 0 to 1."""
    smooth = blur(picture, _EDGE_SIGMA)
    along_x, along_y = derivative(smooth, 1, 0), derivative(smooth, 0, 1)
    unit = 2**14  # Canny takes 16-bit gradients
    edges = opencv().Canny(
        (along_x * unit).astype(np.int16),
        (along_y * unit).astype(np.int16),
        *(threshold * unit for threshold in thresholds),
        L2gradient=True,
    )
    where = np.nonzero(edges)
    gradient = as_points(along_y[where], along_x[where])
    return Contours(as_points(*where), gradient / np.abs(gradient))


def colour_contours(rgb: Floats, colour: str) -> Contours:
    """The edges of a focal colour's membership map. Their normals point into the colour."""
    return canny(back_project(rgb, colour), _COLOUR_THRESHOLDS)


def hough_peaks(centres: Points, turns: Points, count: int) -> Iterator[NDArray[np.bool_]]:
    """Which votes make up each of the `count` highest peaks over position and angle."""
    if not len(centres):
        return
    places = np.stack(
        [
            (centres.real - centres.real.min()) / _BIN_WIDTH,
            (centres.imag - centres.imag.min()) / _BIN_WIDTH,
            np.angle(turns) / math.tau * _ANGLE_BINS,
        ]
    )
    bins = np.floor(places).astype(np.intp) + np.array([[1], [1], [0]])
    bins[2] %= _ANGLE_BINS
    shape = (bins[0].max() + 2, bins[1].max() + 2, _ANGLE_BINS)
    space = np.bincount(np.ravel_multi_index(tuple(bins), shape), minlength=math.prod(shape))
    space = space.reshape(shape)
    # Summing 2 x 2 x 2 bins smooths the space, so that no peak is split by a bin's edge.
    for axis in range(3):
        space = space + np.roll(space, -1, axis)
    for _ in range(count):
        x, y, angle = np.unravel_index(space.argmax(), shape)
        if space[x, y, angle] == 0:
            return
        offsets = bins - np.array([[x], [y], [angle]])
        offsets[2] %= _ANGLE_BINS
        yield ((offsets >= 0) & (offsets <= 1)).all(axis=0)
        angles = np.arange(angle - 1, angle + 2) % _ANGLE_BINS
        space[max(x - 1, 0) : x + 2, max(y - 1, 0) : y + 2, angles] = 0


@dataclass(frozen=True)
class _Shape:
    colour: str | None  # None for grey contours
    offsets: Points  # from each described point to the centre
    normals: Points
    contexts: NDArray[np.float32]
    centre: complex  # in the portrait
    shrink: float  # portrait pixels per pixel of `offsets`
    perfect_votes: float


@dataclass(frozen=True)
class ShapeContext:
    """For plain views, by the contours of their focal colour or of brightness.

    Needs the `cues` extra.
    """

    coloured: bool = True

    def suits(self, portrait: Portrait) -> bool:
        """Colour contours suit a view of one focal colour, and grey ones the others."""
        return (_focal_colour(portrait) is not None) == self.coloured

    def learn(self, portrait: Portrait) -> _Shape | None:
        colour = _focal_colour(portrait) if self.coloured else None
        if self.coloured and colour is None:
            return None
        level, mask = portrait.at_size(SIZE)
        margin = math.ceil(4 * _EDGE_SIGMA)
        if colour is None:
            # The outline is an edge on most backgrounds, so learn it on one that contrasts.
            ground = float(level.grey.mean() < 0.5)
            picture = np.pad(np.where(mask, level.grey, ground), margin, constant_values=ground)
            edges = canny(picture)
        else:
            edges = colour_contours(
                np.pad(level.rgb * mask[..., None], ((margin,) * 2, (margin,) * 2, (0, 0))), colour
            )
        if len(edges) < _VIEW_POINTS // 4:
            return None
        described = edges[spread(np.arange(len(edges)), _VIEW_POINTS)]
        if colour is None:
            # Whether the background is the brighter side is not known: learn both.
            both = np.concatenate([described.normals, -described.normals])
            described = Contours(np.tile(described.points, 2), both)
        centre = complex(edges.points.mean())
        return _Shape(
            colour,
            centre - described.points,
            described.normals,
            described.contexts(edges, RADIUS),
            level.to_original(centre - margin * (1 + 1j)),
            level.shrink,
            len(edges) / _SCENE_STRIDE,
        )

    def propose(self, features: Sequence[_Shape], scene: Scene) -> Iterator[Proposal]:
        for level in scene.levels(SIZE):
            # Only the colours that a wanted view has are projected back.
            for colour in dict.fromkeys(shape.colour for shape in features):
                edges = canny(level.grey) if colour is None else colour_contours(level.rgb, colour)
                seen = edges[::_SCENE_STRIDE]
                contexts = seen.contexts(edges, RADIUS)
                for index, shape in enumerate(features):
                    if shape.colour == colour:
                        yield from _vote(index, shape, seen, contexts, level)


def _focal_colour(portrait: Portrait) -> str | None:
    pixels = portrait.rgba[portrait.mask][:, :3] / np.float32(255)
    return dominant_colour(colour_votes(pixels)) if len(pixels) else None


def _vote(
    index: int, shape: _Shape, seen: Contours, contexts: NDArray[np.float32], level: Level
) -> Iterator[Proposal]:
    nearest, distances = _core.nearest_chi_squared(contexts, shape.contexts)
    matched = distances < _MAX_DISTANCE
    nearest, seen = nearest[matched], seen[matched]
    turns = seen.normals / shape.normals[nearest]
    centres = seen.points + turns * shape.offsets[nearest]
    for votes in hough_peaks(centres, turns, _PEAKS * math.ceil(level.grey.size / (640 * 480))):
        share = np.count_nonzero(votes) / shape.perfect_votes
        if share < _MIN_SHARE:
            return
        turn = np.exp(1j * np.angle(turns[votes].sum()))
        centre = np.mean(seen.points[votes] + turn * shape.offsets[nearest[votes]])
        turn *= level.shrink / shape.shrink
        yield Proposal(index, turn, level.to_original(centre) - turn * shape.centre, float(share))
