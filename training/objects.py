"""Objects drawn at random: plain shapes, printed cards, textured patches and solids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import coherency_rs as co
import numpy as np
from coherency_rs._base.geometry import Floats
from coherency_rs.suite.backgrounds import clutter
from coherency_rs.suite.render import Cutout
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from training.augmentation import Bytes, pick, resampled, smooth_noise, to_bytes

#: The side of a drawn object's picture, in pixels.
SIDE = 128
#: For each variant of a solid: the order of its channels, its taper and its bend.
VARIANTS = (
    ((0, 1, 2), 0.0, 0.0),
    ((2, 0, 1), 0.3, 0.0),
    ((1, 2, 0), -0.3, 0.0),
    ((2, 1, 0), 0.0, 0.3),
    ((1, 0, 2), 0.0, -0.3),
    ((0, 2, 1), 0.25, 0.25),
)


def whole(pixels: Bytes) -> Cutout:
    return Cutout(pixels, np.ones(pixels.shape[:2], np.bool_))


def view_of(cutout: Cutout) -> co.View:
    """As a user would give it: without a mask where the object fills the picture."""
    mask = None if cutout.mask.all() else cutout.mask
    return co.View(cutout.pixels, mask, cutout.azimuth, cutout.elevation)


def variant(view: Cutout, number: int) -> Cutout:
    """Another object, made from this square view by bending it and exchanging its colours."""
    if number == 0:
        return view
    order, taper, bend = VARIANTS[number]
    half = (view.size[0] - 1) / 2
    y, x = (np.indices(view.mask.shape) / half - 1) * 1.12
    at = np.array((y + bend * (x * x - 0.4), -x * (1 + taper * y) + taper * (y * y - 0.4)))
    return resampled(replace(view, pixels=view.pixels[..., list(order)]), (at + 1) * half)


def crop(photo: Bytes, rng: Generator) -> tuple[Cutout, NDArray[np.int64]]:
    """A crop of any size and shape that is not blank, and its corner."""
    length = 32 * 2 ** rng.uniform(0, 2.9)
    size = rng.permutation([length, max(16, length * rng.uniform(0.45, 1))]).astype(int)
    corners = rng.integers(np.subtract(photo.shape[1::-1], size), size=(4, 2))
    crops = [photo[y : y + size[1], x : x + size[0]] for x, y in corners]
    best = int(np.argmax([piece.mean(2).std() for piece in crops]))
    return whole(crops[best].copy()), corners[best]


def silhouette(rng: Generator) -> NDArray[np.bool_]:
    """A polygon, a blob or a gear, perhaps long or with a hole."""
    kind, side = rng.integers(3), 4 * SIDE
    angles = np.linspace(0, 2 * np.pi, rng.integers(5, 11) if kind == 0 else 240, endpoint=False)
    if kind == 0:
        radii = rng.uniform(0.35, 1, len(angles))
    elif kind == 1:
        waves = [rng.normal(0, 0.16) * np.sin(k * angles + rng.uniform(0, 7)) for k in range(2, 6)]
        radii = 1 + np.sum(waves, 0)
    else:
        radii = 1 + rng.uniform(0.1, 0.25) * np.tanh(4 * np.sin(rng.integers(4, 11) * angles))
    points = np.column_stack((np.cos(angles), rng.uniform(0.5, 1) * np.sin(angles)))
    points *= (np.maximum(radii, 0.25) / radii.max())[:, None]
    canvas = Image.new("L", (side, side))
    for share, ink in (0.47, 255), (0.47 * rng.uniform(0.3, 0.6) * (rng.random() < 0.35), 0):
        ImageDraw.Draw(canvas).polygon(((points * share + 0.5) * side).ravel().tolist(), ink)
    return np.asarray(canvas.reduce(4)) > 127


def occluder(photos: Sequence[Bytes], rng: Generator) -> Cutout:
    """Something to stand in front of an object."""
    mask = ndimage.binary_fill_holes(silhouette(rng))
    return Cutout(pick(photos, rng)[100:, 100:][:SIDE, :SIDE], mask)


def plain_part(mask: NDArray[np.bool_], rng: Generator) -> Cutout:
    """A part of one colour or grey, flat or shaded, with its mask or on a plain ground."""
    colour = rng.uniform(10, 245, 3 if rng.random() < 0.6 else 1) * np.ones(3)
    pixels = colour * np.exp(0.12 * smooth_noise(mask.shape, 4, rng) * (rng.random() < 0.4))
    if rng.random() < 0.25:
        ground = (colour.mean() + rng.uniform(80, 170)) % 255
        return whole(to_bytes(np.where(mask[..., None], pixels, ground)))
    return Cutout(to_bytes(pixels), mask)


def graphic(rng: Generator) -> Cutout:
    """A card, label or printed part: a few plain marks and letters on one colour."""
    size = rng.permutation([SIDE, int(rng.uniform(32, SIDE))])
    palette = [*rng.integers(256, size=(2, 3)).tolist(), [20] * 3, [240] * 3]
    ground, *inks = (tuple(palette[i]) for i in rng.permutation(4))
    canvas = Image.new("RGB", (3 * size).tolist(), ground)
    pen = ImageDraw.Draw(canvas)
    for _ in range(rng.integers(2, 8)):
        x, y = 3 * size * rng.uniform(0.15, 0.85, 2)
        radius = 3 * size.min() * rng.uniform(0.08, 0.3)
        ink, kind = inks[rng.integers(3)], rng.random()
        if kind < 0.25:
            letters = "".join(rng.choice(list("ABEGKMORSTX0147-"), rng.integers(1, 5)))
            pen.text((x, y), letters, ink, font_size=2 * radius, anchor="mm", stroke_width=2)
        elif kind < 0.4:
            pen.line((0, y, canvas.width, y), ink, int(radius / 2))
        else:
            angle = rng.uniform(0, 360) * (rng.random() < 0.5)
            pen.regular_polygon((x, y, radius), int(rng.choice((3, 4, 4, 24))), angle, ink)
    card = whole(np.asarray(canvas.reduce(3)))
    if rng.random() < 0.4:
        return replace(card, mask=np.asarray(Image.fromarray(silhouette(rng)).resize(card.size)))
    return card


@dataclass(frozen=True, eq=False)
class Solid:
    """A printed can, box or bottle on a turntable, seen from the side and lit from the camera."""

    #: (n, 2): points round a convex horizontal section, within the unit circle.
    section: Floats
    #: For each row of the picture, the size of the section there.
    profile: Floats
    #: (rows, n, 3): the colour at each point of the surface.
    surface: Bytes

    @classmethod
    def draw(cls, rng: Generator) -> "Solid":
        angles = np.linspace(0, 2 * np.pi, 3 * SIDE, endpoint=False)
        circle = np.column_stack((np.sin(angles), np.cos(angles)))
        # A superellipse: round at a power of 2, and a box at 8.
        section = circle / np.linalg.norm(circle, rng.choice((2, 3, 8)), axis=1, keepdims=True)
        section *= (1, rng.uniform(0.5, 1))
        section *= rng.uniform(0.55, 0.9) / np.hypot(*section.T).max()
        neck = (rng.uniform(0.35, 1), 1)
        profile = np.interp(np.arange(SIDE), (0.1 * SIDE, 0.4 * SIDE), neck)
        tint = rng.uniform(0.5, 1.3, 3)
        return cls(section, profile, to_bytes(clutter((len(angles), SIDE), rng) * tint))

    def view(self, azimuth: float) -> Cutout:
        turn = np.radians(azimuth)
        x = self.section @ (np.cos(turn), -np.sin(turn))
        step = np.roll(x, -1) - x
        facing = step / np.hypot(*(np.roll(self.section, -1, 0) - self.section).T)
        front = np.flatnonzero(step > 0)
        front = front[np.argsort(x[front])]
        across = np.linspace(-1, 1, SIDE) / self.profile[:, None]
        point = front[np.searchsorted(x[front], across).clip(max=len(front) - 1)]
        mask = (across >= x.min()) & (across <= x.max())
        mask[:4] = mask[-4:] = False
        lit = self.surface[np.arange(SIDE)[:, None], point] * (0.6 + 0.4 * facing[point, None])
        return Cutout(to_bytes(lit), mask, azimuth)
