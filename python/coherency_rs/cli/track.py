"""`coherency track`: follow a model's objects through a video."""

import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Annotated, Unpack

import numpy as np

from coherency_rs._io.live import is_live, name_of
from coherency_rs._search.options import Options
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.camera import Camera
from coherency_rs.cli import formats, kinds
from coherency_rs.cli.common import (
    ModelArgument,
    ThreadsOption,
    model_files,
    open_model,
    output_option,
)
from coherency_rs.cli.destination import Destination, open_destination
from coherency_rs.cli.drawn_video import claim_video, drawn_into
from coherency_rs.cli.format_choice import Format, choose_format
from coherency_rs.cli.inputs import Inputs, names_a_picture
from coherency_rs.cli.locking import locked
from coherency_rs.cli.outputs import ForceOption, Outputs, require_folder_of
from coherency_rs.cli.parameters import Argument, Option
from coherency_rs.cli.search_options import option_files, with_search_options
from coherency_rs.cli.terminal import counted, note, printable, progress_bar, text_width
from coherency_rs.drawing import save_picture
from coherency_rs.errors import InputError
from coherency_rs.tracking import PATIENCE, Source, Tracker, follow


@with_search_options()
def track(
    model: ModelArgument,
    video: Annotated[
        str,
        Argument("VIDEO", help="A video, a folder of frames, a camera's index or a stream's URL."),
    ],
    form: Annotated[
        Format | None, output_option("By default a table, or as --output ends.", "--format")
    ] = None,
    output: Annotated[
        Path | None,
        output_option("Write the tracks to this file.", "--output", "-o", metavar="FILE"),
    ] = None,
    draw: Annotated[
        Path | None,
        output_option(
            "Draw the tracks as a video, or the last frame as a picture.", metavar="FILE"
        ),
    ] = None,
    patience: Annotated[
        int, Option(metavar="FRAMES", help="How long an unseen object keeps its identity.")
    ] = PATIENCE,
    force: ForceOption = False,
    threads: ThreadsOption = None,
    **options: Unpack[Options],
) -> None:
    """Follow a model's objects through a video, and count the distinct ones."""
    form = choose_format(form, output, False, None)
    if form == Format.BOP:
        raise InputError("BOP's results have no place for a track; use --format jsonl or csv")
    source, name, files = _source(video)
    outputs = Outputs(chain(files, option_files(options), model_files(model)), force)
    if output is not None:
        require_folder_of(output, "write the results")
        outputs.claim(output, kinds.RESULTS)
    still, draw = (draw, None) if draw and names_a_picture(draw) else (None, draw)
    if still is not None:
        outputs.claim(still, kinds.DRAWING)
    if draw is not None:
        claim_video(outputs, draw)
    learned = open_model(model)
    tracker, frames = Tracker(learned, patience=patience, **options), 0
    start = time.perf_counter()
    try:
        with ExitStack() as stack:
            if output is not None:
                stack.enter_context(locked(output))
            progress = stack.enter_context(progress_bar("Tracking", None))
            results = stack.enter_context(closing(follow(tracker, source)))
            if draw is not None:
                results = drawn_into(draw, results, lambda found: (found.draw(), found.time))
                stack.enter_context(closing(results))
            destination = stack.enter_context(open_destination(output, append=False))
            texts = [name, *files]
            writer = stack.enter_context(
                _writer(form, destination, learned.snapshot, texts, tracker.camera)
            )
            for found in results:
                writer.write(found, name)
                progress(frames := frames + 1)
    finally:
        # A camera's run ends with Ctrl-C, and a damaged file's with an error.
        if frames:
            is_data = output is None and form != Format.TABLE
            _sum_up(tracker.counts(), frames, time.perf_counter() - start, is_data)
            if still is not None:
                save_picture(found.draw(), still, signed=True)


def _source(video: str) -> tuple[Source, str, list[Path]]:
    """What to read, its short name, and its files. A file's name comes before a camera's index."""
    source = int(video) if video.isdecimal() and not Path(video).exists() else video
    if is_live(source):
        return source, name_of(source), []
    return Path(video), Path(video).name, Inputs([Path(video)], None).files


def _writer(
    form: Format,
    destination: Destination,
    snapshot: Snapshot,
    texts: Sequence[object],
    camera: Camera | None,
) -> formats.Writer:
    names = snapshot.names
    if form == Format.JSONL:
        return formats.JsonLinesWriter(destination, lambda _: {})
    if form == Format.CSV:
        return formats.CsvWriter(destination, chain(names, texts), camera, tracked=True)
    if form == Format.COUNTS:
        return formats.CountsWriter(destination, names, texts)
    if form == Format.COCO:
        return formats.CocoWriter(destination, names, None)
    width = text_width(texts[0]) + formats.FRAME_WIDTH
    azimuths = not np.isnan(snapshot.views["viewpoint"][:, 0]).all()
    numbered = [f"{name} #000" for name in names]
    return formats.TableWriter(destination, width, numbered, azimuths, camera)


def _sum_up(counts: dict[str, int], frames: int, seconds: float, is_data: bool) -> None:
    """The counts are a result, unless they would spoil the data on standard output."""
    total = counted(sum(counts.values()), "distinct object")
    note(f"{total} in {counted(frames, 'frame')}, {seconds:.2f} s")
    for name, count in counts.items():
        if count:
            print(f"{printable(name)}: {count}", file=sys.stderr if is_data else sys.stdout)
