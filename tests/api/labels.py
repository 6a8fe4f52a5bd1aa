"""Drawn labels, good and faulty, and shots of them with known poses."""

import io

import numpy as np
from coherency_rs._base.geometry import translation
from PIL import Image, ImageDraw, ImageFont

SIZE = (200, 130)
GROUND = (60, 75, 70)
BLUE, RED, GREEN = (30, 110, 170), (190, 40, 50), (40, 150, 60)
#: Where the label has these, in its own pixels.
DIGIT, CODE, BLANK = (34, 68), (14, 92, 110, 116), (150, 104)


def label(dose="10", code="2031-04", band=BLUE, dot=None, mark=None):
    """`mark` is given the pen, to draw a fault with."""
    picture = Image.new("RGBA", SIZE)
    pen = ImageDraw.Draw(picture)
    pen.rounded_rectangle((10, 10, 189, 119), 9, (238, 236, 226))
    pen.rectangle((10, 20, 189, 46), band)
    pen.text((20, 22), "Coherol", "white", ImageFont.load_default(20))
    pen.ellipse((140, 54, 174, 88), dot or band)
    for place, letter in enumerate(f"{dose} mg"):
        pen.text(
            (24 + 20 * place - 12 * (place > 2), 52), letter, "black", ImageFont.load_default(28)
        )
    pen.text((20, 95), code, "black", ImageFont.load_default(15))
    if mark:
        mark(pen)
    return picture


def pose(x=160, y=140, angle=0, scale=1):
    """From the label's pixels to the scene's."""
    cos, sin = scale * np.cos(np.radians(angle)), scale * np.sin(np.radians(angle))
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    return translation(x, y) @ turn @ translation(*(1 - np.array(SIZE)) / 2)


def shoot(*placed, size=(320, 280), ground=GROUND, exposure=0.9, noise=3, seed=0):
    """A JPEG of (label, pose) pairs, on a colour or on a picture."""
    rng = np.random.default_rng(seed)
    scene = Image.fromarray(np.broadcast_to(np.uint8(ground), (*size[::-1], 3))).convert("RGBA")
    for picture, transform in placed:
        back = translation(0.5, 0.5) @ np.linalg.inv(transform) @ translation(-0.5, -0.5)
        numbers = (back / back[2, 2]).ravel()[:8].tolist()
        scene.alpha_composite(picture.transform(size, Image.PERSPECTIVE, numbers, Image.BICUBIC))
    levels = np.asarray(scene)[..., :3] * exposure + rng.normal(0, noise, (*size[::-1], 3))
    file = io.BytesIO()
    Image.fromarray(levels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=88)
    return np.asarray(Image.open(file))


def anywhere(picture, seed, **options):
    """A shot at a random pose and exposure, and that pose."""
    rng = np.random.default_rng(seed)
    where = pose(
        *rng.uniform((154, 134), (166, 146)), rng.uniform(-180, 180), rng.uniform(0.9, 1.1)
    )
    return shoot((picture, where), exposure=rng.uniform(0.6, 1), seed=seed, **options), where


def stain(pen):
    x, y = BLANK
    pen.ellipse((x - 5, y - 5, x + 5, y + 5), (190, 160, 110))
