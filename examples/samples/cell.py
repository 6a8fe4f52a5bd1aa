"""A robot's cell: pictures of a chessboard, that board on the table, and flat brackets there."""

import coherency_rs as co
from coherency_rs.demo.photograph import Sheet, chessboard, held_poses, lying, photograph, rigid
from coherency_rs.demo.sketch import CLEAR, Sketch

from examples.samples.common import save

#: The x and y in millimetres, and the angle, of each bracket that is to be picked.
HEAP = (-20, -10, 30), (70, 80, -120), (150, 0, 75)


def write() -> None:
    lens = co.Camera(
        [[700, 0, 322], [0, 700, 236], [0, 0, 1]], [-0.25, 0.07, 0, 0], size=(640, 480)
    )
    camera = lens.with_plane(rigid((-20, 0, 0), (-60, -37.5, 360)))
    bracket = Sketch(240, 160)
    bracket.shape([(0, 0), (80, 0), (80, 96), (240, 96), (240, 160), (0, 160)], "#566270")
    bracket.disc(40, 40, 18, CLEAR)
    board, part, middle = chessboard((9, 6)), bracket.pixels(), lying(camera, 60, 37.5, 0)
    shots = {
        f"boards/{number}.png": [Sheet(board, 15 / 40, pose)]
        for number, pose in enumerate(held_poses(camera, 180, 8))
    }
    shots["table.png"] = [Sheet(board, 15 / 40, middle)]
    shots["bracket.png"] = [Sheet(part, 0.25, middle)]
    shots["parts.png"] = [Sheet(part, 0.25, lying(camera, *at)) for at in HEAP]
    for name, sheets in shots.items():
        save(photograph(camera, sheets), name)
