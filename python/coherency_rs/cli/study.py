"""`coherency study`"""

import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from coherency_rs._io.writing import write_file
from coherency_rs.cli import kinds
from coherency_rs.cli.common import ThreadsOption, picture_files, view_files
from coherency_rs.cli.outputs import ForceOption, Outputs
from coherency_rs.cli.parameters import Argument, Option
from coherency_rs.cli.terminal import note, print_table, printable, progress_bar
from coherency_rs.errors import file_errors

if TYPE_CHECKING:
    from coherency_rs.study.tables import Table


def study(
    turntable: Annotated[
        Path | None,
        Argument(
            "TURNTABLE",
            help="Pictures of objects on a turntable: NAME/VIEW.png or NAME__NUMBER.png. "
            "By default coil-20-unproc in $COHERENCY_DATA.",
        ),
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", help="Where the plots go.", metavar="FOLDER")
    ] = Path("study"),
    objects: Annotated[
        Path | None,
        Option(
            help="Masked turntable pictures to paste in clutter. "
            "By default coil-100 beside TURNTABLE, if it is there.",
            metavar="FOLDER",
        ),
    ] = None,
    backgrounds: Annotated[
        Path | None,
        Option(
            help="Photographs to paste on; by default 'photos' beside the objects.",
            metavar="FOLDER",
        ),
    ] = None,
    scenes: Annotated[
        int, Option(between=(0, 10_000), help="Scenes of clutter; 0 leaves that part out.")
    ] = 32,
    force: ForceOption = False,
    threads: ThreadsOption = None,
) -> None:
    """Compare cues on turntable pictures and in clutter, and say how densely to photograph."""
    from coherency_rs._base.extras import opencv
    from coherency_rs.study import plots, tables
    from coherency_rs.study.pictures import read_turntable
    from coherency_rs.study.turntable import study_turntable

    # A missing extra or an unwritable folder is told before minutes of work.
    opencv(), plots.matplotlib()
    if turntable is None:
        turntable = Path(os.environ.get("COHERENCY_DATA", "../shared/data"), "coil-20-unproc")
    views = read_turntable(turntable)
    objects = objects or _beside(turntable, "coil-100")
    backgrounds = backgrounds or (objects and _beside(objects, "photos"))
    masks = objects and _beside(objects, f"{objects.resolve().name}-masks")
    read = chain(view_files(views), *map(picture_files, (objects, masks, backgrounds)))
    outputs = Outputs(read, force)
    for name in plots.TURNTABLE_FILES + (plots.CLUTTER_FILES if scenes and objects else ()):
        outputs.claim(output / name, kinds.DRAWING)
    with file_errors(output, "make the folder"):
        output.mkdir(parents=True, exist_ok=True)
    with progress_bar("Matching views", 2 * sum(map(len, views.values()))) as progress:
        results = study_turntable(views, progress)
    figures = zip(plots.TURNTABLE_FILES, plots.turntable_figures(results), strict=True)
    _report(tables.turntable_tables(results), figures, output)

    if scenes and objects is None:
        note("No comparison in clutter: give masked pictures with --objects.")
    elif scenes and objects is not None:
        _in_clutter(objects, masks, backgrounds, scenes, output)
    note(f"Plots are in {output}")


def _beside(folder: Path, name: str) -> Path | None:
    neighbour = folder.resolve().parent / name
    return neighbour if neighbour.is_dir() else None


def _in_clutter(
    folder: Path, masks: Path | None, backgrounds: Path | None, scenes: int, output: Path
) -> None:
    from coherency_rs.study import plots, tables
    from coherency_rs.study.clutter import choose_objects, study_clutter
    from coherency_rs.study.pictures import read_turntable, with_mask_sheet

    objects = read_turntable(folder)
    for name, views in objects.items():
        if masks and (sheet := masks / f"{name}.png").is_file():
            objects[name] = with_mask_sheet(views, sheet)
    chosen = choose_objects({name: views[0] for name, views in objects.items()})
    with progress_bar("Searching clutter", scenes) as progress:
        results = study_clutter(objects, chosen, backgrounds, scenes, progress)
    figures = zip(plots.CLUTTER_FILES, plots.clutter_figures(results), strict=True)
    _report(tables.clutter_tables(results), figures, output)


def _report(tables: Iterable["Table"], figures: Iterable[tuple[str, Any]], output: Path) -> None:
    from coherency_rs.study.plots import encode

    for table in tables:
        print(printable(table.title))
        print_table(table.headings, table.rows)
        print(flush=True)
    for name, figure in figures:
        write_file(output / name, encode(figure), "the plot")
