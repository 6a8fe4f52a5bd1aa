"""Fit the default preset's basis and classifiers, and record what they were fitted to.

The classifiers are fitted in turns. Each turn searches the training sets with the classifiers
fitted so far, so each is fitted to what those before it let through. Rebuild the core afterwards.
"""

import argparse
import json
import pickle
import time
import zlib
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import coherency_rs as co
import numpy as np
import torch
from coherency_rs._core import Parameters
from coherency_rs.suite.matching import Outcome

from training import basis, data, record, report, sets, stored_features
from training.classifier import Table
from training.fit import fit
from training.gather import Learned
from training.record import BASIS, CLASSIFIERS, FEATURES, RECORD, SHIPPED
from training.split import FITTED_SETS
from training.stages import STAGES

TARGETS = ("basis", *STAGES)
_RECORDED_OPTIONS = ("seed", "leave_out", "parameters", "steps", "every", "one_turn", "reuse")
#: The features of the last search, apart for each checkout.
_GATHERED = data.CACHE / f"features-{record.digest(str(data.ROOT))}"
_REPORTS = data.ROOT / "out" / "training"


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    add = parser.add_argument
    add("targets", nargs="*", help=f"what to fit, by default all of: {', '.join(TARGETS)}")
    add("--seed", type=int, default=0, help="of the training sets and of the fits")
    add(
        "--leave-out",
        nargs="+",
        default=[],
        choices=sets.NAMES,
        metavar="SET",
        help="only validate on these",
    )
    add(
        "--output",
        type=Path,
        metavar="FOLDER",
        help="by default rust/data, unless sets are left out",
    )
    add(
        "--start",
        type=Path,
        default=SHIPPED / CLASSIFIERS,
        metavar="FILE",
        help="the classifiers to begin with",
    )
    add(
        "--parameters",
        type=json.loads,
        default={},
        metavar="JSON",
        help="stage parameters to search with",
    )
    add(
        "--reuse",
        action="store_true",
        help="fit to the features gathered last time, without searching",
    )
    add(
        "--one-turn",
        action="store_true",
        help="gather for all the targets in one search of each scene",
    )
    add("--every", type=int, default=1, metavar="N", help="use only every Nth of the usual scenes")
    add("--steps", type=int, default=4000, help="of each fit")
    add("--threads", type=int, default=2)
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"cannot fit {', '.join(sorted(unknown))}; choose from {', '.join(TARGETS)}")
    options.targets = options.targets or [t for t in TARGETS if t != "basis" or not options.reuse]
    without = _REPORTS / f"without-{'+'.join(sorted(options.leave_out))}"
    options.output = options.output or (without if options.leave_out else SHIPPED)
    options.reports = _REPORTS if options.output == SHIPPED else options.output
    return options


def _check_gathered() -> None:
    """Stop unless the core still computes the features as it did when they were gathered."""
    if not (_GATHERED / "stored").exists():
        raise SystemExit("no features have been gathered; run without --reuse")
    stored, changes = pickle.loads((_GATHERED / "stored").read_bytes())
    if drift := next(stored_features.drift(stored, Parameters(json.dumps(changes))), None):
        raise SystemExit(f"the gathered features are stale ({drift}); run without --reuse")


class Round:
    """One run of the command."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.sets = [Learned(each) for each in sets.training_sets(options.seed, options.leave_out)]
        self.classifiers = record.read(options.start)
        self.started_from = record.digest(self.classifiers)
        # Classifiers that are not fitted again keep their entries.
        earlier = options.start.with_name(RECORD)
        self.record: dict[str, Any] = record.read(earlier) if earlier.exists() else {}
        self.report: list[str] = []

    def say(self, text: str) -> None:
        print(text, flush=True)
        self.report.append(text)

    def rng(self, *names: str) -> np.random.Generator:
        """The same whichever other steps are run."""
        return np.random.default_rng((self.options.seed, zlib.crc32(repr(names).encode())))

    def parameters(self) -> Parameters:
        return Parameters(json.dumps(self.options.parameters | {"classifiers": self.classifiers}))

    def gather(self, learned: Learned, turn: Sequence[str]) -> dict[str, Table]:
        """One set's features. They are kept on disk."""
        source = learned.source
        key = record.digest(repr(source.key))
        paths = {stage: _GATHERED / f"{key}-{stage}" for stage in turn}
        if self.options.reuse:
            if not all(path.exists() for path in paths.values()):
                raise SystemExit(f"{source.name} has no gathered features; run without --reuse")
            return {stage: pickle.loads(path.read_bytes()) for stage, path in paths.items()}
        every = self.options.every * min(STAGES[stage].every for stage in turn)
        tables = learned.gather(turn, self.parameters(), every, self.rng("gather", source.name))
        for stage, path in paths.items():
            data.keep(path, tables[stage])
        return tables

    def take_turn(self, turn: Sequence[str]) -> None:
        wanted = (each for each in self.sets if each.source.only in (None, *turn))
        searched = [(each.source, self.gather(each, turn)) for each in wanted]
        for stage in turn:
            gathered = [pair for pair in searched if pair[0].only in (None, stage)]
            fitted = {source.name: tables[stage] for source, tables in gathered if source.fitted}
            unseen = {
                source.name: tables[stage] for source, tables in gathered if not source.fitted
            }
            whole, validation = (Table.joined(list(side.values())) for side in (fitted, unseen))
            classifier = fit(whole, STAGES[stage].members, self.options.steps, self.rng(stage))
            self.classifiers[stage] = classifier.stored()
            losses = {
                "fitting_loss": round(report.loss(classifier, whole), 4),
                "validation_loss": round(report.loss(classifier, validation), 4),
            }
            self.record.setdefault("classifiers", {})[stage] = {
                "sha256": record.digest(self.classifiers[stage]),
                **{name: getattr(self.options, name) for name in _RECORDED_OPTIONS},
                "started_from": self.started_from,
                **record.describe_table(whole),
                **losses,
            }
            print(f"{stage}: {losses}, after {time.process_time():.0f} s of CPU", flush=True)
            self.report += [f"## {stage}, on validation sets\n", report.ranking(classifier, unseen)]
            self.report += [f"## {stage}, on training sets\n", report.ranking(classifier, fitted)]

    def validate(self) -> None:
        """Detect, at the default effort, in the sets that were not fitted to."""
        rows, figures = [], {}
        curves: dict[str, list[Outcome]] = {}
        for source in (each.source for each in self.sets if not each.source.fitted):
            scores, outcomes = report.detections(Learned(source, effort=1), self.parameters())
            curves.setdefault(
                source.name if source.name in FITTED_SETS else "generated", []
            ).extend(outcomes)
            error = report.calibration_error(outcomes)
            rows.append(
                [
                    source.name,
                    scores.right,
                    scores.missed,
                    scores.false,
                    f"{scores.f:.3f}",
                    f"{error:.3f}",
                ]
            )
            figures[source.name] = {"f": round(scores.f, 3), "calibration_error": round(error, 3)}
        self.record["validation"] = figures
        self.say("\n## Detections in validation sets\n")
        self.say(
            report.markdown(["Set", "Right", "Missed", "False", "F", "Calibration error"], rows)
        )
        report.plot_calibration(curves, self.options.reports / "calibration.png")

    def run(self) -> None:
        options = self.options
        options.reports.mkdir(parents=True, exist_ok=True)
        if options.reuse:
            _check_gathered()
        stages = [stage for stage in STAGES if stage in options.targets]
        for _, turn in groupby(stages, lambda stage: options.one_turn or STAGES[stage].table):
            self.take_turn(list(turn))
        self.record.pop("validation", None)
        if not options.reuse:
            self.validate()
            fitted = (each for each in self.sets if each.source.fitted)
            self.record["sets"] = {
                each.source.name: record.describe_set(each.groups) for each in fitted
            }
        stored = stored_features.measure(self.parameters())
        data.keep(
            _GATHERED / "stored",
            (stored, self.options.parameters | {"classifiers": self.classifiers}),
        )
        record.write(options.output / FEATURES, stored)
        self.record |= record.environment()
        self.record["basis"] = {"sha256": record.digest(record.read(SHIPPED / BASIS))}
        record.write(options.output / CLASSIFIERS, self.classifiers)
        record.write(options.output / RECORD, self.record, indent=1)
        (options.reports / "report.md").write_text("\n".join(self.report), encoding="utf-8")
        print(f"Weights are in {options.output}, and the report in {options.reports}.")


def main() -> None:
    options = arguments()
    co.set_threads(options.threads)
    # The matrices are too small to gain from threads, and one gives the same sums on every run.
    torch.set_num_threads(1)
    if "basis" in options.targets and not basis.same(
        fitted := basis.fit(), record.read(SHIPPED / BASIS)
    ):
        record.write(options.output / BASIS, fitted)
        raise SystemExit(
            f"The basis has changed, and is in {options.output}. The classifiers depend on it: "
            "build the core with it, and run this command again."
        )
    if set(options.targets) & set(STAGES):
        Round(options).run()


if __name__ == "__main__":
    main()
