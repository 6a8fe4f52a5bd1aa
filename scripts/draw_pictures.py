"""Draw the manual's pictures again, by running the code of its pages.

python -m scripts.draw_pictures
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from scripts.manual import ROOT, follow

#: Each picture's page, and the files that the page's code writes. They are put side by side.
PICTURES = {
    "desk.jpg": ("api.md", "desk/found.png"),
    "stages.jpg": ("how-it-works.md", "desk/stages.png"),
    "count-parts.jpg": ("jobs/count-parts.md", "tray/counted.png"),
    "audit-a-shelf.jpg": ("jobs/audit-a-shelf.md", "shelf/audited.png"),
    "pick-and-place.jpg": ("jobs/pick-and-place.md", "cell/plane.png", "cell/picks.png"),
    "pose-of-a-solid.jpg": ("jobs/pose-of-a-solid.md", "solid/posed.png"),
    "inspect-parts.jpg": ("jobs/inspect-parts.md", "labels/inspected.png"),
    "defect.jpg": ("inspection.md", "labels/worst.png"),
    "follow-a-video.jpg": ("jobs/follow-a-video.md", "belt/frame-20.png", "belt/frame-40.png"),
    "find-on-a-screen.png": ("jobs/find-on-a-screen.md", "screen/found.png"),
    "align-a-form.jpg": ("jobs/align-a-form.md", "form/found.png", "form/aligned.png"),
}
MAX_SIZE, GAP = (1280, 900), 8


def side_by_side(pictures: list[Image.Image]) -> Image.Image:
    width = sum(picture.width + GAP for picture in pictures) - GAP
    height = max(picture.height for picture in pictures)
    sheet, left = Image.new("RGB", (width, height), "white"), 0
    for picture in pictures:
        sheet.paste(picture, (left, (height - picture.height) // 2))
        left += picture.width + GAP
    sheet.thumbnail(MAX_SIZE, Image.Resampling.LANCZOS)
    return sheet


def main() -> None:
    with TemporaryDirectory() as scratch:
        for name, (page, *files) in PICTURES.items():
            folder, path = Path(scratch, name), ROOT / "docs" / "pictures" / name
            folder.mkdir()
            follow(ROOT / "docs" / page, folder, Path(scratch, "samples"), lambda *_, status: None)
            sheet = side_by_side([Image.open(folder / file) for file in files])
            sheet.save(path, quality=72, optimize=True)
            print(f"{path.relative_to(ROOT)}: {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
