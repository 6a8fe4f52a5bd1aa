"""Drawings of a calibration: a board's corners, the plane's axes, and the coverage."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from coherency_rs._base.geometry import Floats
from coherency_rs._draw.axes import draw_axes, seen_axes
from coherency_rs._draw.pen import INK, Colour, colour_of
from coherency_rs._io.pictures import Picture, path_of, read_pixels, to_rgb8
from coherency_rs.camera import Camera

_USED: Colour = (255, 220, 40)
_LEFT_OUT: Colour = (255, 60, 200)
_MISSED, _COVERED = (150, 60, 60), (235, 235, 235)


def draw_corners(image: Picture, corners: Floats, is_used: bool) -> Image.Image:
    canvas = Image.fromarray(to_rgb8(read_pixels(image)))
    _dots(canvas, corners, _USED if is_used else _LEFT_OUT)
    return canvas


def draw_plane(image: Picture, camera: Camera) -> Image.Image:
    """The picture, with the axes of the camera's plane if it has one."""
    canvas = Image.fromarray(to_rgb8(read_pixels(image)))
    camera.check_size(canvas.size, path_of(image) or "image")
    if camera.plane is not None:
        side = max(canvas.size)
        axes = seen_axes(camera, camera.plane, side / 7)
        draw_axes(canvas, axes, max(2, side / 250), max(12, side // 30))
    return canvas


def draw_coverage(
    size: tuple[int, int], corners: Sequence[Floats], covered: NDArray[np.bool_]
) -> Image.Image:
    """Each picture's corners in their own colour, over a grid that is dark where none was near."""
    places = np.where(covered[..., None], _COVERED, _MISSED).astype(np.uint8)
    canvas = Image.fromarray(places).resize(size, Image.Resampling.NEAREST)
    for number, each in enumerate(corners):
        _dots(canvas, each, colour_of(number))
    return canvas


def _dots(canvas: Image.Image, points: Floats, colour: Colour) -> None:
    pen, radius = ImageDraw.Draw(canvas), max(2.5, max(canvas.size) / 250)
    for x, y in points.tolist():
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), colour, INK)
