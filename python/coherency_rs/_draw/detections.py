"""Detections drawn on their picture."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from coherency_rs._base.geometry import Box, Floats
from coherency_rs._draw.axes import draw_axes, seen_axes
from coherency_rs._draw.labels import Label, draw_labels
from coherency_rs._draw.pen import Colour, closed, colour_of, one_line, stroke
from coherency_rs._io.pictures import Picture, read_pixels, to_rgb8
from coherency_rs.camera import Camera

#: Lines and letters have their base size on a picture this long, and grow with a longer one.
_BASE_SIDE = 900


class Mark(NamedTuple):
    """What is drawn of one detection."""

    name: str
    #: What follows the name in the label: words such as an identity or a verdict, and last a
    #: number, which is the first to go in a crowd.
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
    draw_labels(canvas, list(map(_label, marks)), round(13 * unit))
    return canvas


def _label(mark: Mark) -> Label:
    name, (brief, _, _) = one_line(mark.name), mark.detail.rpartition(" ")
    texts = dict.fromkeys(filter(None, [name + mark.detail, name + brief, brief.strip("? ")]))
    # The key says whatever chooses the colour: the name, a verdict or an identity.
    entry = name + brief * (mark.colour is not None or "#" in brief)
    colour = mark.colour or colour_of(mark.number)
    return Label(list(texts), entry, colour, mark.bbox, mark.contours[0])
