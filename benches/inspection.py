"""Inspection: real parts, boards from one good one, drawn parts, and the time that it takes."""

import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import coherency_rs as co
import numpy as np
from coherency_rs._io.pictures import Picture, read_pixels
from coherency_rs._search import inspecting
from coherency_rs._search.query import Query
from coherency_rs._search.search import Scene
from coherency_rs.suite import verdicts
from PIL import Image

from benches import common, drawn_parts
from benches.drawn_parts import Maker, Rig, shoot
from training import data


@dataclass(frozen=True)
class Run:
    #: The JSON of changes to the core's parameters.
    changes: str = "{}"
    #: Good parts to learn from, the reference among them.
    samples: int = 16
    #: Good test pictures of each drawn set.
    count: int = 100
    seed: int = 0

    def learn(self, reference: co.View, samples: Sequence[Picture] = ()) -> co.Model:
        model = co.Model()
        model.add("part", reference)
        if not (samples := samples[: self.samples - 1]):
            return model
        query = Query.of(model.snapshot, names="part")
        return co.Model._of(
            inspecting.learn_good(model.snapshot, "part", samples, query, changes=self.changes)
        )

    def inspect(self, model: co.Model, picture: Picture) -> co.Parts:
        query = Query.of(model.snapshot)
        return inspecting.inspect(model.snapshot, Scene.read(picture), query, 1, self.changes)

    def judge(self, model: co.Model, tests: Iterable[tuple[str, Picture]]) -> verdicts.Verdicts:
        """`tests` are pairs of a kind and a picture."""
        results = ((kind, self.inspect(model, picture)) for kind, picture in tests)
        return verdicts.Verdicts(
            tuple(
                verdicts.Judgement(
                    verdicts.Case(Path(), kind), parts[0].deviation if parts else math.inf, None
                )
                for kind, parts in results
            )
        )


def described(result: verdicts.Verdicts) -> str:
    kinds = (
        f"{kind} {round(each['right'] * each['pictures'])}/{each['pictures']}"
        + (f" ({each['not_found']} not found)" if each["not_found"] else "")
        for kind, each in result.by_kind().items()
    )
    return f"AUROC {result.auroc:.3f}; verdicts {result.right:.3f}; right: {', '.join(kinds)}"


def real(name: str, run: Run) -> str:
    folder = data.folder("inspection") / name
    first, *rest = verdicts.training_pictures(folder)
    tests = [(case.kind, case.path) for case in verdicts.read_cases(folder)]
    return described(run.judge(run.learn(co.View(first, cut_out=True), rest), tests))


def boards(run: Run) -> Iterator[tuple[Path, list[bool], list[bool]]]:
    """For each board: which of its defects are found, and which reported ones are false."""
    rng = np.random.default_rng(run.seed)
    for folder in sorted((data.folder("inspection") / "pcb").iterdir()):
        test, angle = Image.open(folder / "test.jpg").convert("L"), rng.uniform(-180, 180)
        turned = test.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=128)
        parts = run.inspect(run.learn(co.View(folder / "good.jpg")), turned)
        boxes = np.array([d.bbox for part in parts for d in part.defects]).reshape(-1, 2, 2)
        centres = (boxes.mean(axis=1) + 0.5 - np.divide(turned.size, 2)) @ (1, 1j)
        centres = centres * np.exp(1j * math.radians(angle)) + complex(*test.size) / 2
        truth = json.loads((folder / "defects.json").read_text())
        x, y, width, height = np.array([each["bbox"] for each in truth]).T[..., None]
        hits = (abs(centres.real - x - width / 2) <= width / 2) & (
            abs(centres.imag - y - height / 2) <= height / 2
        )
        yield folder, hits.any(axis=1).tolist(), (~hits.any(axis=0)).tolist()


def pcb(run: Run) -> str:
    results = list(boards(run))
    found = [flag for _, flags, _ in results for flag in flags]
    false = sum(flag for _, _, flags in results for flag in flags)
    f = 2 * sum(found) / (sum(found) + len(found) + false)
    return f"F {f:.3f}; {sum(found)} of {len(found)} defects found, {false} false"


def good_only(run: Run) -> str:
    """Real good parts in one picture: those on its left are the samples for those on its right."""
    folder, passed = data.folder("industrial-parts"), []
    views = co.read_folder(folder / "objects")
    for name, scene in (
        ("led", "led-board"),
        ("roller-gap", "bearing"),
        ("trapezoid-cell", "cell-array"),
    ):
        picture = read_pixels(next((folder / "scenes").glob(f"{scene}.*")))
        left, right = (half.copy() for half in np.array_split(picture, 2, axis=1))
        parts = run.inspect(run.learn(views[name][0], [left]), right)
        passed += [part.ok for part in parts if not part.cut]
    return f"{sum(passed)} of {len(passed)} whole parts pass"


def drawn_set(
    make: Maker, rig: Rig, faults: Sequence[str], run: Run
) -> tuple[list[Picture], list[tuple[str, Picture]]]:
    """Sixteen good shots to learn from, and the tests, of which half are good."""
    rng = np.random.default_rng(run.seed)
    kinds = [""] * (16 + run.count) + [faults[n % len(faults)] for n in range(run.count)]
    shots: list[Picture] = [shoot(make(rng, kind), rig, rng) for kind in kinds]
    return shots[:16], [(k or "good", shot) for k, shot in zip(kinds, shots, strict=True)][16:]


def drawn(make: Maker, rig: Rig, faults: Sequence[str], run: Run) -> str:
    (first, *rest), tests = drawn_set(make, rig, faults, run)
    return described(run.judge(run.learn(co.View(first, cut_out=True), rest), tests))


LABELS = Rig((640, 560), (70, 80, 75), zoom=0.3, tilt=0.15)
BOTTLES = Rig((400, 720), (12, 12, 14), angle=3, noise=(1, 3), blur=(0.5, 0.7))
MOUTHS = Rig((500, 500), (235, 235, 235), noise=(1, 3), blur=(0.5, 0.7))
PRINTS = Rig((560, 560), (50, 70, 110), zoom=0.15, give=2)
BOTTLE_FAULTS = ("wrong label", "blank label", "no label", "low", "stain", "scratch")


def from_artwork(make: Maker, rig: Rig, faults: Sequence[str], run: Run) -> str:
    """With the drawing itself as the one reference."""
    model = run.learn(co.View(make(np.random.default_rng(0), "")))
    return described(run.judge(model, drawn_set(make, rig, faults, run)[1]))


def prints(judge: Callable[[Maker, Rig, Sequence[str], Run], str], run: Run) -> str:
    photograph = Image.open(data.photos()[run.seed % len(data.photos())])
    faults = "stain", "scratch", "burr", "notch"
    return judge(drawn_parts.printed(photograph), PRINTS, faults, run)


def timing(name: str, run: Run) -> str:
    """Of a set's test pictures, already decoded, with `detect` as the yardstick."""
    folder = data.folder("inspection") / name
    first, *rest = verdicts.training_pictures(folder)
    learning, model = common.timed(run.learn, co.View(first, cut_out=True), rest)
    pictures = [read_pixels(case.path) for case in verdicts.read_cases(folder)]
    inspected, detected = [], []
    for picture in pictures:
        seconds, parts = common.timed(run.inspect, model, picture)
        assert len(parts) == 1, "a faster search must not lose the part"
        inspected.append(seconds)
        detected.append(common.timed(model.detect, picture)[0])
    with tempfile.TemporaryDirectory() as scratch:
        model.save(file := Path(scratch, "model.safetensors"))
        command = [
            sys.executable,
            "-m",
            "coherency_rs",
            "inspect",
            file,
            "--threads",
            co._core.threads(),
        ]
        run_on = partial(subprocess.run, capture_output=True, check=False)
        one, every = (
            common.timed(run_on, [*map(str, command), str(pictures)])[0]
            for pictures in (rest[0], folder / "test")
        )
        megabytes = file.stat().st_size / 1e6
    return (
        f"{1000 * median(inspected):.1f} ms a picture (`detect`: {1000 * median(detected):.1f}); "
        f"learning {learning:.1f} s, {megabytes:.0f} MB; the command {one:.2f} s for one file "
        f"and {every:.2f} s for {len(pictures)}"
    )


def tray(run: Run) -> str:
    """Of a 17-megapixel picture with 48 labels, one of them faulty."""
    rng, rig = np.random.default_rng(run.seed), Rig(LABELS.size, LABELS.ground, exposure=(1, 1))
    shots = [shoot(drawn_parts.label(rng, "any" * (n == 20)), rig, rng) for n in range(48)]
    picture = np.vstack([np.hstack(shots[row : row + 8]) for row in range(0, 48, 8)])
    model = run.learn(co.View(drawn_parts.label(rng, "")))
    seconds, parts = min(
        (common.timed(run.inspect, model, picture) for _ in range(2)), key=lambda r: r[0]
    )
    return f"{seconds:.2f} s; {len(parts)} parts, {sum(not part.ok for part in parts)} faulty"


_DIGITS = "any", "like"
ROWS: dict[str, tuple[Callable[[Run], str], str]] = {
    "toothbrush": (partial(real, "toothbrush"), "0.99; 0.92"),
    "screw": (partial(real, "screw"), "0.92; 0.84"),
    "pcb": (pcb, "0.95"),
    "industrial-parts": (good_only, ""),
    "labels": (partial(drawn, drawn_parts.label, LABELS, _DIGITS), "all; under 1% false"),
    "labels-one": (partial(from_artwork, drawn_parts.label, LABELS, _DIGITS), "the same"),
    "bottles": (partial(drawn, drawn_parts.bottle, BOTTLES, BOTTLE_FAULTS), ""),
    "mouths": (partial(drawn, drawn_parts.mouth, MOUTHS, ("chip", "stain", "scratch")), ""),
    "prints": (partial(prints, drawn), ""),
    "prints-one": (partial(prints, from_artwork), ""),
    "time-toothbrush": (partial(timing, "toothbrush"), "25 ms"),
    "time-screw": (partial(timing, "screw"), "25 ms"),
    "time-tray": (tray, ""),
}


def main() -> None:
    parser = common.parser(__doc__, ROWS)
    parser.add_argument("--changes", default=Run.changes, help="to the parameters, as JSON")
    parser.add_argument("--samples", type=int, default=Run.samples, help="good parts to learn")
    parser.add_argument("--count", type=int, default=Run.count, help="good tests of a drawn set")
    parser.add_argument("--seed", type=int, default=Run.seed)
    options = parser.parse_args()
    co.set_threads(options.threads)
    run = Run(options.changes, options.samples, options.count, options.seed)
    print(common.machine())
    common.heading("Set", "Measured", "Target")
    for name in common.choose(options.rows or ["*"], ROWS):
        measure, target = ROWS[name]
        common.row(name, measure(run), target)


if __name__ == "__main__":
    main()
