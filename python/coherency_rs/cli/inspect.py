"""`coherency inspect`: say which parts in pictures and videos are faulty, and where."""

import time
from collections import Counter
from contextlib import ExitStack, closing
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated, Unpack

import click

from coherency_rs._io.video import is_video_file
from coherency_rs._search.batch import may_hold_frames
from coherency_rs._search.inspecting import checked_tolerance, inspect_many
from coherency_rs._search.options import Options
from coherency_rs._search.query import Query
from coherency_rs.cli import formats, kinds, verdict_formats
from coherency_rs.cli.common import (
    DrawOption,
    ModelArgument,
    ThreadsOption,
    model_files,
    open_model,
    output_option,
)
from coherency_rs.cli.destination import Destination, open_destination
from coherency_rs.cli.drawings import claim_drawings, drawn
from coherency_rs.cli.inputs import Inputs
from coherency_rs.cli.outputs import ForceOption, Outputs
from coherency_rs.cli.parameters import Argument, Option
from coherency_rs.cli.search_options import option_files, with_search_options
from coherency_rs.cli.terminal import counted, note, progress_bar, report_error
from coherency_rs.errors import CoherencyError, InputError

#: The exit status when a part is faulty or missing. 1 is for errors, and 2 for a wrong command.
FAULTS = 3


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"


ToleranceOption = Annotated[
    float, Option(help="Multiplies the limit of inspection: 0.8 is stricter, 1.5 looser.")
]


@with_search_options()
def inspect(
    model: ModelArgument,
    pictures: Annotated[
        list[Path], Argument("PICTURES", help="Pictures, videos, or folders of them.")
    ],
    tolerance: ToleranceOption = 1,
    expect: Annotated[
        int | None,
        Option(
            between=(0, None),
            metavar="N",
            help="Fail a picture or frame with fewer parts. By default a file must show one.",
        ),
    ] = None,
    form: Annotated[Format, output_option("Of standard output.", "--format")] = Format.TABLE,
    draw: DrawOption = None,
    report: Annotated[
        Path | None,
        output_option("Write each part beside a good one and its heat map.", metavar="FILE.html"),
    ] = None,
    force: ForceOption = False,
    threads: ThreadsOption = None,
    **options: Unpack[Options],
) -> None:
    """Say which parts differ from the good ones, and where. Exits with 3 if any does."""
    inputs = Inputs(pictures, draw)
    outputs = Outputs(chain(inputs.files, option_files(options), model_files(model)), force)
    page = None
    if report is not None:
        from coherency_rs.suite.parts_report import PartsReport

        claim_report(outputs, report)
        page = PartsReport(f"Inspection with {model.resolve().name}")
    if draw is not None:
        claim_drawings(outputs, inputs, draw)
    snapshot = open_model(model).snapshot
    query, tolerance = Query.of(snapshot, **options), checked_tolerance(snapshot, tolerance)
    start, tally = time.perf_counter(), Counter[str]()
    #: For each video, whether any of its frames has shown a part.
    videos: dict[str, bool] = {}
    with ExitStack() as stack:
        total = None if any(map(may_hold_frames, inputs.files)) else len(inputs.files)
        progress = stack.enter_context(progress_bar("Inspecting", total))
        results = inspect_many(snapshot, chain(inputs.errors, inputs.files), query, tolerance)
        stack.enter_context(closing(results))
        if draw is not None:
            results = stack.enter_context(closing(drawn(results, inputs, draw)))
        destination = stack.enter_context(open_destination(None, append=False))
        stack.enter_context(writer := _writer(form, destination, snapshot.names, inputs))
        for count, (item, parts) in enumerate(results, 1):
            progress(count)
            if isinstance(parts, CoherencyError):
                report_error(parts)
                tally["failed"] += 1
                if page:
                    page.add_problem(str(parts))
                continue
            # A belt is empty between its parts, so only the whole of a video must show one.
            in_video = expect is None and is_video_file(Path(item.source or ""))
            missing = max(0, (int(not in_video) if expect is None else expect) - len(parts))
            name = inputs.short_name(item.source or "")
            if in_video:
                videos[name] = videos.get(name, False) or bool(parts)
            writer.write_parts(parts, name, missing)
            if page:
                page.add(name if item.frame is None else f"{name}#{item.frame}", parts, missing)
            tally.update(pictures=1, parts=len(parts), missing=missing)
            tally["faulty"] += sum(not part.ok for part in parts)
    for name in (name for name, has_part in videos.items() if not has_part):
        note(problem := f"{name}: no part is found in this video")
        tally["missing"] += 1
        if page:
            page.add_problem(problem)
    _sum_up(tally, time.perf_counter() - start)
    if page and report and tally["pictures"]:
        page.write(report)
        note(f"Wrote {report}")
    if tally["failed"] or tally["faulty"] or tally["missing"]:
        raise click.exceptions.Exit(1 if tally["failed"] else FAULTS)


def claim_report(outputs: Outputs, report: Path) -> None:
    if report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report}: the report's name must end in .html")
    outputs.claim(report, kinds.REPORT)


def _writer(
    form: Format, destination: Destination, names: tuple[str, ...], inputs: Inputs
) -> verdict_formats.PartsWriter:
    if form == Format.JSONL:
        return verdict_formats.JsonLines(destination)
    if form == Format.CSV:
        return verdict_formats.Csv(destination, chain(names, inputs.files))
    width = formats.name_width(map(inputs.short_name, inputs.files))
    return verdict_formats.Rows(destination, width, names)


def _sum_up(tally: Counter[str], seconds: float) -> None:
    note(
        f"{counted(tally['parts'], 'part')} in {counted(tally['pictures'], 'picture')}: "
        f"{tally['parts'] - tally['faulty']:,} ok, {tally['faulty']:,} not"
        + (f", {tally['missing']:,} missing" if tally["missing"] else "")
        + f"; {seconds:.2f} s"
        + (f"; {tally['failed']:,} failed" if tally["failed"] else "")
    )
