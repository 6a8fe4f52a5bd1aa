"""The axes of a frame in space, as a camera sees them: x red, y green and z blue."""

import numpy as np
from PIL import Image, ImageDraw

from coherency_rs._base.geometry import Floats
from coherency_rs._draw.pen import INK, font_for, stroke
from coherency_rs.camera import Camera

_COLOURS = {"x": (255, 70, 60), "y": (60, 220, 80), "z": (80, 140, 255)}
#: A lens bends a line, so it is drawn through this many points.
_POINTS = 5


def seen_axes(camera: Camera, pose: Floats, pixels: float) -> Floats:
    """(3, n, 2): a line from the origin along each axis, about so long if seen squarely."""
    length = pixels * np.linalg.norm(pose[:3, 3]) / camera.matrix[0, 0]
    ends = pose[:3, 3] + length * pose[:3, :3].T
    return camera.project(np.linspace(pose[:3, 3], ends, _POINTS, axis=1))


def draw_axes(canvas: Image.Image, axes: Floats, width: float, letters: int = 0) -> None:
    """`letters` is the size of the names at their ends, or 0 for none."""
    for line, (name, colour) in reversed(list(zip(axes, _COLOURS.items(), strict=True))):
        if not np.isfinite(line).all():
            continue
        stroke(canvas, [line], colour, width)
        if letters:
            outward = line[-1] - line[0]
            x, y = line[-1] + outward / (np.linalg.norm(outward) or 1) * 0.7 * letters
            font = font_for(letters, True)
            pen = ImageDraw.Draw(canvas)
            pen.text((x, y), name, colour, font, anchor="mm", stroke_width=2, stroke_fill=INK)
