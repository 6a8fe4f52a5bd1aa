"""Our accuracy and time beside the OpenCV peer's: same scenes, same threads, taking turns.

Our time runs from a NumPy array to Python results. The peer's is that of OpenCV's own calls. On
photographs the peer gets its best threshold for each set, and we keep the default.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import coherency_rs as co
import cv2
from coherency_rs.suite import Evaluation, Scene, evaluate
from coherency_rs.suite.matching import MIN_OVERLAP, Rule

from benches import accuracy, common
from benches.hard import HARD
from benches.peers.base import Peer
from benches.peers.hough import HoughPeer
from benches.peers.ransac import RansacPeer
from benches.sets import SETS
from training.data import Objects

_ROWS = SETS | HARD
_USUAL = ("pose", "mixed", "empty", "shelves", "industrial-parts", "ycb-padova", "oxford-affine")


@dataclass(frozen=True)
class Rivals:
    """A model and a peer that have learned the same objects, and the seconds that each took."""

    model: co.Model
    peer: HoughPeer | RansacPeer
    our_learning: float
    peer_learning: float

    @classmethod
    def learn(cls, objects: Objects, kind: type[HoughPeer | RansacPeer]) -> "Rivals":
        seconds, model = common.timed(common.learn, objects)
        peer = kind(objects)
        return cls(model, peer, seconds, peer.seconds)


Runner = Callable[[Scene], Evaluation]


def runner(detector: object, rule: Rule, overlap: float = MIN_OVERLAP, **search: object) -> Runner:
    """A function that searches, times and judges one scene."""

    def run(scene: Scene) -> Evaluation:
        if not isinstance(detector, Peer):
            return evaluate(detector, [scene], rule=rule, overlap=overlap, **search)
        detector.seconds = 0.0
        judged = evaluate(detector, [scene], rule=rule, overlap=overlap)
        return replace(judged, results=(replace(judged.results[0], seconds=detector.seconds),))

    return run


def race(*entries: tuple[Runner, Sequence[Scene]]) -> list[Evaluation]:
    """The results of runners that take turns, a scene each, after one search to warm up."""
    turns = [0, *range(len(entries[0][1]))]
    rounds = [[run(scenes[turn]) for run, scenes in entries] for turn in turns][1:]
    return [
        replace(own[0], scenes=scenes, results=tuple(each.results[0] for each in own))
        for own, (_, scenes) in zip(zip(*rounds, strict=True), entries, strict=True)
    ]


def as_right(ours: Evaluation, theirs: Evaluation) -> bool:
    return ours.overall.missed + ours.overall.false <= theirs.overall.missed + theirs.overall.false


def speed_up(ours: Evaluation, theirs: Evaluation) -> str:
    """The ratio of median times, which counts only if our answers are at least as good."""
    ratio = f"{theirs.seconds / ours.seconds:.1f}"
    return ratio if as_right(ours, theirs) else f"**void: more mistakes** ({ratio})"


def set_threads(count: int) -> None:
    co.set_threads(count)
    cv2.setNumThreads(count)


def main() -> None:
    parser = common.parser(__doc__, _ROWS)
    accuracy.add_selection(parser)
    parser.set_defaults(scenes=slice(20))
    options = parser.parse_args()
    set_threads(options.threads)
    print(f"{common.machine()}; OpenCV {cv2.__version__}")
    common.heading("Set", "Program", *accuracy.HEADINGS, "Learning, s", "Times as fast")
    learned = rivals = None
    for name in common.choose(options.rows or _USUAL, _ROWS):
        chosen = _ROWS[name](accuracy.selection(options))
        chosen = replace(chosen, scenes=chosen.scenes[options.scenes])
        if chosen.key != learned:
            objects = chosen.objects()
            turntable = next(iter(objects.values()))[0].azimuth is not None
            learned, rivals = (
                chosen.key,
                Rivals.learn(objects, HoughPeer if turntable else RansacPeer),
            )
        ours, theirs = race(
            *(
                (runner(each, chosen.rule, chosen.overlap), chosen.scenes)
                for each in (rivals.model, rivals.peer)
            )
        )
        if isinstance(rivals.peer, RansacPeer) and theirs.overall.best:
            theirs = theirs.at(theirs.overall.best[0])
        common.row(name, "OpenCV", *accuracy.cells(theirs), f"{rivals.peer_learning:.2f}", "")
        line = [*accuracy.cells(ours), f"{rivals.our_learning:.2f}", speed_up(ours, theirs)]
        common.row("", "coherency", *line)


if __name__ == "__main__":
    main()
