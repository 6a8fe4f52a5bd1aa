"""From pictures of a chessboard to a grip point in millimetres on each part.

python examples/pick_and_place.py [BOARDS BOARD_ON_TABLE PART SCENE]
"""

import sys
from pathlib import Path

import coherency_rs as co
import numpy as np

#: Two pixels in the shot of the part: where to grip it, and a point along the gripper's jaws.
GRIP, ALONG = (342.4, 254.39), (372.9, 254.37)


def pick_and_place(
    boards: str | Path, table: str | Path, part: str | Path, scene: str | Path
) -> None:
    # Once for each camera. Teach the robot the origin and the axes that `plane.png` shows.
    camera = co.calibrate(boards, board=(9, 6), square=15.0, plane=table)
    camera.save("camera.yaml")
    camera.draw(table).save("plane.png")
    print(f"calibrated to {camera.error:.2f} pixels")

    # Once for each part. It lies on the table, so the camera knows its size.
    model = co.Model()
    model.add("bracket", co.View(part, cut_out=True, camera=camera))

    # For each pick. A part that another one covers is left for later.
    found = model.detect(scene, camera=camera)
    print("x mm, y mm, degrees")
    for each in found[found.visible > 0.9]:
        grip, along = each.to_plane([GRIP, ALONG])
        angle = np.degrees(np.arctan2(along[1] - grip[1], along[0] - grip[0]))
        print(f"{grip[0]:.2f}, {grip[1]:.2f}, {angle:.2f}")
    found.draw().save("picks.png")


if __name__ == "__main__":
    from samples import work_cell

    pick_and_place(*(sys.argv[1:] or work_cell()))
