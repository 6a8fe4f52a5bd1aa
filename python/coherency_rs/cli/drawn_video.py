"""`--draw out.mp4`: the results of a run, drawn on their pictures as one video."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from PIL import Image

from coherency_rs import _core
from coherency_rs._base.threads import map_ahead
from coherency_rs._io.pictures import read_pixels
from coherency_rs._io.video import is_video_file
from coherency_rs._io.video_writing import check_writable, comment_of, writing_video
from coherency_rs._search.item import Item, Result
from coherency_rs.cli.outputs import Kind, Outputs
from coherency_rs.cli.stopping import uninterrupted
from coherency_rs.detections import Detections
from coherency_rs.drawing import SIGNATURE
from coherency_rs.errors import CoherencyError

_Result = TypeVar("_Result")

_DRAWN_VIDEO = Kind("an earlier drawing", lambda path: comment_of(path) == SIGNATURE)


def names_a_video(draw: Path | None) -> bool:
    """A folder that is there already stays a folder of drawings, whatever its name."""
    return draw is not None and is_video_file(draw) and not draw.is_dir()


def claim_video(outputs: Outputs, path: Path) -> None:
    check_writable(path)
    outputs.claim(path, _DRAWN_VIDEO)


def with_picture(pair: tuple[Item, Result]) -> Detections | None:
    """The detections of a picture that could be searched, with that picture."""
    item, found = pair
    if isinstance(found, CoherencyError) or isinstance(item.picture, CoherencyError):
        return None
    return replace(found, picture=read_pixels(item.picture))


def drawn_into(
    path: Path, results: Iterable[_Result], found_in: Callable[[_Result], Detections | None]
) -> Generator[_Result, None, None]:
    """The results again, each once its frame is written. `found_in` gives what to draw, if any."""

    def draw(result: _Result) -> tuple[_Result, tuple[Image.Image, float | None] | None]:
        found = found_in(result)
        return result, None if found is None else (found.draw(), found.time)

    drawn = map_ahead(draw, results, workers=_core.threads(), ahead=_core.threads())
    with closing(drawn), writing_video(path, SIGNATURE) as write:
        for result, frame in drawn:
            if frame is not None:
                with uninterrupted():
                    write(*frame)
            yield result
