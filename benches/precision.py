"""How exact poses are: of tightly masked parts, and of real parts beside OpenCV's ECC.

An error is the distance of a corner of the part's box from its true place, in scene pixels.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import coherency_rs as co
import numpy as np
from coherency_rs._base.geometry import Floats, project, translation
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from benches import common
from benches.sets import PART_SIDE, busiest_crop
from training import data
from training.split import SCORING

#: The worst corner of a tightly masked part in its own reference.
OWN_TARGET = 0.05
NOISE = 2.0
#: Shapes are sampled this many times along each side of a pixel.
_OVERSAMPLING = 6
#: The standard deviations of the lens's blur, and how far inside the true edge the mask lies.
BLURS, INSETS = (0.0, 0.7, 1.2), (0.0, 1.0)
#: ECC starts this far from the truth, in pixels.
_ECC_START = 0.3
#: Its rigid motion cannot reach a quarter turn.
_ECC_TURN = math.radians(80)

Bytes = NDArray[np.uint8]
#: How far inside a shape each (x, y) lies. The shape spans about -1 to 1.
Shape = Callable[[Floats, Floats], Floats]


def _box(x: Floats, y: Floats, width: float, height: float) -> Floats:
    return np.minimum(width - np.abs(x), height - np.abs(y))


def bracket(x: Floats, y: Floats) -> Floats:
    arms = np.maximum(_box(x + 0.7, y, 0.3, 0.8), _box(x, y - 0.55, 1, 0.25))
    return np.minimum(arms, np.hypot(x + 0.7, y + 0.45) - 0.15)


def lever(x: Floats, y: Floats) -> Floats:
    ends = np.maximum(0.45 - np.hypot(x + 0.55, y), 0.25 - np.hypot(x - 0.75, y - 0.2))
    return np.minimum(np.maximum(ends, _box(x, y - 0.1, 0.7, 0.12)), np.hypot(x + 0.55, y) - 0.2)


def wedge(x: Floats, y: Floats) -> Floats:
    return np.minimum(_box(x, y, 1, 0.7), (0.5 - 0.5 * x + y) / math.hypot(0.5, 1))


SHAPES: dict[str, Shape] = {"bracket": bracket, "lever": lever, "wedge": wedge}


def similarity(angle: float, scale: float, source: Floats, target: Floats) -> Floats:
    """Turns and scales about `source`, and moves that to `target`."""
    cos, sin = scale * math.cos(angle), scale * math.sin(angle)
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    return translation(*target) @ turn @ translation(*-source)


def corners(box: tuple[int, int, int, int]) -> Floats:
    left, top, right, bottom = np.subtract(box, 0.5)
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])


def errors(transform: Floats | None, truth: Floats, points: Floats) -> Floats:
    if transform is None:
        return np.full(len(points), np.inf)
    return np.hypot(*(project(transform, points) - project(truth, points)).T)


def nearest(found: co.Detections, truth: Floats, points: Floats) -> Floats:
    """The errors of the detection that lies nearest to the truth."""
    each = [errors(transform, truth, points) for transform in [*found.transform, None]]
    return min(each, key=np.max)


def near(truth: Floats) -> tuple[float, float]:
    """A range of angles that holds the true one, and no other of a symmetric part."""
    angle = -math.degrees(math.atan2(truth[1, 0], truth[0, 0]))
    return angle - 12, angle + 12


def noisy(levels: Floats, deviation: float, rng: np.random.Generator) -> Bytes:
    return np.clip(levels + rng.normal(0, deviation, levels.shape), 0, 255).round().astype(np.uint8)


@dataclass(frozen=True)
class Drawn:
    """A shape of some length, as a camera with some blur sees it."""

    shape: Shape
    length: int
    blur: float
    level: float = 60
    #: The amplitude of a pattern on its face.
    texture: float = 0

    @property
    def side(self) -> int:
        return self.length * 2 + 20

    @property
    def centre(self) -> Floats:
        return np.array([self.side / 2 - 0.3, self.side / 2 + 0.1])

    def _places(self, pose: Floats, samples: int) -> tuple[Floats, Floats]:
        y, x = (np.indices((self.side * samples,) * 2, np.float32) + 0.5) / samples - 0.5
        (a, b, c), (d, e, f), _ = (translation(*-self.centre) @ np.linalg.inv(pose)).tolist()
        return (a * x + b * y + c) * 2 / self.length, (d * x + e * y + f) * 2 / self.length

    def shot(self, pose: Floats, background: float | Floats) -> Floats:
        def seen(fine: Floats) -> Floats:
            blocks = ndimage.gaussian_filter(fine, self.blur * _OVERSAMPLING)
            return blocks.reshape(self.side, _OVERSAMPLING, self.side, _OVERSAMPLING).mean((1, 3))

        x, y = self._places(pose, _OVERSAMPLING)
        covered = np.clip(self.shape(x, y) * self.length / 2 * _OVERSAMPLING + 0.5, 0, 1)
        face = self.level + self.texture * np.sin(17 * x + 5 * y * y) * np.cos(13 * y - 3 * x)
        return seen(covered * face) + (1 - seen(covered)) * background

    def mask(self, inset: float) -> NDArray[np.bool_]:
        return self.shape(*self._places(np.eye(3), 1)) * self.length / 2 > inset

    def random_pose(self, rng: np.random.Generator) -> Floats:
        angle, scale = rng.uniform(0, 2 * math.pi), rng.uniform(0.85, 1.2)
        return similarity(angle, scale, self.centre, self.centre + rng.uniform(-2, 2, 2))


def mask_corners(mask: NDArray[np.bool_]) -> Floats:
    return corners(Image.fromarray(mask).getbbox())


def masked_rows() -> None:
    """The worst corner over shapes of two lengths, plain and patterned, at each blur."""
    rng, photos = np.random.default_rng(0), data.photos(SCORING)
    places = ("Own reference", "Own reference, on a photograph", "Posed, on another level")
    common.heading("Mask", "Blur", *places, "Posed, on a photograph", "Missed")
    for inset in INSETS:
        for blur in BLURS:
            results = []
            for shape in SHAPES.values():
                for length, level, texture in ((48, 60, 0), (110, 220, 0), (110, 70, 35)):
                    part = Drawn(shape, length, blur, level, texture)
                    results.append(_masked_errors(part, inset, photos[len(results)], rng))
            columns, found = np.transpose(results)
            cells = [f"{np.median(c):.3f}, {c[np.isfinite(c)].max():.3f}" for c in columns]
            common.row(
                f"{inset:g} px inside", blur, *cells, f"{(found == 0).sum()} of {found.size}"
            )
    print(f"\nMedian and greatest, at any score. The target in its own reference: {OWN_TARGET}.")
    common.heading("Real part, with its mask", "Own reference", "Mask a pixel smaller")
    for name, (view, *_) in data.photographs("industrial-parts")[0].items():
        pixels, mask = view.read()
        if mask is not None:
            masks = (mask, ndimage.binary_erosion(mask))
            found = [
                common.learn({name: [co.View(pixels, m)]}).detect(pixels, angle=near(np.eye(3)))
                for m in masks
            ]
            worst = [nearest(each, np.eye(3), mask_corners(mask)).max() for each in found]
            common.row(name, *(f"{error:.3f}" for error in worst))


def _masked_errors(
    part: Drawn, inset: float, photo: object, rng: np.random.Generator
) -> list[tuple[float, bool]]:
    """In each setting: the worst corner, and whether the default threshold finds the part."""
    grey = np.asarray(Image.open(photo).convert("L").resize((part.side, part.side)), float)
    # Backgrounds stay on one side of the part's level, or stretches of its outline would not show.
    plain, other, busy = (200, 140, 130 + grey / 2) if part.level < 128 else (30, 110, grey / 2)
    mask, same, pose = part.mask(inset), np.eye(3), part.random_pose(rng)
    own, own_busy = (noisy(part.shot(same, behind), 1, rng) for behind in (plain, busy))
    model, busy_model = (common.learn({"part": [co.View(each, mask)]}) for each in (own, own_busy))
    trials = [(model, own, same), (busy_model, own_busy, same)]
    trials += [(model, noisy(part.shot(pose, b), NOISE, rng), pose) for b in (other, busy)]
    return [
        (
            nearest(each.detect(scene, min_score=0), truth, mask_corners(mask)).max(),
            len(each.detect(scene)) > 0,
        )
        for each, scene, truth in trials
    ]


@dataclass(frozen=True)
class Real:
    """A part, as a box of a photograph."""

    name: str
    picture: Bytes
    box: tuple[int, int, int, int]
    mask: NDArray[np.bool_] | None = None

    @property
    def crop(self) -> Bytes:
        left, top, right, bottom = self.box
        return self.picture[top:bottom, left:right]

    def warped(self, scale: float, rng: np.random.Generator) -> tuple[Bytes, Floats]:
        """The photograph at a random pose, by a cubic spline, and the pose of the crop in it."""
        size = np.array(self.crop.shape[1::-1])
        side = int(math.hypot(*size) * scale) + 40
        target = side / 2 + rng.uniform(-2, 2, 2)
        truth = similarity(rng.uniform(-_ECC_TURN, _ECC_TURN), scale, size / 2, target)
        back = translation(*self.box[:2]) @ np.linalg.inv(truth)
        levels = ndimage.affine_transform(
            self.picture.T.astype(np.float32), back, output_shape=(side, side), mode="nearest"
        )
        return noisy(levels.T, NOISE, rng), truth


def real_parts() -> Iterator[Real]:
    for name, (view, *_) in data.photographs("industrial-parts")[0].items():
        pixels, mask = view.read()
        picture = np.pad(pixels[..., 0], 8, mode="reflect")
        yield Real(name, picture, (8, 8, 8 + pixels.shape[1], 8 + pixels.shape[0]), mask)
    for number, path in enumerate(data.photos(SCORING)[:6]):
        photo = Image.open(path).convert("RGB")
        side = PART_SIDE if number < 4 else 64
        yield Real(
            f"photograph {number}", np.asarray(photo.convert("L")), busiest_crop(photo, side)
        )


def ecc(part: Real, scene: Bytes, start: Floats, is_rigid: bool, blur: int) -> Floats | None:
    import cv2

    motion = cv2.MOTION_EUCLIDEAN if is_rigid else cv2.MOTION_AFFINE
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-7)
    try:
        warp = start[:2].astype(np.float32)
        _, warp = cv2.findTransformECC(part.crop, scene, warp, motion, stop, None, blur)
    except cv2.error:
        return None
    return np.vstack([warp, [0, 0, 1]])


def warped_rows(count: int) -> None:
    """ECC gets the better of its default blur and none, and a start next to the truth."""
    common.heading("Part", "Size", "At `scale=1`: ours, ECC", "At 0.8 to 1.25: ours, ECC")
    ratios = []
    for part in real_parts():
        rng, (height, width) = np.random.default_rng(0), part.crop.shape
        model = common.learn({part.name: [co.View(part.crop, part.mask)]})
        points, cells = corners((0, 0, width, height)), []
        for is_rigid in (True, False):
            trials = []
            for _ in range(count):
                scene, truth = part.warped(1 if is_rigid else rng.uniform(0.8, 1.25), rng)
                found = model.detect(scene, scale=(1, 1) if is_rigid else None, angle=near(truth))
                start = translation(*rng.normal(0, _ECC_START, 2)) @ truth
                theirs = [
                    errors(ecc(part, scene, start, is_rigid, b), truth, points) for b in (1, 5)
                ]
                trials.append([nearest(found, truth, points), *theirs])
            # A miss is counted, but is no matter of precision.
            kept = [trial for trial in trials if trial[0].max() < 2]
            ours, *theirs = np.sqrt(np.mean(np.square(kept or trials), axis=(0, 2)))
            ratios.append(ours / min(theirs))
            note = f" (of {len(kept)})" if len(kept) < count else ""
            cells.append(f"{ours:.4f}, {min(theirs):.4f}{note}")
        common.row(part.name, f"{width} x {height}", *cells)
    mean = np.exp(np.mean(np.log(ratios)))
    print(f"\nRMS of {count} poses. Ours over ECC's: mean {mean:.2f}, at most {max(ratios):.2f}.")


def main() -> None:
    rows = ("masked", "warped")
    parser = common.parser(__doc__, rows)
    parser.add_argument("--poses", type=int, default=20, help="of each real part")
    options = parser.parse_args()
    co.set_threads(options.threads)
    chosen = common.choose(options.rows or rows, rows)
    if "masked" in chosen:
        masked_rows()
    if "warped" in chosen:
        warped_rows(options.poses)


if __name__ == "__main__":
    main()
