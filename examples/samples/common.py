"""Pasting pictures into a scene, and writing files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from coherency_rs._io.video_writing import writing_video
from coherency_rs.demo.desk import place
from coherency_rs.drawing import save_picture
from coherency_rs.suite.render import Camera, render
from numpy.typing import ArrayLike, NDArray
from PIL import Image

Pixels = NDArray[np.uint8]
#: An RGBA picture, and its x, y, angle and scale in a scene.
Pose = tuple[Pixels, float, float, float, float]

FRAMES_A_SECOND = 25


def plain(width: int, height: int, colour: ArrayLike) -> Pixels:
    return np.full((height, width, 3), colour, np.uint8)


def scene(background: Pixels, poses: Iterable[Pose]) -> Pixels:
    """The pictures on the background, the last in front, under a camera's noise."""
    placements = [place("", *pose) for pose in poses]
    shot = render("", background, placements, Camera(noise=0.01), np.random.default_rng(0))
    return np.asarray(shot.image)


def save(pixels: Pixels, name: str) -> None:
    save_picture(Image.fromarray(pixels), Path(name))


def save_video(frames: Iterable[Pixels], name: str) -> None:
    with writing_video(Path(name), "") as write:
        for number, pixels in enumerate(frames):
            write(Image.fromarray(pixels), number / FRAMES_A_SECOND)
