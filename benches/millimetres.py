"""Poses in millimetres: of parts on a plane, and of a flat target anywhere; calibration; and time.

The pictures are drawn through the lens by `demo.photograph`, so every pose is known exactly.
"""

import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import coherency_rs as co
import numpy as np
from coherency_rs._base.geometry import Floats
from coherency_rs.demo import objects
from coherency_rs.demo.photograph import Sheet, chessboard, held_poses, lying, photograph, rigid
from coherency_rs.suite.backgrounds import clutter
from PIL import Image

from benches import common
from benches.precision import SHAPES, Bytes
from training import data

#: The parts' drawings have this size of pixel, and the camera about 0.25 mm.
MM_PER_PIXEL = 0.125
CHARUCO = {"marker": 11.25, "dictionary": "4X4_50"}
TARGET_CAMERA = co.Camera([[800, 0, 319.5], [0, 800, 239.5], [0, 0, 1]], size=(640, 480))


def table_camera(slant: float, width: int = 1280) -> co.Camera:
    """It sees about 320 x 240 mm of its plane through a lens with k1 = -0.25."""
    focal, size = 1.1 * width, (width, width * 3 // 4)
    matrix = [[focal, 0, 0.51 * width], [0, focal, 0.37 * width], [0, 0, 1]]
    plane = rigid((-0.94 * slant, 0.34 * slant, 0), (0, 0, 350)) @ rigid((0, 0, 10))
    return co.Camera(matrix, [-0.25, 0.08, 5e-4, -3e-4, 0], plane, size)


def cropped(picture: Bytes) -> Bytes:
    """To its mask's box and an even margin, so that its centre is the object's origin."""
    rows, columns = np.nonzero(picture[..., 3] > 127)
    padded = np.pad(picture, ((2, 2), (2, 2), (0, 0)))
    return padded[rows.min() : rows.max() + 5, columns.min() : columns.max() + 5]


def parts() -> dict[str, Bytes]:
    """Three plain parts of 35 mm, and four printed ones."""
    y, x = np.mgrid[-150:151, -150:151] / 140
    plain = {
        name: np.dstack([np.full((*x.shape, 3), 70), (shape(x, y) * 140 + 0.5).clip(0, 1) * 255])
        for name, shape in SHAPES.items()
    }
    printed = {}
    for name in "tea", "tape", "board", "key":
        picture = Image.fromarray(objects()[name])
        larger = picture.resize((picture.width * 3 // 2, picture.height * 3 // 2))
        printed[name] = np.asarray(larger)
    return {name: cropped(each.astype(np.uint8)) for name, each in (plain | printed).items()}


def tray_poses(camera: co.Camera, things: dict[str, Bytes], seed: int) -> list[tuple[str, Floats]]:
    """Twelve parts all over the picture, each with its (x, y, angle)."""
    rng, (width, height) = np.random.default_rng(seed), camera.size or (0, 0)
    cells = [((x + 0.65) / 4.3 * width, (y + 0.7) / 3.4 * height) for y, x in np.ndindex(3, 4)]
    places = camera.to_plane(cells) + rng.uniform(-4, 4, (12, 2))
    poses = np.column_stack([places, rng.uniform(-180, 180, 12)])
    return list(zip(rng.choice(list(things), 12).tolist(), poses, strict=True))


def tray(
    camera: co.Camera, things: dict[str, Bytes], seed: int
) -> tuple[Bytes, list[tuple[str, Floats]]]:
    truth = tray_poses(camera, things, seed)
    sheets = [Sheet(things[name], MM_PER_PIXEL, lying(camera, *pose)) for name, pose in truth]
    return photograph(camera, sheets, seed=seed), truth


def heap(
    camera: co.Camera, things: dict[str, Bytes], seed: int
) -> tuple[Bytes, list[tuple[str, Floats]]]:
    """A tray on clutter, where a strip of paper 10 mm wide lies across every other part."""
    rng, truth = np.random.default_rng(seed), tray_poses(camera, things, seed)
    sheets = [Sheet(things[name], MM_PER_PIXEL, lying(camera, *pose)) for name, pose in truth]
    for _, pose in truth[::2]:
        strip = np.full((10, 50, 4), (*rng.integers(0, 256, 3), 255), np.uint8)
        sheets.append(
            Sheet(strip, 1, lying(camera, *pose[:2], rng.uniform(0, 360)) @ rigid(shift=(0, 7, 0)))
        )
    return photograph(camera, sheets, clutter(camera.size, rng), seed=seed), truth


def from_drawings(things: dict[str, Bytes]) -> co.Model:
    return common.learn({n: [co.View(p, mm_per_pixel=MM_PER_PIXEL)] for n, p in things.items()})


def from_shots(things: dict[str, Bytes]) -> tuple[co.Model, dict[str, Floats]]:
    """Each part is cut out of another camera's shot. Also gives the pixel of each part's origin."""
    camera, model, origins = table_camera(-20, 1024), co.Model(), {}
    for name, picture in things.items():
        pose = lying(camera, 40, -25, 30)
        shot = photograph(camera, [Sheet(picture, MM_PER_PIXEL, pose)], (235, 150, 235))
        model.add(name, co.View(shot, cut_out=True, camera=camera))
        origins[name] = camera.project([pose[:3, 3], pose[:3, 3] + 10 * pose[:3, 0]])
    return model, origins


def plane_rows(scenes: int) -> None:
    things = parts()
    learned = {"drawings": (from_drawings(things), None), "another camera": from_shots(things)}
    common.heading(
        "Slant", "Learned from", "Found", "False", "mm: median", "worst", "Degrees: worst"
    )
    for slant in 0, 25, 45, 55:
        camera = table_camera(slant)
        trays = [tray(camera, things, seed) for seed in range(scenes)]
        for source, (model, origins) in learned.items():
            errors, false = [], 0
            for picture, truth in trays:
                found = model.detect(picture, camera=camera)
                own = list(_plane_errors(found, truth, origins))
                errors, false = errors + own, false + len(found) - len(own)
            distances, angles = np.transpose(errors)
            figures = np.median(distances), distances.max(), angles.max()
            counts = f"{len(errors)} of {12 * scenes}", false
            common.row(slant, source, *counts, *(f"{each:.3f}" for each in figures))


def _plane_errors(
    found: co.Detections, truth: list[tuple[str, Floats]], origins: dict[str, Floats] | None
) -> Iterator[tuple[float, float]]:
    for name, (x, y, angle) in truth:
        for each in found[found.name == name]:
            seen = each.on_plane
            if origins is not None:
                first, second = each.to_plane(origins[name])
                seen = (*first, math.degrees(math.atan2(*(second - first)[::-1])))
            if seen and (distance := math.dist(seen[:2], (x, y))) < 3:
                yield distance, abs(math.remainder(seen[2] - angle, 360))
                break


def targets() -> dict[str, Bytes]:
    """Each is 100 mm along its longer side."""
    square = np.dstack([clutter((400, 400), np.random.default_rng(5)), np.full((400, 400), 255)])
    things = {name: cropped(objects()[name]) for name in ("tea", "board")}
    return {"square print": square.astype(np.uint8)} | things | {"plain lever": parts()["lever"]}


def target_errors(picture: Bytes, count: int, camera: co.Camera = TARGET_CAMERA) -> Floats:
    """Degrees, and millimetres; infinite where it was not found."""
    size, rng, errors = 100 / max(picture.shape), np.random.default_rng(1), []
    model = common.learn({"target": [co.View(picture, mm_per_pixel=size)]})
    for seed in range(count):
        axis, depth = rng.uniform(0, 2 * np.pi), rng.uniform(400, 800)
        tilt = rng.uniform(5, 60) * np.array([np.cos(axis), np.sin(axis), 0])
        place = np.array([*rng.uniform(-0.15, 0.15, 2), 1]) * depth
        pose = rigid(tilt, place) @ rigid((0, 0, rng.uniform(-180, 180)))
        ground = clutter((640, 480), rng) if seed % 2 else (120, 120, 120)
        scene = photograph(camera, [Sheet(picture, size, pose)], ground, seed=seed)
        found = model.detect(scene, camera=camera, max_count=1).pose
        change = np.linalg.inv(pose) @ found[0] if len(found) else np.full((4, 4), np.nan)
        angle = np.degrees(np.arccos(np.minimum((np.trace(change) - 2) / 2, 1)))
        errors.append((angle, np.linalg.norm(change[:3, 3])))
    return np.nan_to_num(errors, nan=np.inf)


def target_rows(count: int) -> None:
    common.heading("Target", "k1", "Found", "Degrees: 90%", "worst", "mm: 90%", "worst")
    lens = replace(TARGET_CAMERA, distortion=np.array([-0.25, 0, 0, 0]))
    for name, picture in targets().items():
        for camera in TARGET_CAMERA, lens:
            errors = target_errors(picture, count, camera)
            errors = errors[np.isfinite(errors[:, 0])]
            figures = np.quantile(errors, [0.9, 1], axis=0).T.ravel()
            cells = name, camera.distortion[0], f"{len(errors)} of {count}"
            common.row(*cells, *(f"{each:.2f}" for each in figures))


def opencv_sample(files: list[Path]) -> float:
    """The error by the usual steps of OpenCV's Python sample, with a window of 11 pixels."""
    import cv2

    points, found = np.pad(np.indices((9, 6)).T.reshape(-1, 2), ((0, 0), (0, 1))) * 25, []
    for file in files:
        grey = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
        is_found, corners = cv2.findChessboardCorners(grey, (9, 6))
        if is_found:
            until = cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_COUNT, 30, 0.1
            found.append(cv2.cornerSubPix(grey, corners, (5, 5), (-1, -1), until))
    boards = [points.astype(np.float32)] * len(found)
    return float(cv2.calibrateCamera(boards, found, grey.shape[::-1], None, None)[0])


def charuco(counts: tuple[int, int] = (9, 6), is_legacy: bool = False) -> Bytes:
    """The size of `chessboard`, with markers of the dictionary 4X4_50 that are 0.75 of a square."""
    from cv2 import aruco

    squares = counts[0] + 1, counts[1] + 1
    board = aruco.CharucoBoard(squares, 4, 3, aruco.getPredefinedDictionary(aruco.DICT_4X4_50))
    board.setLegacyPattern(is_legacy)
    grey = np.pad(board.generateImage([40 * side for side in squares]), 40, constant_values=255)
    return np.dstack([25 + grey // 6 * 5] * 3 + [np.full_like(grey, 255)])


def board_pictures(camera: co.Camera, board: Bytes, count: int) -> list[Bytes]:
    """Of a board with squares of 15 mm. The last has its first corner at the plane's origin."""
    poses = [*held_poses(camera, 180, count), lying(camera, 60, 37.5, 0)]
    return [photograph(camera, [Sheet(board, 15 / 40, p)], seed=n) for n, p in enumerate(poses)]


def calibration_rows(count: int) -> None:
    common.heading("Boards", "Used", "RMS error", "OpenCV's sample", "Worst on the plane", "Time")
    if files := sorted((data.DATA / "chessboards").glob("*.jpg")):
        seconds, found = common.timed(co.calibrate, files, (9, 6), 25)
        used = f"{sum(not each.fault for each in found.pictures)} of {len(files)}"
        errors = (f"{error:.3f}" for error in (found.error, opencv_sample(files)))
        common.row("OpenCV's photographs", used, *errors, "", f"{seconds:.1f} s")
    kinds = {"chessboard": (chessboard((9, 6)), {}), "ChArUco": (charuco(), CHARUCO)}
    for (name, (board, options)), width in product(kinds.items(), (1280, 2560)):
        camera = table_camera(25, width)
        camera = camera.with_plane(lying(camera, -60, -40, 0))
        *pictures, plane = board_pictures(camera, board, count)
        seconds, found = common.timed(partial(co.calibrate, pictures, (9, 6), 15, plane, **options))
        pixels = np.mgrid[0.1:0.9:9j, 0.1:0.9:9j].T.reshape(-1, 2) * camera.size
        worst = np.linalg.norm(found.to_plane(pixels) - camera.to_plane(pixels), axis=1).max()
        used = f"{sum(not each.fault for each in found.pictures)} of {count + 1}"
        cells = f"{found.error:.3f}", "", f"{worst:.3f} mm", f"{seconds:.1f} s"
        common.row(f"drawn {name}, {width} pixels wide", used, *cells)


def heap_rows(scenes: int) -> None:
    things, camera = parts(), table_camera(35)
    model, heaps = from_drawings(things), [heap(camera, things, seed) for seed in range(scenes)]
    common.heading("Search", "Found", "False")
    for name, given in ("no camera", None), ("lens and plane", camera):
        hits = total = 0
        for picture, truth in heaps:
            found = model.detect(picture, camera=given)
            places = camera.to_plane(np.column_stack([found.x, found.y]))
            for own, pose in truth:
                hits += (np.linalg.norm(places[found.name == own] - pose[:2], axis=1) < 3).any()
            total += len(found)
        common.row(name, f"{hits} of {12 * scenes}", total - hits)


def time_rows(repeats: int) -> None:
    things = parts()
    model = from_drawings(things)
    print(f"\n{common.machine()}")
    common.heading("Picture", "No camera", "Lens only", "Lens and plane", "The command, with plane")
    for width, make in (640, tray), (640, heap), (1280, tray), (1280, heap), (4000, tray):
        camera = table_camera(25, width)
        picture = make(camera, things, 0)[0]
        cameras = None, camera.with_plane(None), camera
        searches = [partial(model.detect, picture, camera=each) for each in cameras]
        times = np.median([[common.timed(s)[0] for s in searches] for _ in range(repeats)], axis=0)
        cells = (f"{1000 * each:.0f} ms" for each in [*times, _command(model, picture, camera)])
        common.row(f"{make.__name__}, {width} x {len(picture)}", *cells)


def _command(model: co.Model, picture: Bytes, camera: co.Camera) -> float:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("m.safetensors", "tray.jpg", "camera.yaml")]
        model.save(files[0])
        Image.fromarray(picture).save(files[1], quality=95)
        camera.save(files[2])
        words = [sys.executable, "-m", "coherency_rs", "detect", *files[:2], "--camera", files[2]]
        return common.timed(partial(subprocess.run, words, check=True, capture_output=True))[0]


def main() -> None:
    tables = {"plane": (plane_rows, 5), "target": (target_rows, 60), "time": (time_rows, 5)}
    tables |= {"heap": (heap_rows, 8), "calibration": (calibration_rows, 12)}
    parser = common.parser(__doc__, tables)
    parser.add_argument("--count", type=int, help="of scenes, poses or repeats in each row")
    arguments = parser.parse_args()
    co.set_threads(arguments.threads)
    for name in common.choose(arguments.rows or ["*"], tables):
        rows, count = tables[name]
        rows(arguments.count or count)


if __name__ == "__main__":
    main()
