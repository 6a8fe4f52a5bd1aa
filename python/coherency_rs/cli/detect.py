"""`coherency detect`: find a model's objects in pictures and videos."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Unpack

import click
import numpy as np

from coherency_rs._base.extras import require
from coherency_rs._io.pictures import Picture
from coherency_rs._io.video import Frame
from coherency_rs._search.batch import each_picture, may_hold_frames, search_many
from coherency_rs._search.item import Result
from coherency_rs._search.options import Options
from coherency_rs._search.query import Query
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.camera import Camera
from coherency_rs.cli import formats, kinds
from coherency_rs.cli.bop import BopWriter, Frames
from coherency_rs.cli.common import (
    DrawOption,
    ModelArgument,
    ThreadsOption,
    model_checksum,
    model_files,
    open_model,
    output_option,
)
from coherency_rs.cli.destination import Destination, open_destination
from coherency_rs.cli.drawings import claim_drawings, drawn
from coherency_rs.cli.format_choice import Format, choose_format
from coherency_rs.cli.inputs import Inputs, names_a_video
from coherency_rs.cli.locking import locked
from coherency_rs.cli.mistakes import warn_if_swapped
from coherency_rs.cli.outputs import ForceOption, Outputs, require_folder_of
from coherency_rs.cli.parameters import Argument, Option
from coherency_rs.cli.resume import Journal, Key, key_of
from coherency_rs.cli.search_options import option_files, with_search_options
from coherency_rs.cli.terminal import counted, note, progress_bar, report_error
from coherency_rs.detections import Detections
from coherency_rs.errors import CoherencyError, FileError, InputError


@with_search_options()
def detect(
    model: ModelArgument,
    pictures: Annotated[
        list[Path], Argument("PICTURES", help="Pictures, videos, or folders of them.")
    ],
    form: Annotated[
        Format | None, output_option("By default a table, or as --output ends.", "--format")
    ] = None,
    output: Annotated[
        Path | None,
        output_option("Write the results to this file.", "--output", "-o", metavar="FILE"),
    ] = None,
    resume: Annotated[
        bool, output_option("Skip the pictures that --output has a JSON line for.", "--resume")
    ] = False,
    draw: DrawOption = None,
    coco_ids: Annotated[
        Path | None,
        output_option("Write COCO with the image and category ids of this file.", metavar="FILE"),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Search on this Dask cluster.")
    ] = None,
    force: ForceOption = False,
    threads: ThreadsOption = None,
    **options: Unpack[Options],
) -> None:
    """Find a model's objects in pictures and videos."""
    form = choose_format(form, output, resume, coco_ids)
    if draw and resume and names_a_video(draw):
        raise InputError(f"{draw}: a video cannot be resumed; give --draw a folder")
    frames = Frames(pictures) if form == Format.BOP else None
    inputs = Inputs(frames.pictures if frames else pictures, draw)
    outputs = Outputs(
        chain([coco_ids], option_files(options), inputs.files, model_files(model)), force
    )
    if output is not None:
        require_folder_of(output, "write the results")
        outputs.claim(output, kinds.CONTINUED if resume else kinds.RESULTS)
    if draw is not None:
        claim_drawings(outputs, inputs, draw)
    learned = open_model(model)
    snapshot = learned.snapshot
    query = Query.of(snapshot, **options)
    wanted = [snapshot.names[index] for index in query.objects or range(len(snapshot.names))]
    ids = formats.CocoIds(coco_ids, wanted) if coco_ids else None
    journal = None
    if form == Format.JSONL:
        journal = Journal(output, model_checksum(model, learned), options)
    with ExitStack() as stack:
        if output is not None:
            stack.enter_context(locked(output))
        done = journal.recover() if resume and journal else set()
        start = time.perf_counter()
        client = stack.enter_context(_connect(scheduler)) if scheduler else None
        files = [file for file in inputs.files if not done or key_of(file) not in done]
        total = None if any(map(may_hold_frames, files)) else len(files)
        progress = stack.enter_context(progress_bar("Searching", total))
        waiting = chain(inputs.errors, _still_to_do(files, done))
        results = (
            frames.search(snapshot, query, client)
            if frames
            else search_many(snapshot, waiting, query, client)
        )
        stack.enter_context(closing(results))
        if draw is not None:
            results = stack.enter_context(closing(drawn(results, inputs, draw)))
        destination = stack.enter_context(open_destination(output, append=resume))
        writer = stack.enter_context(
            BopWriter(destination, frames, wanted)
            if frames
            else _writer(form, destination, snapshot, wanted, inputs, ids, journal, query.camera)
        )
        tally: Counter[str] = Counter()
        for count, (item, result) in enumerate(results, 1):
            tally += _report(writer, result, inputs.short_name(item.source or ""))
            progress(count)
            if count == 1 and isinstance(result, Detections) and not result:
                warn_if_swapped(model, snapshot, result)
    _sum_up(tally, len(done), time.perf_counter() - start)
    if tally["failed"]:
        raise click.exceptions.Exit(1)


def _connect(address: str) -> Any:
    distributed = require("distributed", "dask", "--scheduler")
    # The client logs a lost scheduler with tracebacks, and then raises the error that we report.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        return distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FileError(f"{address}: cannot reach a Dask scheduler: {error}") from error


def _still_to_do(files: list[Path], done: set[Key]) -> Iterator[Picture | CoherencyError]:
    for picture in each_picture(files):
        if not (isinstance(picture, Frame) and key_of(picture.source, picture.number) in done):
            yield picture


def _writer(
    form: Format,
    destination: Destination,
    snapshot: Snapshot,
    wanted: list[str],
    inputs: Inputs,
    ids: formats.CocoIds | None,
    journal: Journal | None,
    camera: Camera | None,
) -> formats.Writer:
    if journal is not None:
        return formats.JsonLinesWriter(destination, journal.fields)
    if form == Format.CSV:
        return formats.CsvWriter(destination, chain(snapshot.names, inputs.files), camera)
    if form == Format.COUNTS:
        return formats.CountsWriter(destination, wanted, inputs.files)
    if form == Format.COCO:
        return formats.CocoWriter(destination, snapshot.names, ids)
    azimuths = not np.isnan(snapshot.views["viewpoint"][:, 0]).all()
    return formats.TableWriter(
        destination,
        formats.name_width(map(inputs.short_name, inputs.files)),
        snapshot.names,
        azimuths,
        camera,
    )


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
