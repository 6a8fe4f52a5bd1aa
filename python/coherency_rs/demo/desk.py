"""The demo's scene: its objects among other things on a wooden desk."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from coherency_rs._base.geometry import translation
from coherency_rs.demo import things
from coherency_rs.suite import planar
from coherency_rs.suite.render import Camera, Cutout, Placement, render
from coherency_rs.suite.truth import Scene

SIZE = (1100, 640)

#: Name, x, y, angle and scale, from the back to the front.
_OBJECTS = (
    ("tea", 150, 175, 14, 1.15),
    ("tape", 470, 150, -17, 1.1),
    ("board", 800, 400, 32, 1.25),
    ("tea", 560, 455, -118, 0.85),
    ("stamp", 745, 120, 8, 0.8),
    ("stamp", 835, 135, -21, 0.8),
    ("tape", 1045, 545, 112, 0.8),
    ("key", 215, 470, 38, 1.0),
    ("board", 385, 345, 165, 0.6),
    ("stamp", 395, 560, 75, 0.6),
    ("key", 1000, 235, -100, 0.75),
)


def desk() -> Scene:
    """The same picture every time, with the truth about the objects in it."""
    rng = np.random.default_rng(7)
    objects = things.objects()
    others = [
        (things.page("#f1eee6", "Field notes", rng), 255, 425, -12, 1.15),
        (things.page("#dfe9ef", "Harvest", rng), 850, 160, 68, 1.1),
        (things.page("#f3e3b5", "Inventory", rng), 690, 590, 25, 0.9),
        (things.ruler(), 620, 290, 14, 1),
        (things.pencil("#d0412f"), 70, 470, 100, 1),
        (things.pencil("#3b7fc4"), 330, 45, 172, 0.9),
    ]
    for x, y, value in ((295, 215, "5"), (660, 215, "20"), (965, 395, "2"), (1005, 365, "50")):
        others.append((things.coin(("#c9ccd1", "#cf9560")[len(value) % 2], value), x, y, x, 1))
    for x, y, paint in ((640, 50, "#d0412f"), (845, 590, "#3aa08a"), (40, 50, "#efe6d2")):
        others.append((things.button(paint), x, y, y, 1))
    below = [place("", sketch.pixels(), *pose) for sketch, *pose in others]
    learned = [place(name, objects[name], *pose) for name, *pose in _OBJECTS]
    on_top = [place("", things.pencil("#e9b93a").pixels(), 860, 470, -62, 1)]
    picture = _wood(rng)
    for layer in (below[:3], below[3:]):
        picture = np.asarray(render("", _shaded(picture, layer), layer, Camera(), rng).image)
    front = learned + on_top
    scene = render("desk", _shaded(picture, front), front, Camera(noise=0.008), rng)
    return replace(scene, instances=scene.instances[: len(learned)])


def place(name: str, rgba: NDArray[np.uint8], *pose: float) -> Placement:
    """A picture with its middle at the pose's x and y, under its angle and scale."""
    x, y, angle, scale = pose
    view = Cutout(rgba[..., :3], rgba[..., 3] >= 128)
    centred = np.linalg.inv(translation(*planar.centre(view.size)))
    light = 1.02 - 0.16 * (x / SIZE[0] + y / SIZE[1]) / 2  # A warm lamp at the top left.
    gain = (light, light * 0.98, light * 0.94)
    return Placement(name, view, translation(x, y) @ planar.turn(angle, scale) @ centred, gain)


def _wood(rng: np.random.Generator) -> NDArray[np.uint8]:
    def noise(across: int, down: int) -> NDArray[np.float32]:
        coarse = Image.fromarray(rng.standard_normal((down, across), np.float32))
        return np.asarray(coarse.resize(SIZE, Image.Resampling.BICUBIC))

    y = np.arange(SIZE[1])[:, None]
    plank = y // 165
    grain = np.sin(y / 3 + 5 * noise(5, 9) + 9 * plank)
    tone = 1 + 0.05 * grain + 0.05 * noise(30, 420) + 0.05 * noise(4, 30) + 0.07 * np.sin(2 * plank)
    tone = np.where(y % 165 > 162, 0.5, tone)
    return np.asarray((tone[..., None] * (138, 98, 66)).clip(0, 255), np.uint8)


def _shaded(picture: NDArray[np.uint8], placements: list[Placement]) -> NDArray[np.uint8]:
    """The picture with the shadows that the placements will cast."""
    dark = [replace(each, gain=(0, 0, 0)) for each in placements]
    cover = render(
        "", np.full_like(picture, 255), dark, Camera(grey=True), np.random.default_rng(0)
    )
    soft = Image.fromarray(np.asarray(cover.image)).filter(ImageFilter.GaussianBlur(4))
    light = np.pad(np.asarray(soft, np.float32), ((4, 0), (3, 0)), "edge")[:-4, :-3] / 255
    return np.asarray(picture * (0.45 + 0.55 * light[..., None]), np.uint8)
