"""Inputs for the examples when they are given none: drawn in code, and written to `out/`."""

from collections.abc import Iterable
from pathlib import Path

import coherency_rs as co
import numpy as np
from coherency_rs.demo import objects
from coherency_rs.demo.desk import place
from coherency_rs.demo.photograph import Sheet, chessboard, held_poses, lying, photograph, rigid
from coherency_rs.demo.sketch import CLEAR, Sketch, around
from coherency_rs.drawing import save_picture
from coherency_rs.suite.backgrounds import clutter
from coherency_rs.suite.render import Camera, render
from numpy.typing import NDArray
from PIL import Image

OUT = Path("out")

Pixels = NDArray[np.uint8]
#: A picture, and its x, y, angle and scale in a scene.
Pose = tuple[Pixels, float, float, float, float]


def parts() -> tuple[Path, Path]:
    """One sprocket shot on white paper, and a tray of 24."""
    sprocket = Sketch(80, 80)
    sprocket.shape(around(40, 40, [39, 39, 31, 31] * 9), "#566270")
    sprocket.disc(40, 40, 24, "#8894a3")
    sprocket.disc(40, 40, 10, CLEAR)
    sprocket.box(36, 24, 44, 34, CLEAR)
    part, rng = sprocket.pixels(), np.random.default_rng(1)
    poses = [
        (part, 62 + 103 * (n % 6) + dx, 65 + 100 * (n // 6) + dy, rng.uniform(-180, 180), 1.0)
        for n, (dx, dy) in enumerate(rng.uniform(-10, 10, (24, 2)))
    ]
    shot = scene(np.full((140, 140, 3), 238, np.uint8), [(part, 70, 70, 0, 1)])
    tray = scene(np.full((430, 640, 3), (214, 205, 180), np.uint8), poses)
    return save(shot, "sprocket.png"), save(tray, "tray.png")


def shelf() -> tuple[Path, Path, Path]:
    """Three products, a plan for them, and a shelf that lacks a tea and has a tape upside down."""
    things = {name: objects()[name] for name in ("tea", "tape", "board")}
    for name, picture in things.items():
        save(picture, f"products/{name}.png")
    wall = np.full((400, 640, 3), 70, np.uint8)
    wall[190:204] = wall[380:394] = 205
    poses: list[Pose] = [(things["tea"], x, 112, 0, 0.9) for x in (75, 195, 435)]
    poses += [(things["tape"], x, 329, angle, 0.8) for x, angle in ((95, 0), (260, 180))]
    poses += [(things["board"], 450, 327, 0, 0.9)]
    plan = OUT / "plan.toml"
    plan.write_text("tea = 4\ntape = 2\nboard = 1\n")
    return OUT / "products", save(scene(wall, poses), "shelf.png"), plan


def belt() -> tuple[Path, Path]:
    """Two kinds of part, and a belt that carries four stamps and two keys under a bar."""
    import av

    things = {name: objects()[name] for name in ("stamp", "key")}
    for name, picture in things.items():
        save(picture, f"parts/{name}.png")
    order = [things[name] for name in ("stamp", "stamp", "key", "stamp", "key", "stamp")]
    ground, path = clutter((480, 240), np.random.default_rng(2)) // 4 + 40, OUT / "belt.mp4"
    bar = np.full((240, 90, 4), (150, 150, 160, 255), np.uint8)
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", 25, width=480, height=240, bit_rate=8_000_000)
        for shift in range(0, 780, 12):
            poses = [
                (part, 90 + shift - 95 * n, 70 + 100 * (n % 2), 70 * n, 0.6)
                for n, part in enumerate(order)
            ]
            pixels = scene(np.roll(ground, shift, axis=1), [*poses, (bar, 240, 119.5, 0, 1)])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
    return OUT / "parts", path


def work_cell() -> tuple[Path, Path, Path, Path]:
    """Pictures of a board, the board on the table, one bracket there, and three to be picked."""
    lens = co.Camera(
        [[700, 0, 322], [0, 700, 236], [0, 0, 1]], [-0.25, 0.07, 0, 0], size=(640, 480)
    )
    camera = lens.with_plane(rigid((-20, 0, 0), (-60, -37.5, 360)))
    bracket = Sketch(240, 160)
    bracket.shape([(0, 0), (80, 0), (80, 96), (240, 96), (240, 160), (0, 160)], "#566270")
    bracket.disc(40, 40, 18, CLEAR)

    def shot(name: str, picture: Pixels, size: float, *poses: NDArray[np.float64]) -> Path:
        return save(photograph(camera, [Sheet(picture, size, pose) for pose in poses]), name)

    board, part = chessboard((9, 6)), bracket.pixels()
    for number, pose in enumerate(held_poses(camera, 180, 8)):
        shot(f"boards/{number}.png", board, 15 / 40, pose)
    heap = [lying(camera, *at) for at in ((-20, -10, 30), (70, 80, -120), (150, 0, 75))]
    return (
        OUT / "boards",
        shot("table.png", board, 15 / 40, lying(camera, 60, 37.5, 0)),
        shot("bracket.png", part, 0.25, lying(camera, 60, 37.5, 0)),
        shot("parts.png", part, 0.25, *heap),
    )


def scene(background: Pixels, poses: Iterable[Pose]) -> Pixels:
    placements = [place("", *pose) for pose in poses]
    shot = render("", background, placements, Camera(noise=0.01), np.random.default_rng(0))
    return np.asarray(shot.image)


def save(pixels: Pixels, name: str) -> Path:
    save_picture(Image.fromarray(pixels), OUT / name)
    return OUT / name
