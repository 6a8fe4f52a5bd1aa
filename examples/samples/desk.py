"""The demo's five objects and its desk, and two smaller photographs and a video of it."""

import numpy as np
from coherency_rs.demo import desk, objects

from examples.samples.common import save, save_video


def write() -> None:
    for name, picture in objects().items():
        save(picture, f"objects/{name}.png")
    pixels = np.asarray(desk().image)
    save(pixels, "desk.png")
    save(pixels[:320, :640], "photos/left.jpg")
    save(pixels[240:560, 460:], "photos/right.jpg")
    save_video((pixels[20:300, left : left + 400] for left in range(0, 300, 12)), "pan.mp4")
