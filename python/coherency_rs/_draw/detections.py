"""Detections drawn on their picture."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from coherency_rs._base.geometry import Box, Floats
from coherency_rs._draw.axes import draw_axes, seen_axes
from coherency_rs._draw.pen import INK, Colour, closed, colour_of, font_for, one_line, stroke
from coherency_rs._io.pictures import Picture, read_pixels, to_rgb8
from coherency_rs.camera import Camera

#: Lines and letters have their base size on a picture this long, and grow with a longer one.
_BASE_SIDE = 900


class Mark(NamedTuple):
    """What is drawn of one detection."""

    name: str
    #: What follows the name in the label.
    detail: str
    #: The object's place in its model, which chooses the colour.
    number: int
    centre: Floats
    #: The middle of the top edge of the view's box.
    top: Floats
    #: The outline, and then the holes.
    contours: Sequence[Floats]
    bbox: Box
    #: The camera and `camera_from_object`, if there is a pose.
    posed: tuple[Camera, Floats] | None = None
    #: In place of the object's own.
    colour: Colour | None = None


def line_unit(canvas: Image.Image) -> float:
    """What lines and letters are scaled by on this picture."""
    return max(1.0, max(canvas.size) / _BASE_SIDE)


def draw_marks(image: Picture, marks: Sequence[Mark]) -> Image.Image:
    """Contours, a stroke from each centre towards the top of its view or else axes, and labels."""
    canvas = Image.fromarray(to_rgb8(read_pixels(image)))
    unit = line_unit(canvas)
    for mark in reversed(marks):
        upward = [] if mark.posed else [np.array([mark.centre, (mark.centre + mark.top) / 2])]
        side = max(mark.bbox[2] - mark.bbox[0], mark.bbox[3] - mark.bbox[1])
        width = min(2 * unit, max(1, side / 25))
        colour = mark.colour or colour_of(mark.number)
        stroke(canvas, [*map(closed, mark.contours), *upward], colour, width)
        if mark.posed:
            draw_axes(canvas, seen_axes(*mark.posed, 0.4 * side), width)
    taken = np.empty((0, 4))
    for mark in marks:
        taken = _label(canvas, mark, round(13 * unit), taken)
    return canvas


def _label(canvas: Image.Image, mark: Mark, size: int, taken: Floats) -> Floats:
    """Label a mark where that hides no other label, if there is such a place."""
    text, outline = one_line(mark.name) + mark.detail, mark.contours[0]
    font, pen = font_for(size, text.isascii()), ImageDraw.Draw(canvas)
    width, height = pen.textlength(text, font) + size * 0.7, size * 1.4
    _, y0, _, y1 = mark.bbox
    summit = outline[outline[:, 1] <= y0 + height, 0]
    middle = (summit.min() + summit.max()) / 2 if len(summit) else mark.centre[0]
    left = max(0, min(middle - width / 2, canvas.width - width))
    for top in (y0 - height - 2, y0 + 2, y1 - height - 2, y1 + 2):
        top = max(0, min(top, canvas.height - height))
        box = (left, top, left + width, top + height)
        if not ((taken[:, :2] < box[2:]) & (taken[:, 2:] > box[:2])).all(axis=1).any():
            pen.rounded_rectangle(box, size / 4, mark.colour or colour_of(mark.number), INK)
            pen.text((left + width / 2, top + height / 2), text, INK, font, anchor="mm")
            return np.vstack([taken, box])
    return taken
