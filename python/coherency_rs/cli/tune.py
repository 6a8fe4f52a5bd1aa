"""`coherency tune`: search a preset's options on labelled scenes."""

import tomllib
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from coherency_rs._io.writing import write_file
from coherency_rs.cli import kinds
from coherency_rs.cli.common import ThreadsOption, view_files
from coherency_rs.cli.evaluate import (
    ImagesOption,
    RuleOption,
    TruthArgument,
    labelled_files,
    warn_of_strangers,
)
from coherency_rs.cli.outputs import ForceOption, Outputs
from coherency_rs.cli.parameters import Argument, Option
from coherency_rs.cli.search_options import option_files, with_search_options
from coherency_rs.cli.terminal import Table, note, progress_bar
from coherency_rs.config import Config
from coherency_rs.errors import InputError
from coherency_rs.views import read_folder

if TYPE_CHECKING:
    from coherency_rs.suite.tuning import Plan, Step

_COLUMNS = {
    "Option": -18,
    "Value": -20,
    "Recall": 6,
    "Precision": 6,
    "F": 6,
    "Error": 6,
    "ms": 6,
    "": -4,
}


@with_search_options(but=("min_score",))
def tune(
    objects: Annotated[Path, Argument("OBJECTS", help="A folder or picture of objects.")],
    truth: TruthArgument,
    output: Annotated[
        Path, Option("--output", "-o", help="The TOML file to write.", metavar="FILE")
    ],
    tries: Annotated[
        list[str] | None,
        Option(
            "--try",
            metavar="OPTION[=A,B,...]",
            help="Tune only this option, with these values or its usual ones. May be repeated.",
        ),
    ] = None,
    thesis: Annotated[bool, Option("--thesis", help="Start from Parks's preset.")] = False,
    config: Annotated[
        Path | None, Option(help="Start from this TOML file.", metavar="FILE")
    ] = None,
    images: ImagesOption = None,
    rule: RuleOption = None,
    force: ForceOption = False,
    threads: ThreadsOption = None,
    **options: Any,
) -> None:
    """Try one option at a time, and write the best config for `learn --config`."""
    from coherency_rs import suite
    from coherency_rs.suite import tuning

    if output.suffix.lower() != ".toml":
        raise InputError(f"{output}: the config's name must end in .toml")
    if objects.suffix == kinds.MODEL_SUFFIX:
        raise InputError(f"{objects}: each trial learns anew, so name the objects' pictures")
    if thesis and config:
        raise InputError('--thesis takes no --config; put preset = "thesis" in the file')
    start = Config.from_toml(config) if config else Config.thesis() if thesis else Config()
    plan: Plan = tuning.plan_for(start)
    if tries:
        plan = dict(_parse_try(text, plan) for text in tries)
    scenes, views = suite.read_scenes(truth, images), read_folder(objects)
    # An interrupted run goes on from its own output, as `learn --add` does.
    written_by_hand = config if config and not kinds.TUNED_CONFIG.matches(config) else None
    read = chain([written_by_hand], view_files(views), labelled_files(truth, scenes))
    Outputs(chain(read, option_files(options)), force).claim(output, kinds.TUNED_CONFIG)
    if not options["names"]:
        warn_of_strangers(scenes, views)
    table = Table(_COLUMNS)

    def on_step(step: "Step") -> None:
        done = list(plan).index(step.option) + 1
        if done == 1:
            print(table.heading())
        print(*map(table.row, _rows(step)), sep="\n", flush=True)
        # After every option, so that an interrupted search can go on from this file.
        write_file(output, step.config.to_toml().encode(), "the config")
        progress(done)

    with progress_bar("Tuning", len(plan)) as progress:
        suite.tune(views, scenes, start, plan, on_step=on_step, rule=rule and rule.value, **options)
    note(f"Wrote {output}. Measure it on other scenes than these.")


def _parse_try(text: str, usual: "Plan") -> tuple[str, list[Any]]:
    option, _, values = text.partition("=")
    option = option.strip().replace("-", "_")
    if not values:
        return option, list(usual.get(option, ()))
    try:
        return option, tomllib.loads(f"values = [{values}]")["values"]
    except tomllib.TOMLDecodeError:  # Words, which need no quotes here.
        return option, [word.strip() for word in values.split(",")]


def _rows(step: "Step") -> list[list[object]]:
    from coherency_rs.suite.tables import ratio
    from coherency_rs.suite.tuning import mean_error

    return [
        [
            step.option,
            trial.value,
            *map(ratio, (trial.scores.recall, trial.scores.precision, trial.scores.f)),
            ratio(mean_error(step.option, trial)),
            f"{1000 * trial.seconds:.0f}",
            "kept" if trial is step.chosen else "",
        ]
        for trial in sorted(step.trials, key=lambda trial: trial.value)
    ]
