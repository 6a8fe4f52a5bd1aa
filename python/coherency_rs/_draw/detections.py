"""Detections drawn on their picture."""

import numpy as np
from PIL import Image, ImageDraw

from coherency_rs._base.geometry import Floats
from coherency_rs._draw.pen import INK, Colour, closed, colour_of, font_for, one_line, stroke
from coherency_rs._io.pictures import Picture, read_pixels, to_rgb8
from coherency_rs.detections import Detection, Detections

#: Lines and letters have their base size on a picture this long, and grow with a longer one.
_BASE_SIDE = 900


def draw_detections(image: Picture, detections: Detections) -> Image.Image:
    """Outlines, a stroke from each centre towards the top of its view, and labels."""
    canvas = Image.fromarray(to_rgb8(read_pixels(image)))
    unit = max(1.0, max(canvas.size) / _BASE_SIDE)
    colours = [colour_of(detections.categories.index(found.name)) for found in detections]
    for found, colour in reversed(list(zip(detections, colours, strict=True))):
        centre, top = np.array([found.x, found.y]), found.corners[:2].mean(axis=0)
        lines = [closed(found.outline), np.array([centre, centre + (top - centre) / 2])]
        side = max(found.bbox[2] - found.bbox[0], found.bbox[3] - found.bbox[1])
        stroke(canvas, lines, colour, min(2 * unit, max(1, side / 25)))
    taken = np.empty((0, 4))
    for found, colour in zip(detections, colours, strict=True):
        taken = _label(canvas, found, colour, round(13 * unit), taken)
    return canvas


def _label(
    canvas: Image.Image, found: Detection, colour: Colour, size: int, taken: Floats
) -> Floats:
    """Label a detection where that hides no other label, if there is such a place."""
    text = f"{one_line(found.name)}{'?' if found.look_alikes else ''} {found.score:.2f}"
    font, pen = font_for(size, text.isascii()), ImageDraw.Draw(canvas)
    width, height = pen.textlength(text, font) + size * 0.7, size * 1.4
    _, y0, _, y1 = found.bbox
    summit = found.outline[found.outline[:, 1] <= y0 + height, 0]
    middle = (summit.min() + summit.max()) / 2 if len(summit) else found.x
    left = max(0, min(middle - width / 2, canvas.width - width))
    for top in (y0 - height - 2, y0 + 2, y1 - height - 2, y1 + 2):
        top = max(0, min(top, canvas.height - height))
        box = (left, top, left + width, top + height)
        if not ((taken[:, :2] < box[2:]) & (taken[:, 2:] > box[:2])).all(axis=1).any():
            pen.rounded_rectangle(box, size / 4, colour, INK)
            pen.text((left + width / 2, top + height / 2), text, INK, font, anchor="mm")
            return np.vstack([taken, box])
    return taken
