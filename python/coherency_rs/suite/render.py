"""Paste views onto a background, under Parks's models of light, occlusion and noise.

The models are those of sections 6.4 to 6.6 of his thesis. Every number that places an object is
kept as its truth, so the truth is exact.
"""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from coherency_rs._base.geometry import Floats, project, translation
from coherency_rs._io.pictures import to_rgb8
from coherency_rs.errors import InputError
from coherency_rs.suite import planar
from coherency_rs.suite.truth import Instance, Scene
from coherency_rs.views import View

#: Objects are drawn this many times too large and averaged down, as a sensor's pixels would.
_OVERSAMPLING = 4
#: A large object is drawn in bands of this many pixels, to bound what oversampling takes.
_BAND_PIXELS = 1 << 18
#: The side of an occluder's blocks of noise, in view pixels.
_BLOCK = 2
#: An instance that shows less than this share is neither asked for nor held against a detector.
_MIN_VISIBLE = 0.25


@dataclass(frozen=True, eq=False)
class Cutout:
    """A view ready to paste: (H, W, 3) bytes, an (H, W) mask, and its viewpoint."""

    pixels: NDArray[np.uint8]
    mask: NDArray[np.bool_]
    azimuth: float | None = None
    elevation: float | None = None

    @classmethod
    def of(cls, view: View) -> "Cutout":
        pixels, mask = view.read()
        whole = np.ones(pixels.shape[:2], np.bool_) if mask is None else mask
        return cls(to_rgb8(pixels), whole, view.azimuth, view.elevation)

    @property
    def size(self) -> tuple[int, int]:
        return self.mask.shape[1], self.mask.shape[0]

    def rim(self) -> Floats:
        """Outer corners of each row's first and last pixel: they span the mask's convex hull."""
        rows = np.flatnonzero(self.mask.any(1))
        left = self.mask[rows].argmax(1) - 0.5
        right = self.size[0] - self.mask[rows, ::-1].argmax(1) - 0.5
        return np.concatenate(
            [np.column_stack((x, rows + dy)) for x in (left, right) for dy in (-0.5, 0.5)]
        )


@dataclass(frozen=True, eq=False)
class Placement:
    """One view, where it goes, and what happens to it."""

    name: str
    view: Cutout
    scene_from_view: Floats
    #: Multiplies red, green and blue, up to white (Parks's contrast).
    gain: tuple[float, float, float] = (1.0, 1.0, 1.0)
    #: A gain at the centre of the mask's box, falling linearly to 1 at the ellipse in that box.
    spotlight: float = 1.0
    #: Quadrants of the mask's box to cover with noise: 0 and 1 above, 2 and 3 below.
    hidden: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Camera:
    """What happens to the whole picture, in this order."""

    #: Standard deviation of a Gaussian blur, in pixels.
    blur: float = 0.0
    grey: bool = False
    #: Standard deviation of Gaussian noise on each channel, as a fraction of white.
    noise: float = 0.0
    #: JPEG quality from 1 to 100, or None for no compression.
    jpeg: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.blur <= 100:
            raise InputError(f"blur must be from 0 to 100 pixels, not {self.blur}")
        if not 0 <= self.noise <= 1:
            raise InputError(f"noise is a fraction of white, from 0 to 1, not {self.noise}")
        if self.jpeg is not None and not 1 <= self.jpeg <= 100:
            raise InputError(f"jpeg quality must be from 1 to 100, not {self.jpeg}")

    def shoot(self, pixels: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
        if self.blur:
            pixels = np.array(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(self.blur)))
        if self.grey:
            pixels = np.array(Image.fromarray(pixels).convert("L"))
        if self.noise:
            noise = rng.standard_normal(pixels.shape, np.float32) * np.float32(255 * self.noise)
            pixels = _to_bytes(pixels + noise)
        if self.jpeg is not None:
            file = io.BytesIO()
            Image.fromarray(pixels).save(file, "JPEG", quality=self.jpeg)
            pixels = np.array(Image.open(file))
        return pixels


def render(
    name: str,
    background: NDArray[np.uint8],
    placements: Sequence[Placement],
    camera: Camera,
    rng: np.random.Generator,
) -> Scene:
    """Paste the placements, the last in front, on a copy of an RGB background."""
    canvas = background.copy()
    # 1 + the index of the placement whose own surface each pixel shows, or 0.
    owner = np.zeros(canvas.shape[:2], np.int32)
    whole = [
        _paste(canvas, owner, number, placement, rng)
        for number, placement in enumerate(placements, 1)
    ]
    shown = np.bincount(owner.ravel(), minlength=len(placements) + 1)[1:].tolist()
    instances = tuple(
        _truth(placement, share * seen / max(area, 1))
        for placement, (area, share), seen in zip(placements, whole, shown, strict=True)
    )
    return Scene(name, camera.shoot(canvas, rng), instances)


def _truth(placement: Placement, visible: float) -> Instance:
    view = placement.view
    return Instance(
        name=placement.name,
        bbox=planar.bounds(project(placement.scene_from_view, view.rim())),
        crowd=visible < _MIN_VISIBLE,
        transform=placement.scene_from_view,
        view_size=view.size,
        azimuth=view.azimuth,
        elevation=view.elevation,
        visible=visible,
    )


def _paste(
    canvas: NDArray[np.uint8],
    owner: NDArray[np.int32],
    number: int,
    placement: Placement,
    rng: np.random.Generator,
) -> tuple[int, float]:
    """Draw one placement. Returns the pixels that it took, and the share of it that they show."""
    sprite, view_from_sprite, uncovered = _dress(placement, rng)
    scene_from_sprite = placement.scene_from_view @ view_from_sprite
    height, width = canvas.shape[:2]
    reach = planar.bounds(project(scene_from_sprite, planar.frame(sprite.size)))
    x0, y0 = max(0, math.floor(reach[0])), max(0, math.floor(reach[1]))
    x1, y1 = min(width, math.ceil(reach[2]) + 1), min(height, math.ceil(reach[3]) + 1)
    if x0 >= x1 or y0 >= y1:
        return 0, 0.0
    band = max(1, _BAND_PIXELS // (x1 - x0))
    patch = np.concatenate(
        [
            _warp(sprite, translation(-x0, -y) @ scene_from_sprite, (x1 - x0, min(band, y1 - y)))
            for y in range(y0, y1, band)
        ]
    )
    behind = canvas[y0:y1, x0:x1]
    clear = (255 - patch[..., 3:]).astype(np.uint16)
    behind[:] = np.minimum(patch[..., :3] + (behind * clear + 127) // 255, 255)
    taken = patch[..., 3] >= 128
    owner[y0:y1, x0:x1][taken] = number
    x, y = project(placement.scene_from_view, uncovered).T
    inside = (x >= -0.5) & (x < width - 0.5) & (y >= -0.5) & (y < height - 0.5)
    return int(taken.sum()), int(inside.sum()) / int(placement.view.mask.sum())


def _dress(placement: Placement, rng: np.random.Generator) -> tuple[Image.Image, Floats, Floats]:
    """Light and cover a view's mask box.

    Returns it with premultiplied alpha and a clear rim, the transform from that to the view, and
    the (x, y) in the view of the mask's pixels that stay uncovered.
    """
    view = placement.view
    rows, columns = np.flatnonzero(view.mask.any(1)), np.flatnonzero(view.mask.any(0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    mask = view.mask[box]
    height, width = mask.shape
    sprite = np.zeros((height + 2, width + 2, 4), np.uint8)
    inner = sprite[1:-1, 1:-1]
    inner[..., :3] = _light(view.pixels[box], placement)
    inner[..., 3] = 255
    inner[~mask] = 0
    y, x = np.nonzero(mask)
    if placement.hidden:
        row, column = math.ceil(np.median(y)), math.ceil(np.median(x))
        quadrant = 2 * (np.arange(height) >= row)[:, None] + (np.arange(width) >= column)
        cover = np.isin(quadrant, placement.hidden)
        blocks = rng.integers(256, size=(height // _BLOCK + 1, width // _BLOCK + 1, 4))
        blocks[..., 3] = 255
        inner[cover] = blocks.repeat(_BLOCK, 0).repeat(_BLOCK, 1)[:height, :width][cover]
        y, x = np.nonzero(mask & ~cover)
    return (
        Image.frombytes("RGBa", (width + 2, height + 2), sprite.tobytes()),
        translation(columns[0] - 1, rows[0] - 1),
        np.column_stack((x + columns[0], y + rows[0])).astype(np.float64),
    )


def _light(pixels: NDArray[np.uint8], placement: Placement) -> NDArray[np.uint8]:
    if placement.gain == (1, 1, 1) and placement.spotlight == 1:
        return pixels
    y, x = ((2 * np.arange(side, dtype=np.float32) + 1) / side - 1 for side in pixels.shape[:2])
    beam = 1 + (placement.spotlight - 1) * np.maximum(1 - np.hypot(y[:, None], x), 0)
    return _to_bytes(pixels * beam[..., None] * np.array(placement.gain, np.float32))


def _warp(
    sprite: Image.Image, patch_from_sprite: Floats, size: tuple[int, int]
) -> NDArray[np.uint8]:
    """Resample a sprite, which has a clear rim, onto a patch of this width and height."""
    _, _, scale = planar.pose(patch_from_sprite, sprite.size)
    fine_from_sprite = planar.resize(_OVERSAMPLING) @ patch_from_sprite
    if (shrink := math.floor(1 / (scale * _OVERSAMPLING))) > 1:
        # Even the fine samples would skip pixels. Average first, with a rim of whole blocks.
        right, bottom = ((side // shrink + 2) * shrink for side in sprite.size)
        sprite = sprite.crop((-shrink, -shrink, right, bottom)).reduce(shrink)
        fine_from_sprite = fine_from_sprite @ translation(-shrink, -shrink) @ planar.resize(shrink)
    # Pillow puts the first pixel's centre at (0.5, 0.5).
    inverse = translation(0.5, 0.5) @ np.linalg.inv(fine_from_sprite) @ translation(-0.5, -0.5)
    flat = not patch_from_sprite[2, :2].any()
    fine = sprite.transform(
        (size[0] * _OVERSAMPLING, size[1] * _OVERSAMPLING),
        Image.Transform.AFFINE if flat else Image.Transform.PERSPECTIVE,
        (inverse / inverse[2, 2]).ravel()[: 6 if flat else 8].tolist(),
        Image.Resampling.BILINEAR,
    )
    return np.asarray(fine.reduce(_OVERSAMPLING))


def _to_bytes(values: NDArray[np.floating]) -> NDArray[np.uint8]:
    return np.asarray(np.clip(values + 0.5, 0, 255), np.uint8)
