"""Tell twin mugs apart by turning the table to where the model says to look.

Two blue mugs differ only by a badge on one side. With the badge turned away `find` answers
"ambiguous" and names an azimuth; the turntable goes there, and the next answer is certain.
To use real hardware, replace `Turntable` with a class that has the same two methods.

    python examples/turntable.py
"""

import coherency_rs as co
import numpy as np
from coherency_rs.suite import Camera, Recipe, synthesize
from numpy.typing import NDArray
from PIL import Image

#: The azimuth at which the badge faces the camera.
BADGE = 140
MAX_TURNS = 4


def mug(azimuth: float, badge: bool) -> co.View:
    """A mug with a sloping stripe round it and a handle, seen from the side."""
    y, x = (np.indices((384, 384)) - 191.5) / 3
    # The azimuth from which each point of the wall would face the camera.
    facing = np.radians(azimuth) + np.arcsin(np.clip(x / 36, -1, 1))
    wall = (np.abs(x) < 36) & (np.abs(y) < 44)
    across = np.sin(np.radians(azimuth))
    handle = np.abs(np.hypot((x - 36 * across) / max(abs(across), 0.2), y) - 20) < 5
    colours = np.full((384, 384, 3), (50.0, 90, 200))
    colours[wall & (np.abs(y + 20 - 14 * np.cos(facing)) < 4)] = 240
    colours[wall & (np.abs(y - 36) < 3) & (np.sin(9 * facing) > 0)] = (20, 30, 80)
    if badge:
        from_badge = np.angle(np.exp(1j * (facing - np.radians(BADGE))))
        colours[wall & (np.hypot(36 * from_badge, y - 14) < 11)] = (250, 200, 40)
    colours[wall] *= 1 - 0.3 * (x[wall, None] / 36) ** 2
    rgba = np.dstack([colours, 255 * (wall | handle)]).astype(np.uint8)
    return co.View(Image.fromarray(rgba).reduce(3), azimuth=azimuth)


class Turntable:
    """A mug in front of clutter, at an angle that the program does not know."""

    def __init__(self, badge: bool, azimuth: float) -> None:
        self._badge, self._azimuth = badge, azimuth

    def turn(self, degrees: float) -> None:
        self._azimuth += degrees

    def photograph(self) -> NDArray[np.uint8]:
        recipe = Recipe(
            width=320, height=240, count=1, size=(120, 120), angle=(0, 0), camera=Camera(noise=0.01)
        )
        scenes = synthesize({"mug": mug(self._azimuth, self._badge)}, recipe=recipe, scenes=1)
        return np.asarray(scenes[0].image)


def identify(model: co.Model, name: str, table: Turntable) -> co.Answer:
    """Look, and turn as advised, until the answer is certain or no turn would help."""
    for _ in range(MAX_TURNS):
        answer = model.find(name, table.photograph())
        if answer.next_azimuth is None or answer.detection is None:
            break
        now = answer.detection.azimuth or 0.0
        print(
            f"  at azimuth {now:.0f} it could be {' or '.join(answer.look_alikes)}: "
            f"turning to {answer.next_azimuth:.0f}"
        )
        table.turn(answer.next_azimuth - now)
    return answer


def main() -> None:
    model = co.Model()
    for name, badge in ("badged mug", True), ("plain mug", False):
        model.add(name, [mug(azimuth, badge) for azimuth in range(0, 360, 20)])
    for badge in True, False:
        print(f"Is this the badged mug? (It is{'' if badge else ' not'}.)")
        print(f"  {identify(model, 'badged mug', Turntable(badge, azimuth=305)).status}")


if __name__ == "__main__":
    main()
