"""Chapters 4 and 5: each cue alone, on plain and on textured objects pasted in clutter.

As in the thesis, an object is learned from a view every 45 degrees, its size is roughly known, and
a scene's score is the highest peak of the cue's own votes. A peak in the wrong place is a miss.
What survives the model's verification is counted too.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from coherency_rs._base.geometry import project
from coherency_rs._io.pictures import Picture, to_rgb8
from coherency_rs._search.query import Query
from coherency_rs._search.search import Scene, cue_votes, search
from coherency_rs.cues import Portrait
from coherency_rs.cues.focal_colours import colour_votes
from coherency_rs.cues.interest_points import detect
from coherency_rs.cues.pathways import Vote
from coherency_rs.errors import InputError
from coherency_rs.model import Model
from coherency_rs.study.roc import Roc
from coherency_rs.suite import Camera, Instance, Recipe, Scores, planar, synthesize
from coherency_rs.suite.matching import THESIS_RADIUS, Outcome, match
from coherency_rs.views import View

CUES = (
    "local-features",
    "grey-contours",
    "colour-contours",
    "colour-histogram",
    "receptive-fields",
    "regions",
    "windows",
)
_LEARNED_STEP = 45
#: Objects of each kind. The thesis has five in all.
_OF_EACH_KIND = 4
#: A plain object gives this share of its vote to one focal colour.
_ONE_COLOUR = 0.7
#: Objects are pasted at this longer side of their picture, in pixels, under changing light.
_RECIPE = Recipe(size=(112, 144), contrast=(0.7, 1.05), tint=0.05, camera=Camera(noise=0.01))
#: The thesis rule's radius is for a picture of this side.
_RULE_SIDE = 128


@dataclass(frozen=True, eq=False)
class ClutterStudy:
    #: The objects that are "plain", and those that are "textured".
    kinds: dict[str, list[str]]
    #: By cue and object. Windows give no votes outside the core, and so have no curve.
    rocs: dict[str, dict[str, Roc]]
    #: By cue and kind, after verification.
    verified: dict[str, dict[str, Scores]]


def choose_objects(first_views: Mapping[str, View]) -> dict[str, list[str]]:
    """The one-coloured objects with the fewest interest points, and the objects with the most."""
    points, one_coloured = {}, []
    for name, view in first_views.items():
        pixels, mask = view.read(name)
        if mask is None:
            raise InputError(f"{name!r} has no mask, and so cannot be pasted in clutter")
        level, mask = Portrait(np.dstack([to_rgb8(pixels), mask * np.uint8(255)])).at_size(80)
        points[name] = len(detect(level.grey, "dog")[0])
        if colour_votes(level.rgb[mask])[:-1].max() >= _ONE_COLOUR:
            one_coloured.append(name)
    count = min(_OF_EACH_KIND, len(points) // 2)
    if not count:
        raise InputError("the comparison in clutter needs two objects or more")
    plain = sorted(one_coloured or points, key=points.__getitem__)[:count]
    others = sorted((name for name in points if name not in plain), key=points.__getitem__)
    return {"plain": plain, "textured": others[::-1][:count]}


def study_clutter(
    objects: Mapping[str, Sequence[View]],
    kinds: dict[str, list[str]],
    backgrounds: Sequence[Picture] | Picture | None = None,
    scenes: int = 32,
    progress: Callable[[int], object] | None = None,
) -> ClutterStudy:
    """Compare the cues on masked views with azimuths. Each scene holds half of the objects."""
    names = [name for group in kinds.values() for name in group]
    model, unseen = Model(), {}
    for name in names:
        learned, unseen[name] = _split(objects[name])
        model.add(name, learned)
    snapshot = model.snapshot
    sides = snapshot.views["size"].max(axis=1)
    least, greatest = _RECIPE.size or (0, 0)
    scale = least / sides.max(), greatest / sides.min()

    peaks: dict[tuple[str, str, bool], list[float]] = {}
    outcomes: dict[str, list[Outcome]] = {cue: [] for cue in CUES}
    pasted = synthesize(unseen, backgrounds, replace(_RECIPE, count=len(names) // 2), scenes=scenes)
    for done, truth in enumerate(pasted, 1):
        scene, present = Scene.read(truth.image), {i.name: i for i in truth.instances}
        for cue in CUES:
            query = Query.of(snapshot, scale=scale, cues=cue)
            votes = cue_votes(snapshot, scene, query)
            for name in names:
                own = [vote for vote in votes if snapshot.name_of(vote.row) == name]
                peak = _peak(own, present.get(name), snapshot.views["size"])
                peaks.setdefault((cue, name, name in present), []).append(peak)
            found = search(snapshot, scene, query, proposals=votes.proposals).detections
            outcomes[cue] += match(found, truth.instances, scene.size, "thesis")
        if progress:
            progress(done)

    def cases(cue: str, name: str, present: bool) -> list[float]:
        return peaks.get((cue, name, present), [])

    def scores(cue: str, group: list[str]) -> Scores:
        own = [outcome for outcome in outcomes[cue] if outcome.detection.name in group]
        instances = sum(len(cases(cue, name, True)) for name in group)
        return Scores.of(own, instances, scenes, model.config.min_score)

    return ClutterStudy(
        kinds,
        {
            cue: {name: Roc.of(cases(cue, name, True), cases(cue, name, False)) for name in names}
            for cue in CUES
            if cue != "windows"
        },
        {cue: {kind: scores(cue, group) for kind, group in kinds.items()} for cue in CUES},
    )


def _split(views: Sequence[View]) -> tuple[list[View], list[View]]:
    """The views to learn, and the others to paste; those again if there are no others."""
    azimuths = np.array([view.azimuth or 0.0 for view in views])
    steps = np.arange(0, 360, _LEARNED_STEP)[:, None]
    nearest = np.unique(np.abs((azimuths - steps + 180) % 360 - 180).argmin(axis=1)).tolist()
    learned = [views[index] for index in nearest]
    return learned, [view for view in views if view not in learned] or learned


def _peak(votes: Sequence[Vote], instance: Instance | None, sizes: np.ndarray) -> float:
    """The strongest vote for an object; less than any vote if it is there and that misses it."""
    if not votes:
        return 0.0 if instance is None else -1.0
    row, transform, strength = max(votes, key=lambda vote: vote.strength)
    if instance is None or instance.transform is None or instance.view_size is None:
        return strength
    place, _, scale = planar.pose(instance.transform, instance.view_size)
    error = project(transform, (sizes[row, None] - 1) / 2)[0] - place
    allowed = THESIS_RADIUS * scale * max(instance.view_size) / _RULE_SIDE
    return strength if np.hypot(*error) <= allowed else -1.0
