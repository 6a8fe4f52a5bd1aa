"""`--draw out.mp4`: the results of a run, drawn on their pictures as one video."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from pathlib import Path
from typing import TypeAlias, TypeVar

from PIL import Image

from coherency_rs import _core
from coherency_rs._base.threads import map_ahead
from coherency_rs._io.video_writing import check_writable, comment_of, writing_video
from coherency_rs._search.item import Item
from coherency_rs.cli.outputs import Kind, Outputs
from coherency_rs.cli.stopping import uninterrupted
from coherency_rs.detections import Detections
from coherency_rs.drawing import SIGNATURE
from coherency_rs.errors import CoherencyError
from coherency_rs.inspection import Parts

_Result = TypeVar("_Result")
#: A drawing, and its time in seconds.
_Frame: TypeAlias = tuple[Image.Image, float | None]

_DRAWN_VIDEO = Kind("an earlier drawing", lambda path: comment_of(path) == SIGNATURE)


def claim_video(outputs: Outputs, path: Path) -> None:
    check_writable(path)
    outputs.claim(path, _DRAWN_VIDEO)


def frame_of(pair: tuple[Item, Detections | Parts | CoherencyError]) -> _Frame | None:
    """None for a picture that could not be searched."""
    item, found = pair
    if isinstance(found, CoherencyError) or isinstance(item.picture, CoherencyError):
        return None
    return found.draw(item.picture), (found.detections if isinstance(found, Parts) else found).time


def drawn_into(
    path: Path, results: Iterable[_Result], frame_of: Callable[[_Result], _Frame | None]
) -> Generator[_Result, None, None]:
    """The results again, each once its frame, if it has one, is written."""

    def draw(result: _Result) -> tuple[_Result, _Frame | None]:
        return result, frame_of(result)

    drawn = map_ahead(draw, results, workers=_core.threads(), ahead=_core.threads())
    with closing(drawn), writing_video(path, SIGNATURE) as write:
        for result, frame in drawn:
            if frame is not None:
                with uninterrupted():
                    write(*frame)
            yield result
