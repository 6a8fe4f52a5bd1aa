"""`coherency evaluate` on a set in MVTec's layout: how well inspection tells faulty from good."""

import json
import math
from itertools import chain
from pathlib import Path
from typing import Unpack

from coherency_rs._search.options import Options
from coherency_rs.cli.common import model_files, open_model
from coherency_rs.cli.inspect import claim_report
from coherency_rs.cli.outputs import Outputs
from coherency_rs.cli.search_options import option_files
from coherency_rs.cli.terminal import note, print_table, progress_bar
from coherency_rs.suite import verdicts
from coherency_rs.suite.parts_report import PartsReport
from coherency_rs.suite.report import html_table

_HEADINGS = "Kind", "Pictures", "Not found", "Right", "Located", "AUROC"


def evaluate_verdicts(
    model: Path,
    folder: Path,
    tolerance: float,
    report: Path | None,
    as_json: bool,
    force: bool,
    **options: Unpack[Options],
) -> None:
    """A `model` that is itself such a set is learned from its `train/good`."""
    cases, training = verdicts.read_cases(folder), verdicts.training_pictures(model)
    page = PartsReport(f"{model} on {folder}")
    if report:
        tests = (path for case in cases for path in (case.path, *case.masks))
        read = chain(training or model_files(model), option_files(options), tests)
        claim_report(Outputs(read, force), report)
    name = model.resolve().name
    learned = verdicts.learn_set(name, training) if training else open_model(model)
    judgements = []
    with progress_bar("Inspecting", len(cases)) as progress:
        for judgement, parts in verdicts.judge_each(learned, cases, tolerance, **options):
            judgements.append(judgement)
            progress(len(judgements))
            if report:
                path = judgement.case.path
                page.add(f"{path.parent.name}/{path.name}", parts[:1], int(not parts))
    result = verdicts.Verdicts(tuple(judgements))
    rows = [
        [kind, *(f"{figures[count]:,}" for count in ("pictures", "not_found"))]
        + [_share(figures[share]) for share in ("right", "located", "auroc")]
        for kind, figures in result.by_kind().items()
    ]
    not_found = sum(math.isinf(each.deviation) for each in judgements)
    counts = f"{len(judgements):,}", f"{not_found:,}"
    rows.append(["All", *counts, _share(result.right), "", _share(result.auroc)])
    if as_json:
        print(json.dumps(result.to_dict(), indent=2))
    else:
        print_table(_HEADINGS, rows)
        note("Right, for all, is the mean of the shares of good and of faulty pictures.")
    if report:
        page.write(report, html_table(_HEADINGS, rows) + "<br>")
        note(f"Wrote {report}")


def _share(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.3f}"
