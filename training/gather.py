"""Search the training sets with a trace, and label each stage's hypotheses."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import coherency_rs as co
import numpy as np
from coherency_rs._core import Parameters
from coherency_rs.suite import Scene
from numpy.typing import NDArray

from training.classifier import Table
from training.labels import Views, label
from training.sets import TrainingSet
from training.sets.group import Group
from training.stages import PLACE_COLUMNS, PRIOR, STAGES, Stage
from training.tracing import split_columns, with_parameters

#: Above the default, so that each classifier also sees the hard cases beyond its limits.
EFFORT = 1.25
#: Matches are many, and nearly all wrong. Each is kept with a chance that rises with its odds,
#: within these bounds, and its weight makes up for that.
_MATCHES_KEPT, _MATCH_ODDS_FACTOR = (0.02, 0.5), 20
#: A scene with more instances than this counts only as much as one with so many.
_MAX_INSTANCES = 30


class Learned:
    """A training set, whose models are learned when first needed and kept for later turns."""

    def __init__(self, source: TrainingSet, effort: float = EFFORT) -> None:
        self.source, self._effort = source, effort
        self._models: dict[int, tuple[co.Model, Views] | None] = {}

    @cached_property
    def groups(self) -> list[Group]:
        return self.source.load()

    def models(
        self, parameters: Parameters, every: int = 1
    ) -> Iterator[tuple[co.Model, Views, Sequence[Scene]]]:
        """Each model with its share of every so-manyth scene of the set."""
        passed = 0
        for index, group in enumerate(self.groups):
            scenes = group.scenes[-passed % every :: every]
            passed += len(group.scenes)
            if scenes and index not in self._models:
                self._models[index] = self._learn(group)
            if scenes and (learned := self._models[index]):
                yield with_parameters(learned[0], parameters), learned[1], scenes

    def _learn(self, group: Group) -> tuple[co.Model, Views] | None:
        """None if the core refuses a view, as it does the smallest of the drawn ones."""
        model = co.Model(co.Config(effort=self._effort))
        try:
            model.add_many(group.objects)
        except co.InputError as error:
            print(f"{self.source.name}: {len(group.scenes)} scenes are passed over; {error}")
            return None
        return model, Views(model.snapshot, group.symmetries)

    def gather(
        self, stages: Sequence[str], parameters: Parameters, every: int, rng: np.random.Generator
    ) -> dict[str, Table]:
        tables: dict[str, list[Table]] = {name: [] for name in stages}
        for model, views, scenes in self.models(parameters, every):
            for scene in scenes:
                traced = model.explain(scene.image).stages
                for name in stages:
                    if (rows := traced.get(STAGES[name].table)) is not None:
                        tables[name].append(self._table(STAGES[name], rows, views, scene, rng))
        return {name: Table.joined(each) for name, each in tables.items()}

    def _table(
        self,
        stage: Stage,
        traced: NDArray[Any],
        views: Views,
        scene: Scene,
        rng: np.random.Generator,
    ) -> Table:
        columns, rows = split_columns(traced)
        chance = np.ones(len(rows))
        if stage.table == "matches":
            odds = np.exp(rows[:, columns.index("score")].clip(max=0))
            chance = np.clip(_MATCH_ODDS_FACTOR * odds, *_MATCHES_KEPT)
        kept = (rng.random(len(rows)) < chance) & np.isfinite(rows).all(1)
        rows, chance = rows[kept], chance[kept]
        right, weight = label(
            views, scene, rows[:, :PLACE_COLUMNS].astype(np.float64), stage.final, stage.tolerant
        )
        weight *= self.source.weight * _MAX_INSTANCES / max(len(scene.instances), _MAX_INSTANCES)
        counted = weight > 0
        rows, right, weight = rows[counted], right[counted], (weight / chance)[counted]
        end = columns.index(stage.until, PLACE_COLUMNS) if stage.until else len(columns)
        read = [at for at in range(PLACE_COLUMNS, end) if columns[at] != PRIOR]
        names, features = [columns[at] for at in read], rows[:, read]
        prior = rows[:, columns.index(PRIOR)] if PRIOR in columns else np.zeros(len(rows))
        return Table(names, 1, features, right, weight, prior.astype(np.float64))
