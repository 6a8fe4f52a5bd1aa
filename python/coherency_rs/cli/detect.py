"""`coherency detect`: find a model's objects in pictures and videos."""

import sys
import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TextIO

import numpy as np
import typer

from coherency_rs import _core
from coherency_rs.batch import Item, Result, each_picture, search_many
from coherency_rs.cli import formats
from coherency_rs.cli.common import ModelArgument, ThreadsOption, model_files, open_model
from coherency_rs.cli.inputs import Inputs
from coherency_rs.cli.outputs import check_drawings, check_results_output
from coherency_rs.cli.resume import Key, key_of, recover
from coherency_rs.cli.terminal import counted, note, progress_bar, report_error, text_width
from coherency_rs.cues.pathways import CUE_NAMES
from coherency_rs.errors import CoherencyError, FileError, InputError, file_errors
from coherency_rs.extras import require
from coherency_rs.pictures import Picture
from coherency_rs.query import Query
from coherency_rs.snapshot import Snapshot
from coherency_rs.threads import map_ahead
from coherency_rs.video import Frame, is_video_file


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    COCO = "coco"
    CSV = "csv"


_FORMAT_OF_SUFFIX = {
    ".jsonl": Format.JSONL,
    ".ndjson": Format.JSONL,
    ".json": Format.COCO,
    ".csv": Format.CSV,
}
_SEARCH, _OUTPUT = "Search", "Output"


def _option(panel: str, text: str, *flags: str, metavar: str | None = None) -> Any:
    return typer.Option(*flags, help=text, metavar=metavar, rich_help_panel=panel)


def detect(
    model: ModelArgument,
    pictures: Annotated[list[Path], typer.Argument(help="Pictures, videos, or folders of them.")],
    names: Annotated[
        list[str] | None,
        _option(_SEARCH, "Only this object. May be repeated.", "--name", metavar="NAME"),
    ] = None,
    scale: Annotated[
        tuple[float, float] | None,
        _option(_SEARCH, "Scene pixels per pixel of a view.", metavar="MIN MAX"),
    ] = None,
    angle: Annotated[
        tuple[float, float] | None,
        _option(_SEARCH, "Degrees, counter-clockwise.", metavar="FROM TO"),
    ] = None,
    region: Annotated[
        tuple[float, float, float, float] | None,
        _option(_SEARCH, "Only this part of each picture.", metavar="X0 Y0 X1 Y1"),
    ] = None,
    min_score: Annotated[
        float | None, _option(_SEARCH, "From 0 to 1, in place of the model's.")
    ] = None,
    max_count: Annotated[int | None, _option(_SEARCH, "The best so many in each picture.")] = None,
    cues: Annotated[
        list[str] | None,
        _option(_SEARCH, f"Search by this cue: {', '.join(CUE_NAMES)}. May be repeated.", "--cue"),
    ] = None,
    form: Annotated[
        Format | None, _option(_OUTPUT, "By default a table, or as --output ends.", "--format")
    ] = None,
    output: Annotated[
        Path | None, _option(_OUTPUT, "Write the results to this file.", "--output", "-o")
    ] = None,
    resume: Annotated[
        bool, _option(_OUTPUT, "Skip the pictures that --output has a JSON line for.", "--resume")
    ] = False,
    draw: Annotated[
        Path | None,
        _option(_OUTPUT, "Write pictures with outlines and labels here.", metavar="FOLDER"),
    ] = None,
    coco_ids: Annotated[
        Path | None, _option(_OUTPUT, "Write COCO with the image and category ids of this file.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Search on this Dask cluster.")
    ] = None,
    threads: ThreadsOption = None,
) -> None:
    """Find a model's objects in pictures and videos."""
    form = _choose_format(form, output, resume, coco_ids)
    inputs = Inputs(pictures, draw)
    if output is not None:
        check_results_output(output, filter(None, [model, coco_ids]))
    if draw is not None:
        check_drawings(map(inputs.drawing, inputs.files), inputs.files + model_files(model))
    snapshot = open_model(model).snapshot
    query = Query.of(
        snapshot,
        names=names,
        scale=scale,
        angle=angle,
        region=region,
        min_score=min_score,
        max_count=max_count,
        cues=cues,
    )
    ids = formats.CocoIds(coco_ids, names or snapshot.names) if coco_ids else None
    done = recover(output) if resume and output else set()
    start = time.perf_counter()
    with ExitStack() as stack:
        client = stack.enter_context(_connect(scheduler)) if scheduler else None
        files = [file for file in inputs.files if not done or key_of(file) not in done]
        total = None if any(map(is_video_file, files)) else len(files)
        progress = stack.enter_context(progress_bar("Searching", total))
        results = search_many(snapshot, _still_to_do(files, done), query, client)
        stack.enter_context(closing(results))
        if draw is not None:
            results = stack.enter_context(closing(_drawn(results, inputs)))
        stack.enter_context(file_errors(output or "standard output", "write the results"))
        mode: Any = "a" if resume else "w"
        stream = sys.stdout
        if output is not None:  # A path can hold bytes that are no text.
            stream = stack.enter_context(
                output.open(mode, encoding="utf-8", errors="backslashreplace")
            )
        writer = stack.enter_context(_writer(form, stream, snapshot, inputs, ids))
        tally: Counter[str] = Counter()
        for count, (item, result) in enumerate(results, 1):
            tally += _report(writer, result, inputs.short_name(item.source or ""))
            progress(count)
    _sum_up(tally, len(done), time.perf_counter() - start)
    if tally["failed"]:
        raise typer.Exit(1)


def _choose_format(
    form: Format | None, output: Path | None, resume: bool, coco_ids: Path | None
) -> Format:
    implied = Format.JSONL if resume else Format.COCO if coco_ids else None
    form = form or implied or _FORMAT_OF_SUFFIX.get(output.suffix.lower() if output else "")
    if resume and (output is None or form != Format.JSONL):
        raise InputError("--resume continues a file of JSON lines: give --output results.jsonl")
    if coco_ids and form != Format.COCO:
        raise InputError("--coco-ids goes with --format coco")
    return form or Format.TABLE


def _connect(address: str) -> Any:
    distributed = require("distributed", "dask", "--scheduler")
    try:
        return distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FileError(f"{address}: cannot reach a Dask scheduler: {error}") from error


def _still_to_do(files: list[Path], done: set[Key]) -> Iterator[Picture | CoherencyError]:
    for picture in each_picture(files):
        if not (isinstance(picture, Frame) and key_of(picture.source, picture.number) in done):
            yield picture


def _drawn(
    results: Iterable[tuple[Item, Result]], inputs: Inputs
) -> Generator[tuple[Item, Result], None, None]:
    """Draw on threads. A result comes out once its drawing is saved, so `--resume` loses none."""
    from coherency_rs.drawing import save_picture

    def draw(pair: tuple[Item, Result]) -> tuple[Item, Result]:
        item, found = pair
        if isinstance(found, CoherencyError) or isinstance(item.picture, CoherencyError):
            return pair
        try:
            save_picture(found.draw(item.picture), inputs.drawing(str(item.source), item.frame))
        except CoherencyError as error:
            return item, error
        return pair

    return map_ahead(draw, results, workers=_core.threads(), ahead=_core.threads())


def _writer(
    form: Format, stream: TextIO, snapshot: Snapshot, inputs: Inputs, ids: formats.CocoIds | None
) -> formats.Writer:
    if form == Format.JSONL:
        return formats.JsonLinesWriter(stream)
    if form == Format.CSV:
        return formats.CsvWriter(stream)
    if form == Format.COCO:
        return formats.CocoWriter(stream, snapshot.names, ids)
    widths = (
        text_width(inputs.short_name(file)) + formats.FRAME_WIDTH * is_video_file(file)
        for file in inputs.files
    )
    azimuths = not np.isnan(snapshot.views["viewpoint"][:, 0]).all()
    return formats.TableWriter(stream, max(widths, default=1), snapshot.names, azimuths)


def _report(writer: formats.Writer, result: Result, short_name: str) -> Counter[str]:
    if not isinstance(result, CoherencyError):
        try:
            writer.write(result, short_name)
            return Counter(pictures=1, detections=len(result))
        except InputError as error:
            result = error
    report_error(result)
    return Counter(failed=1)


def _sum_up(tally: Counter[str], earlier: int, seconds: float) -> None:
    note(
        f"{counted(tally['detections'], 'detection')} in {counted(tally['pictures'], 'picture')}, "
        f"{seconds:.2f} s"
        + (f"; {earlier:,} done earlier" if earlier else "")
        + (f"; {tally['failed']:,} failed" if tally["failed"] else "")
    )
