"""Follow one object through a video, and print its path as CSV. Needs the `video` extra.

python examples/follow_video.py [OBJECT VIDEO]
"""

import sys
from pathlib import Path

import coherency_rs as co


def near(model: co.Model, frame: co.Frame, last: co.Detection) -> co.Detections:
    """A narrow search, which is a fast one, around the pose in the frame before."""
    x0, y0, x1, y1 = last.bbox
    reach = max(x1 - x0, y1 - y0)
    return model.detect(
        frame,
        region=(last.x - reach, last.y - reach, last.x + reach, last.y + reach),
        scale=(last.scale / 1.2, last.scale * 1.2),
        angle=(last.angle - 30, last.angle + 30),
    )


def follow_video(picture: str | Path, video: str | Path) -> None:
    model = co.Model()
    model.add("object", picture)
    last = None
    print("frame,seconds,x,y,angle")
    for frame in co.read_video(video):
        found = (last and near(model, frame, last)) or model.detect(frame)
        last = found[0] if found else None
        if last:
            print(
                f"{frame.number},{frame.time or 0:.3f},{last.x:.1f},{last.y:.1f},{last.angle:.1f}"
            )


if __name__ == "__main__":
    from samples import video

    follow_video(*(sys.argv[1:] or video()))
