"""Fit the default preset's judges to the lessons.

A search with a trace lists each stage's hypotheses and their measures. The truth labels them, and a
logistic model with one hidden layer is fitted to each stage. A stage sees what the judges before
it let through, so after a large change, fit, rebuild, and fit again.
"""

import argparse
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

import coherency_rs as co
import numpy as np
from coherency_rs._base.geometry import Floats, local_pose, project
from coherency_rs._search import search
from coherency_rs._search.query import Query
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.suite import Scene

from scripts.lessons import Lesson, lessons
from training import data

#: Each judge, the stage of a trace that it reads, and how many fits of 16 units it is the mean of.
JUDGES = {
    "glanced": ("matches", 1),
    "probed": ("matches", 1),
    "aligned": ("aligned", 3),
    "compared": ("compared", 4),
    "verified": ("verified", 6),
}
#: A trace's first columns say where a hypothesis is. Its measures follow.
PLACE = 11

#: The first judge reads only the measures of colours, which come first.
GLANCED = 8
#: A false detection costs this many times as much as a miss.
CAUTION = 1.5
#: More of these is never worse. Holding the judges to that keeps them sane on unfamiliar pictures.
RISING = re.compile(
    r"(coarse_|base_|fine_)?((best_|rest_)?(structure|fine_structure|similarity|shade|hue|rough_hue|shade_pattern"
    r"|hue_pattern|inner|outline)(_near)?|first|third|sixth|last|evidence|correlation|edges_near"
    r"|crosswise|crosswise_evidence|log_votes|vote_odds|outline_contrast|in_frame)"
)
#: Well above the default, so that each judge also sees the hard cases that lie beyond its limits.
EFFORT = 1.6
#: The share of the many wrong matches that is kept.
MATCHES_KEPT = 0.02
#: A wrong hypothesis on a known object would be explained away, so it matters less.
ON_KNOWN_OBJECT = 0.25
LEAST_VISIBLE = 0.4
#: Rows in a step; noise on the measures, in standard deviations; and weight decay.
BATCH, NOISE, DECAY = 512, 0.12, 2e-4


@dataclass(frozen=True)
class Judge:
    """One hidden layer of rectified units."""

    weights: Floats
    shifts: Floats
    outputs: Floats
    bias: float

    @classmethod
    def mean_of(cls, judges: list["Judge"]) -> "Judge":
        """Several fits err in different ways on unfamiliar pictures, and their mean errs less."""
        return cls(
            np.hstack([judge.weights for judge in judges]),
            np.hstack([judge.shifts for judge in judges]),
            np.hstack([judge.outputs for judge in judges]) / len(judges),
            float(np.mean([judge.bias for judge in judges])),
        )

    def log_odds(self, measures: Floats) -> Floats:
        return np.maximum(measures @ self.weights + self.shifts, 0) @ self.outputs + self.bias

    def stored(self, names: list[str]) -> dict[str, object]:
        """As `judge.rs` reads it: in groups of sixteen units."""
        parts = {"weights": self.weights, "bias": self.shifts, "output": self.outputs}
        groups = np.arange(len(self.outputs)).reshape(-1, 16)
        layers = [
            {key: part[..., at].round(4).tolist() for key, part in parts.items()} for at in groups
        ]
        return {"inputs": names, "layers": layers, "bias": round(self.bias, 4)}


def label(snapshot: Snapshot, scene: Scene, rows: Floats, strict: bool) -> tuple[Floats, Floats]:
    """Whether each hypothesis is right, and its weight: 0 where the truth leaves doubt.

    With `strict`, the right ones of an instance share a weight of 1.
    """
    views = rows[:, 0].astype(int)
    names = np.array(snapshot.names)[snapshot.views["object"][views]]
    sources = np.array([name.split("/")[0] for name in snapshot.names])[
        snapshot.views["object"][views]
    ]
    boxes = snapshot.views["box"][views]
    linear = rows[:, 7:11].reshape(-1, 2, 2)
    spans = np.einsum("nij,nj->ni", np.abs(linear), boxes[:, 2:] - boxes[:, :2])
    right, weight = np.zeros(len(rows)), np.ones(len(rows))
    for instance in scene.instances:
        box = np.reshape(instance.bbox, (2, 2))
        size = np.sqrt(np.prod(box[1] - box[0]))
        off = np.hypot(*(rows[:, 1:3] - box.mean(0)).T) / size
        zoom = np.abs(np.log(np.sqrt(spans.prod(1)) / size))
        close = (off < 0.2) & (np.abs(np.log(spans / (box[1] - box[0]))).max(1) < 0.35)
        astray = np.zeros(len(rows), np.bool_)
        if instance.transform is not None:
            middle = (np.array([instance.view_size]) - 1) / 2
            _, angle, scale = local_pose(instance.transform[None], middle)
            zoom = np.abs(np.log(np.sqrt(np.abs(np.linalg.det(linear))) / scale))
            turn = np.abs((rows[:, 3] - angle + 180) % 360 - 180)
            aside = np.abs(
                (snapshot.views["viewpoint"][views, 0] - (instance.azimuth or 0) + 180) % 360 - 180
            )
            close = (off < 0.16) & (zoom < 0.25) & (turn < 20) & (strict | ~(aside > 35))
            if strict and instance.azimuth is None:
                # A flat object has one right shape, whichever way a symmetry lets it turn.
                ends = project(instance.transform, middle + np.array([(0, 0), (1, 0), (0, 1)]))
                true = (ends[1:] - ends[0]).T
                forms = linear @ linear.transpose(0, 2, 1) - true @ true.T
                misshapen = np.linalg.norm(forms, axis=(1, 2)) / np.linalg.norm(true @ true.T)
                close, astray = close & (misshapen < 0.25), (misshapen > 0.45) | (off > 0.25)
        if instance.name in snapshot.names:
            weight[(off < 0.35) & (zoom < 0.6) & (right == 0) & (weight == 1)] = ON_KNOWN_OBJECT
        ours = (sources == instance.name.split("/")[0]) & (off < 0.4) & (zoom < 0.6) & (right == 0)
        weight[ours & (names != instance.name)] = ON_KNOWN_OBJECT
        ours &= names == instance.name
        weight[(ours & ~astray) | (instance.crowd & (off < 0.8) & (right == 0))] = 0
        if (
            not instance.crowd
            and (instance.visible or 1) >= LEAST_VISIBLE
            and (ours := ours & close).any()
        ):
            right[ours], weight[ours] = 1, 1 / ours.sum() ** (1 if strict else 0.5)
            if strict:
                # A symmetric object is found several times, and only its best fit is reported.
                best = np.flatnonzero(ours)[rows[ours, 5].argmax()]
                weight[ours] *= 0.2
                weight[best] += 0.8
    return right, weight


def gather(lesson: Lesson, rng: np.random.Generator) -> dict[str, tuple[list[str], Floats]]:
    """For each judge: its measures' names, and rows of right, weight, prior odds and measures."""
    model = co.Model(co.Config(effort=EFFORT))
    model.add_many(
        {
            name: [co.View(v.pixels, v.mask, v.azimuth, v.elevation) for v in views]
            for name, views in lesson.objects.items()
        }
    )
    snapshot, tables, names = model.snapshot, {judge: [] for judge in JUDGES}, {}
    for scene in lesson.scenes:
        outcome = search.search(
            snapshot, search.Scene.read(scene.image), Query.of(snapshot), trace=True
        )
        stages = {name: (columns, rows) for name, columns, rows in outcome.found["stages"]}
        for judge, (stage, _) in JUDGES.items():
            columns, rows = stages[stage]
            chance = np.ones(len(rows))
            if stage == "matches":
                chance = np.clip(np.exp(rows[:, 5] + 3), MATCHES_KEPT, 0.5)
                kept = rng.random(len(rows)) < chance
                rows, chance = rows[kept], chance[kept]
            right, weight = label(snapshot, scene, rows, judge == "verified")
            if judge == "verified":
                weight[right == 0] *= CAUTION
                columns, rows, prior = columns[:-1], rows[:, :-1], rows[:, -1]
            else:
                prior = np.zeros(len(rows))
            if judge == "glanced":
                columns, rows = columns[: PLACE + GLANCED], rows[:, : PLACE + GLANCED]
            table = np.column_stack(
                (right, lesson.weight * weight / chance, prior, rows[:, PLACE:])
            )
            tables[judge].append(table[(weight > 0) & np.isfinite(table).all(1)].astype(np.float32))
            names[judge] = columns[PLACE:]
    return {judge: (names[judge], np.concatenate(tables[judge])) for judge in JUDGES}


def fit(names: list[str], table: Floats, units: int, steps: int, rng: np.random.Generator) -> Judge:
    """Adam on the logistic loss, with weight decay and noise on the measures."""
    right, weight, measures = table[:, 0], table[:, 1].astype(np.float64), table[:, 3:]
    # Batches hold at most three wrong to one right, and the bias is corrected for that afterwards.
    thinning = min(1, 3 * weight[right == 1].sum() / weight[right == 0].sum())
    weight[right == 0] *= thinning
    order = rng.choice(len(table), (steps, BATCH), p=weight / weight.sum())
    sample = measures[order[:100].ravel()]
    mean, spread = sample.mean(0), sample.std(0) + 1e-3
    sign = np.resize(np.float32((1, -1)), units)
    rising = np.array([bool(RISING.fullmatch(name)) for name in names])
    inner = rng.normal(0, 0.5 / np.sqrt(len(names)), (len(names), units)).astype(np.float32)
    parameters = [inner, np.full(units, 0.3, np.float32), 0.3 * sign, np.zeros(1, np.float32)]
    first, second = ([np.zeros_like(p) for p in parameters] for _ in range(2))
    noise = NOISE * rng.standard_normal((8 * BATCH, len(names)), np.float32)
    for step, batch in enumerate(order, 1):
        inner, shift, outer, bias = parameters
        x = (measures[batch] - mean) / spread + noise[step * 37 % (7 * BATCH) :][:BATCH]
        hidden = np.maximum(x @ inner + shift, 0)
        belief = 0.5 + 0.5 * np.tanh((hidden @ outer + bias + table[batch, 2]) / 2)
        error = (belief - right[batch]) / BATCH
        back = np.outer(error, outer) * (hidden > 0)
        slopes = (
            x.T @ back + DECAY * inner,
            back.sum(0),
            hidden.T @ error + DECAY * outer,
            error.sum(keepdims=True),
        )
        for value, slope, m, v in zip(parameters, slopes, first, second, strict=True):
            m += 0.1 * (slope - m)
            v += 0.01 * (slope * slope - v)
            value -= 0.01 * min(step / 100, 1 - step / steps) * m / (np.sqrt(v) + 1e-7)
        inner[rising] = sign * np.maximum(sign * inner[rising], 0)
        outer[:] = sign * np.maximum(sign * outer, 0)
    inner, shift, outer, bias = (p.astype(np.float64) for p in parameters)
    shift -= mean / spread @ inner
    return Judge(inner / spread[:, None], shift, outer, float(bias[0] + np.log(thinning)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judges", nargs="*", default=list(JUDGES), help="by default, all")
    parser.add_argument("--output", type=Path, default=data.ROOT / "rust/data/classifiers.json")
    parser.add_argument("--every", type=int, default=1, help="use every so many scenes")
    parser.add_argument("--steps", type=int, default=6000)
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    gathered, counts = {}, {}
    for lesson in lessons():
        thinned = replace(lesson, scenes=lesson.scenes[:: options.every])
        gathered[lesson.name], counts[lesson.name] = gather(thinned, rng), len(thinned.scenes)
    judges = json.loads(options.output.read_text())
    for judge in options.judges:
        names = next(iter(gathered.values()))[judge][0]
        tables = {lesson: stages[judge][1] for lesson, stages in gathered.items()}
        whole = np.concatenate(list(tables.values()))
        fitted = Judge.mean_of(
            [fit(names, whole, 16, options.steps, rng) for _ in range(JUDGES[judge][1])]
        )
        judges[judge] = fitted.stored(names)
        print(f"{judge}: share of the right, and wrong a scene, above log odds -6, -4, -2, 0")
        for lesson, table in tables.items():
            scores = fitted.log_odds(table[:, 3:]) + table[:, 2]
            right, weight = table[:, :2].T
            total, count = weight @ right, counts[lesson]
            passing = (weight * (scores > least) for least in (-6, -4, -2, 0))
            cells = (
                f"{w @ right / max(total, 1e-9):.3f} {w @ (1 - right) / count:7.2f}"
                for w in passing
            )
            print(f"  {lesson:17} {total / count:6.1f} right |", " | ".join(cells))
    options.output.write_text(json.dumps(judges, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
