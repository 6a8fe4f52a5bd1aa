"""What `--draw` writes: a folder with a drawing of each picture, one picture, or one video."""

from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from coherency_rs import _core
from coherency_rs._base.threads import map_ahead
from coherency_rs._io.pages import has_pages
from coherency_rs._io.video import is_video_file
from coherency_rs._io.writing import write_file
from coherency_rs._search.item import Item
from coherency_rs.cli import kinds
from coherency_rs.cli.inputs import Inputs, names_a_picture, names_a_video
from coherency_rs.cli.outputs import Outputs
from coherency_rs.detections import Detections
from coherency_rs.drawing import encode_picture
from coherency_rs.errors import CoherencyError, InputError
from coherency_rs.inspection import Parts

_Found = TypeVar("_Found", Detections, Parts)


def claim_drawings(outputs: Outputs, inputs: Inputs, draw: Path) -> None:
    if names_a_video(draw):
        from coherency_rs.cli.drawn_video import claim_video

        claim_video(outputs, draw)
    elif names_a_picture(draw):
        first, *others = inputs.files
        if others or is_video_file(first) or has_pages(first):
            raise InputError(
                f"{draw}: one file cannot hold the drawings of several pictures; "
                f"give --draw a folder, or a video such as {draw.stem}.mp4"
            )
        outputs.claim(draw, kinds.DRAWING)
    else:
        for file in inputs.files:
            _claim_in_folder(outputs, inputs, file)


def _claim_in_folder(outputs: Outputs, inputs: Inputs, file: Path) -> None:
    first_frame = inputs.drawing(file, 0)
    outputs.claim(first_frame if is_video_file(file) else inputs.drawing(file), kinds.DRAWING)
    # How many frames a file has is not known yet, so any of these may be drawn over.
    for frame in first_frame.parent.glob(f"[0-9]*{first_frame.suffix}"):
        outputs.claim(frame, kinds.DRAWING)


def drawn(
    results: Iterable[tuple[Item, _Found | CoherencyError]], inputs: Inputs, draw: Path
) -> Generator[tuple[Item, _Found | CoherencyError], None, None]:
    """The results again, each once it is drawn."""
    if not names_a_video(draw):
        return _drawn_as_files(results, inputs)
    from coherency_rs.cli.drawn_video import drawn_into, frame_of

    return drawn_into(draw, results, frame_of)


def _drawn_as_files(
    results: Iterable[tuple[Item, _Found | CoherencyError]], inputs: Inputs
) -> Generator[tuple[Item, _Found | CoherencyError], None, None]:
    """Draw on threads. A result comes out once its drawing is saved, so `--resume` loses none.

    The files are written on this thread, so that a signal leaves none half done.
    """

    def place(item: Item) -> Path:
        return inputs.drawing(str(item.source), item.frame)

    def draw(
        pair: tuple[Item, _Found | CoherencyError],
    ) -> tuple[Item, _Found | CoherencyError, bytes | None]:
        item, found = pair
        if isinstance(found, CoherencyError) or isinstance(item.picture, CoherencyError):
            return item, found, None
        try:
            return item, found, encode_picture(found.draw(item.picture), place(item), signed=True)
        except CoherencyError as error:
            return item, error, None

    with closing(
        map_ahead(draw, results, workers=_core.threads(), ahead=_core.threads())
    ) as finished:
        for item, result, content in finished:
            try:
                if content is not None:
                    write_file(place(item), content, "the picture")
            except CoherencyError as error:
                result = error
            yield item, result
