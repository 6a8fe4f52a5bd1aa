"""Prints the table: python -m benches.wide [ROW...]"""

import tempfile
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

import coherency_rs as co

from benches import common, wide
from benches.wide import calibration, cameras, inspection, pictures, solids, video
from benches.wide.case import Case, WrongAnswerError

#: Each has its `FEATURES`, and its `workloads` by their size.
GROUPS = pictures, calibration, cameras, solids, inspection, video
FAILED = "**"


def _cells(make: Callable[..., Case], work: object) -> Iterator[str]:
    """One broken feature should not cost the rest of the table."""
    case = None
    for measure in Case.time_call, Case.time_command:
        try:
            yield measure(case := case or make(work))
        except WrongAnswerError as answer:
            yield f"{FAILED}wrong: {answer}{FAILED}"
        except Exception:
            traceback.print_exc()
            yield f"{FAILED}failed{FAILED}"


def main() -> None:
    names = [name for group in GROUPS for name in group.FEATURES]
    parser = common.parser(wide.__doc__, names)
    parser.add_argument("--only", choices=("small", "large"), help="one size of input")
    options = parser.parse_args()
    co.set_threads(options.threads)
    chosen, failed = common.choose(options.rows or names, names), []
    sizes = [options.only] if options.only else ["small", "large"]
    print(common.machine())
    for group in GROUPS:
        if not (rows := [name for name in group.FEATURES if name in chosen]):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            loads = {size: group.workloads(Path(scratch, size))[size] for size in sizes}
            print("\n" + " ".join(f"{size.title()}: {work}." for size, work in loads.items()))
            ways = (f"{way}, {size}" for size in sizes for way in ("Python", "Command"))
            common.heading("Feature", *ways)
            for name in rows:
                cells = [c for work in loads.values() for c in _cells(group.FEATURES[name], work)]
                failed += [name] * any(cell.startswith(FAILED) for cell in cells)
                common.row(name, *cells)
    if failed:
        raise SystemExit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
