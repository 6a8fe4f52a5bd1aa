"""`coherency evaluate`: score a model on labelled scenes."""

import json
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from coherency_rs._bop import scene_folders
from coherency_rs.cli.bop import print_scores
from coherency_rs.cli.common import ModelArgument, ThreadsOption, model_files, open_model
from coherency_rs.cli.inspect import ToleranceOption, claim_report
from coherency_rs.cli.outputs import ForceOption, Outputs
from coherency_rs.cli.parameters import Argument, Option
from coherency_rs.cli.search_options import option_files, with_search_options
from coherency_rs.cli.terminal import note, print_table, progress_bar
from coherency_rs.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Container, Iterator, Sequence

    from coherency_rs.suite import Evaluation, Scene


class Rule(StrEnum):
    THESIS = "thesis"
    BOX = "box"


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


TruthArgument = Annotated[
    Path, Argument("TRUTH", help="A COCO file, or a folder that holds truth.json.")
]
ImagesOption = Annotated[
    Path | None,
    Option(help="Where the truth's file names start; else beside it.", metavar="FOLDER"),
]
RuleOption = Annotated[
    Rule | None,
    Option(help="Distance of the centre, or box overlap. Thesis if the truth has poses."),
]
#: Curves and average precision reach down to this share of the threshold.
_FLOOR = 0.5


@with_search_options()
def evaluate(
    model: ModelArgument,
    truth: Annotated[
        Path, Argument("TRUTH", help="A COCO file, or a folder with truth.json or in BOP's layout.")
    ],
    images: ImagesOption = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write curves and crops of mistakes.")
    ] = None,
    form: Annotated[Format, Option("--format", help="Of standard output.")] = Format.TABLE,
    rule: RuleOption = None,
    radius: Annotated[float, Option(help="The thesis rule's, in a view of 128.")] = 15,
    overlap: Annotated[float, Option(help="The box rule's intersection over union.")] = 0.5,
    floor: Annotated[
        float | None, Option(help="The least score on the curves; half the threshold.")
    ] = None,
    tolerance: ToleranceOption = 1,
    force: ForceOption = False,
    threads: ThreadsOption = None,
    **options: Any,
) -> None:
    """Measure recall, precision and pose errors on labelled scenes.

    With a folder in MVTec's layout as the truth, measure inspection.
    """
    from coherency_rs import suite
    from coherency_rs.suite.coco import truth_file
    from coherency_rs.suite.verdicts import has_cases

    if has_cases(truth) and not truth_file(truth).exists():
        from coherency_rs.cli.evaluate_verdicts import evaluate_verdicts

        evaluate_verdicts(model, truth, tolerance, report, form == Format.JSON, force, **options)
        return
    if scene_folders(truth) and not truth_file(truth).exists():
        if report or images or rule:
            raise InputError("--report, --images and --rule do not go with BOP's layout")
        print_scores(open_model(model), truth, form == Format.JSON, options)
        return
    scenes = suite.read_scenes(truth, images)
    if report:
        read = chain(model_files(model), option_files(options), labelled_files(truth, scenes))
        claim_report(Outputs(read, force), report)
    learned = open_model(model)
    if not options["names"]:
        warn_of_strangers(scenes, learned)
    if (min_score := options.pop("min_score")) is None:
        min_score = learned.config.min_score
    with progress_bar("Searching", len(scenes)) as progress:
        evaluation = suite.evaluate(
            learned,
            scenes,
            rule=rule.value if rule else None,
            radius=radius,
            overlap=overlap,
            min_score=min_score,
            floor=_FLOOR * min_score if floor is None else floor,
            progress=progress,
            **options,
        )
    if form == Format.JSON:
        print(json.dumps(evaluation.to_dict(), indent=2))
    else:
        _print_tables(evaluation)
    if report:
        suite.write_report(evaluation, report, f"{model} on {truth}")
        note(f"Wrote {report}")


def labelled_files(truth: Path, scenes: "Sequence[Scene]") -> "Iterator[Path]":
    """The COCO file that a TRUTH argument names, and its pictures."""
    from coherency_rs.suite.coco import truth_file

    yield truth_file(truth)
    yield from (scene.image for scene in scenes if isinstance(scene.image, Path))


def warn_of_strangers(scenes: "Sequence[Scene]", known: "Container[str]") -> None:
    labelled = {each.name for scene in scenes for each in scene.instances if not each.crowd}
    if strangers := sorted(name for name in labelled if name not in known):
        note(f"warning: labelled but not learned, so always missed: {', '.join(strangers)}")


def _print_tables(evaluation: "Evaluation") -> None:
    from coherency_rs.suite import tables

    overall = evaluation.overall
    rows = [tables.score_row(*each) for each in [*evaluation.by_object.items(), ("All", overall)]]
    print_table(tables.SCORE_HEADINGS, rows)
    if overall.errors:
        print()
        print_table(tables.ERROR_HEADINGS, tables.error_rows(overall))
    note(tables.method(evaluation))
    note(tables.advice(evaluation))
