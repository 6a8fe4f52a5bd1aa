"""Parks's chapter 6 beside his published figures, and the speed of the thesis preset."""

import io
import json
import re
import statistics
from contextlib import redirect_stdout
from dataclasses import replace

import coherency_rs as co
from coherency_rs.suite import synthesize

from benches import common, sets, thesis_tables, thesis_trees
from benches.thesis_tables import TABLES, THREE_SIZES, clocked, learned, scene
from reference.detector import Detector
from training import data

PAGE = data.ROOT / "docs" / "thesis-results.md"
ONE_SIZE = co.Config.thesis(sizes=(56,), pyramid=False)
TIMED_SCENES = 3
#: What the pure-Python version can handle in under a minute.
FEW_OBJECTS, FEW_AZIMUTHS = (1, 2, 3), (0, 10, 20)
SMALL_SCENE = replace(sets.POSE, width=96, height=72, count=1, angle=(30, 30))


def speed() -> None:
    common.heading(common.machine(), "Seconds", "Seconds of all threads", "Parks")
    objects, images = data.coil(), [scene(sets.POSE, i).image for i in range(TIMED_SCENES)]
    rows = [
        ("a 640 x 480 scene, one size, 20 objects", dict(list(objects.items())[:20]), "5.1 min"),
        ("the same, 100 objects", objects, ""),
    ]
    for label, some, published in rows:
        model = learned(ONE_SIZE) if some is objects else common.learn(some, ONE_SIZE)
        times = zip(*(clocked(model.detect, image)[:2] for image in images), strict=True)
        common.row(label, *(f"{statistics.median(each):.1f}" for each in times), published)
    times = clocked(model.add, "another", objects["obj1"])[:2]
    common.row("adding one object to those", *(f"{each:.1f}" for each in times), "")
    del model
    learned.cache_clear()
    config = co.Config.thesis(sizes=THREE_SIZES)
    times = clocked(learned, config)[:2]
    common.row("learning 100 objects at three sizes", *(f"{t:.0f}" for t in times), "5 hours")
    times = clocked(learned(config).detect, images[0])[:2]
    common.row("a scene's whole pyramid with them", *(f"{each:.1f}" for each in times), "")


def against_python() -> None:
    objects = data.coil(FEW_OBJECTS, FEW_AZIMUTHS)
    shown = {"obj1": sets.test_views(1)[:1]}
    image = synthesize(shown, data.photos(), SMALL_SCENE)[0].image
    learning = [clocked(make, objects, ONE_SIZE)[1:] for make in (Detector, common.learn)]
    searches = [clocked(detector.detect, image)[1:] for _, detector in learning]
    if any([each.name for each in found[:1]] != ["obj1"] for _, found in searches):
        raise SystemExit("a search did not find the object, so its time means nothing")
    common.heading("3 objects of 3 views; seconds of all threads", "Python", "Rust", "Ratio")
    for label, ((python, _), (rust, _)) in (("learning", learning), ("a 96 x 72 scene", searches)):
        common.row(label, f"{python:.1f}", f"{rust:.3f}", f"{python / rust:.0f}")


def write(name: str, text: str) -> None:
    """Replace the part of the page between a table's two marks."""
    marks = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    PAGE.write_text(marks.sub(lambda found: f"{found[1]}{text}\n{found[2]}", PAGE.read_text()))


def main() -> None:
    # In an order that learns each model once.
    names = ["pose", "light", "occlusion", "noise", "backgrounds", "speed", "unknown-scale"]
    names += ["known-scale", "python", "trees"]
    parser = common.parser(__doc__, names)
    add = parser.add_argument
    add("--scenes", type=int, choices=range(1, 101), metavar="N", help="per row; 100 is all")
    add("--config", type=json.loads, default={}, help="JSON of options to change in the tables")
    add("--write", action="store_true", help=f"put the tables into {PAGE.name}")
    options = parser.parse_args()
    co.set_threads(options.threads)
    others = {
        "speed": speed,
        "python": against_python,
        "trees": lambda: thesis_trees.table(options.threads),
    }
    for name in common.choose(options.rows or ["*"], names):
        with redirect_stdout(io.StringIO()) as printed:
            if name in TABLES:
                thesis_tables.table(name, options.scenes, options.config)
            else:
                others[name]()
        print(printed.getvalue(), end="", flush=True)
        if options.write:
            write(name, printed.getvalue())


if __name__ == "__main__":
    main()
