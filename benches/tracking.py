"""Tracking: identities on generated videos, a filmed plate, jitter and lag, time, and memory.

python -m benches.tracking [ROW...]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, cycle, islice
from pathlib import Path

import coherency_rs as co
import numpy as np
from coherency_rs import _core
from coherency_rs._base.geometry import Floats, project
from coherency_rs._io.video_writing import writing_video
from coherency_rs.suite import (
    Camera,
    Motion,
    Recipe,
    Scene,
    TrackScores,
    planar,
    score_tracks,
    synthesize_video,
    videos,
)
from PIL import Image

from benches import sets
from benches.common import choose, heading, learn, machine, parser, row, timed
from training import data
from training.split import SCORING

FIVE = Recipe(count=5, size=(80, 128), contrast=(0.7, 1.05), camera=Camera(noise=0.01))
HARD = Motion(twins=4, post=110, blurred=15)
#: What is pasted, and how it moves. The COIL views of a video lie between the learned ones.
VIDEOS: dict[str, tuple[str, Recipe, Motion]] = {
    "solids": ("coil", FIVE, replace(HARD, views=(-0.3, 0.3))),
    "solids-pan": ("coil", FIVE, replace(HARD, views=(-0.3, 0.3), pan=3)),
    "flat": ("flat", replace(FIVE, size=(60, 100), tilt=(0, 30)), HARD),
    "flat-fast": ("flat", replace(FIVE, size=(60, 100)), replace(HARD, speed=(8, 20), pan=8)),
    "long-hidden": ("flat", replace(FIVE, size=(60, 80)), Motion(speed=(3, 4), twins=2, post=170)),
    "long-blurred": ("coil", FIVE, Motion(twins=2, blurred=30)),
}
FRAMES = 150
PLATE = [(52, 166), (242, 152), (283, 258), (100, 287), (55, 287)]
STILL = Motion(speed=(0, 0), spin=(0, 0))


@cache
def model_of(kind: str) -> co.Model:
    if kind == "flat":
        return learn(sets.flat_parts())
    return learn(data.coil())


def video(kind: str, recipe: Recipe, motion: Motion, frames: int, seed: int) -> Sequence[Scene]:
    def make() -> list[Scene]:
        photos = data.photos(SCORING)[len(sets.flat_parts()) :]
        shown = sets.flat_parts() if kind == "flat" else data.coil(sets.SHOWN, data.TEST_AZIMUTHS)
        return list(synthesize_video(shown, photos, recipe, motion, frames=frames, seed=seed))

    version = data.generator_version(), data.code_version(videos)
    return data.cached(("video", version, kind, recipe, motion, frames, seed), make)


def tracker_of(model: co.Model, options: argparse.Namespace) -> co.Tracker:
    tracker = co.Tracker(model)
    tracker._core = _core.Tracker(model.snapshot.engine, options.parameters)
    return tracker


def identities(options: argparse.Namespace) -> None:
    heading(
        "Videos",
        "Recall in the clear (0.99)",
        "Of `detect`",
        "Switches (0)",
        "Instances, identities",
        "Longest delay (10)",
        "Detections: all, false, hidden",
    )
    for name in choose(options.videos, VIDEOS):
        kind, recipe, motion = VIDEOS[name]
        model, scores, alone = model_of(kind), TrackScores(), TrackScores()
        for seed in range(options.first_seed, options.first_seed + options.seeds):
            scenes, tracker = video(kind, recipe, motion, FRAMES, seed), tracker_of(model, options)
            tracked = ((scene, tracker.update(scene.image)) for scene in scenes)
            scores += score_tracks(tracked, motion.is_blurred)
            sharp = [each for at, each in enumerate(scenes) if not motion.is_blurred(at)][::10]
            alone += score_tracks((scene, model.detect(scene.image)) for scene in sharp)
        row(
            name,
            f"{scores.recall:.4f} of {scores.clear}",
            f"{alone.recall:.3f}",
            scores.switches,
            f"{scores.instances}, {scores.identities}",
            max(scores.delays),
            f"{scores.detections}, {scores.false}, {scores.hidden}",
        )


def arrivals(options: argparse.Namespace) -> None:
    """The mixed scenes' objects appear at once, one scene at a time, and then lie still."""
    heading("Objects that appear", "Of `detect`'s", "Reported at once", "In 3 frames", "In 10")
    recipe, model = replace(sets.MIXED, count=2), model_of("coil")
    pairs = zip(
        *(sets.mixed_scenes(recipe=replace(recipe, count=n), count=60) for n in (0, 2)), strict=True
    )
    rng, delays = np.random.default_rng(0), []
    for number, (empty, full) in enumerate(pairs):
        tracker, wanted = tracker_of(model, options), {each.name for each in full.instances}
        wanted &= set(model.detect(full.image).name)
        for _ in range(1 + number % 3):
            tracker.update(empty.image)
        frames = (Camera(noise=0.005).shoot(np.asarray(full.image), rng) for _ in range(10))
        seen = [set(tracker.update(frame).name) for frame in frames]
        delays += [next((at for at in range(10) if name in seen[at]), 10) for name in wanted]
    shares = (f"{np.mean(np.less(delays, limit)):.1%}" for limit in (1, 3, 10))
    row("56 to 112 px, a third of them a quarter hidden", len(delays), *shares)


def plate(options: argparse.Namespace) -> None:
    folder = data.folder("visp-mire")
    frames = list(co.read_video(folder / "plate.mp4"))
    discs = np.array(json.loads((folder / "truth.json").read_text())["points"])
    model = learn({"plate": [co.View(frames[0], polygon=PLATE)]})
    heading("visp-mire", "Found", "All discs within 2 px (99%)", "Median error", "Identities", "ms")
    for name, search in ("detect", model.detect), ("track", tracker_of(model, options).update):
        seconds, results = timed(list, map(search, frames))
        errors = [
            np.hypot(*(project(found[0].transform, discs[0]) - truth).T).max()
            for found, truth in zip(results, discs, strict=True)
            if found
        ]
        near = sum(error < 2 for error in errors)
        row(
            name,
            f"{len(errors)} of {len(frames)}",
            f"{near / len(frames):.1%}",
            f"{np.median(errors):.2f} px",
            len({each.track_id for found in results for each in found} - {None}) or "",
            f"{1000 * seconds / len(frames):.1f}",
        )


def corner_errors(scenes: Sequence[Scene], search: Callable[..., co.Detections]) -> list[Floats]:
    """For each instance, (frames, 4, 2): how far the corners of its picture lie from the truth."""
    errors: dict[int | None, list[Floats]] = {}
    for scene in scenes:
        found = search(scene.image)
        for instance in scene.instances:
            assert instance.transform is not None and instance.view_size is not None
            corners = planar.frame(instance.view_size)
            truth = project(instance.transform, corners)
            own = [project(d.transform, corners) - truth for d in found if d.name == instance.name]
            if own and instance.visible == 1:
                errors.setdefault(instance.track_id, []).append(min(own, key=np.linalg.norm))
    return [np.array(each) for each in errors.values()]


def compressed(scenes: Sequence[Scene]) -> list[Scene]:
    with tempfile.TemporaryDirectory() as folder:
        with writing_video(path := Path(folder, "video.mp4")) as write:
            for scene in scenes:
                write(Image.fromarray(np.asarray(scene.image)), None)
        frames = zip(scenes, co.read_video(path), strict=True)
        return [replace(scene, image=frame.pixels) for scene, frame in frames]


def rms(errors: Iterator[Floats]) -> float:
    return float(np.sqrt(np.square(np.concatenate(list(errors))).sum(axis=2).mean()))


def steadiness(options: argparse.Namespace) -> None:
    heading("Still parts: RMS jitter of the corners", "`detect`", "`track`", "Ratio (0.33)")
    noisy = Camera(noise=0.03, jpeg=80)
    for name, kind, recipe in [
        ("Flat", "flat", FIVE),
        ("Flat, tilted", "flat", replace(FIVE, tilt=(5, 30))),
        ("Flat, noisy JPEG", "flat", replace(FIVE, camera=noisy)),
        ("Flat, H.264", "flat", FIVE),
        ("Solids between their views", "coil", FIVE),
    ]:
        scenes, model = video(kind, recipe, STILL, 60, options.first_seed), model_of(kind)
        scenes = compressed(scenes) if "H.264" in name else scenes
        before, after = (
            rms(each - each.mean(axis=0) for each in corner_errors(scenes, search))
            for search in (model.detect, tracker_of(model, options).update)
        )
        row(name, f"{before:.3f} px", f"{after:.3f} px", f"{after / before:.2f}")
    heading("Moving flat parts: RMS error of the corners", "`detect`", "`track`")
    for speed in 0.02, 0.2, 2, 10:
        motion = Motion(speed=(speed, speed), spin=(speed / 5, speed / 5))
        scenes, model = video("flat", FIVE, motion, 60, options.first_seed), model_of("flat")
        searches = model.detect, tracker_of(model, options).update
        errors = [rms(iter(corner_errors(scenes, search))) for search in searches]
        row(f"{speed} px a frame", *(f"{error:.3f} px" for error in errors))


def speed(options: argparse.Namespace) -> None:
    """Frames go forward and back, so the first one's whole search counts as in a long video."""
    heading(
        f"100 objects; {machine()}",
        "In sight",
        "`detect`",
        "`track`: mean",
        "Share (0.25)",
        "99th percentile",
        "Share (1)",
    )
    model, calm = model_of("coil"), Motion(speed=(1, 3), views=(-0.3, 0.3))
    large = replace(FIVE, width=1920, height=1080)
    for name, recipe, motion, frames in [
        ("640 x 480, still background", FIVE, calm, 60),
        ("640 x 480, panning", FIVE, replace(calm, pan=3), 60),
        ("1920 x 1080, still background", large, calm, 20),
        ("1920 x 1080, panning", large, replace(calm, pan=3), 20),
    ]:
        images = [scene.image for scene in video("coil", recipe, motion, frames, 1)]
        tracker, whole, times, seen = tracker_of(model, options), [], [], []
        model.detect(images[0])
        for _ in range(3):
            whole += [timed(model.detect, image)[0] for image in images[::5]]
            for image in chain(images[:-1], images[:0:-1]):
                seconds, found = timed(tracker.update, image)
                times.append(seconds)
                seen.append(len(found))
        one, mean, slow = 1000 * np.array(
            [np.mean(whole), np.mean(times), np.quantile(times, 0.99)]
        )
        shares = f"{mean:.2f} ms", f"{mean / one:.3f}", f"{slow:.1f} ms", f"{slow / one:.2f}"
        row(name, f"{np.mean(seen):.1f}", f"{one:.1f} ms", *shares)


def command(options: argparse.Namespace) -> None:
    heading("`coherency track`, 100 objects, 640 x 480", "Frames", "Seconds")
    kind, recipe, motion = VIDEOS["solids"]
    scenes = video(kind, recipe, motion, FRAMES, 0)
    with tempfile.TemporaryDirectory() as folder:
        model_of(kind).save(Path(folder, "model.safetensors"))
        for frames in 10, 10 * FRAMES:
            with writing_video(Path(folder, "in.mp4")) as write:
                for scene in islice(cycle([*scenes, *scenes[::-1]]), frames):
                    write(Image.fromarray(np.asarray(scene.image)), None)
            for more in [], ["--draw", "out.mp4"]:
                words = ["track", "model.safetensors", "in.mp4", "-o", "tracks.csv", *more]
                start = time.perf_counter()
                subprocess.run(
                    [sys.executable, "-m", "coherency_rs", *words, f"--threads={options.threads}"],
                    cwd=folder,
                    check=True,
                    capture_output=True,
                )
                row(f"`{' '.join(words[3:])}`", frames, f"{time.perf_counter() - start:.2f}")


def memory(options: argparse.Namespace) -> None:
    """Small frames, in which instances come and go all the time. It reads Linux's `/proc`."""
    heading("Frames", "Identities", "Resident MB")
    recipe = replace(FIVE, width=200, height=150, count=2, size=(50, 60))
    scenes = video("flat", recipe, Motion(speed=(5, 10)), 300, 0)
    tracker = tracker_of(model_of("flat"), options)
    for number, scene in enumerate(islice(cycle(scenes), 100_000), 1):
        tracker.update(scene.image)
        if number in (1_000, 10_000, 50_000, 100_000):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            row(f"{number:,}", sum(tracker.counts().values()), f"{pages * 4096 / 1e6:.1f}")


ROWS = {
    each.__name__: each
    for each in (identities, arrivals, plate, steadiness, speed, command, memory)
}


def main() -> None:
    arguments = parser(__doc__, ROWS)
    arguments.add_argument("--videos", nargs="+", default=["*"], help=", ".join(VIDEOS))
    arguments.add_argument("--seeds", type=int, default=4, help="videos of each kind")
    arguments.add_argument("--first-seed", type=int, default=0)
    arguments.add_argument("--parameters", default="{}", help="JSON: changes to the tracker's")
    options = arguments.parse_args()
    co.set_threads(options.threads)
    for name in choose(options.rows or ["*"], ROWS):
        ROWS[name](options)


if __name__ == "__main__":
    main()
