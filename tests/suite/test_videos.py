"""Generated videos have exact truth, and the scores count what they say."""

import sys
from dataclasses import replace

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs import cli
from coherency_rs.demo import objects
from coherency_rs.suite import (
    Instance,
    Motion,
    Recipe,
    Scene,
    read_scenes,
    score_tracks,
    synthesize_video,
)
from PIL import Image

SMALL = Recipe(width=160, height=120, count=2, size=(30, 40))
THINGS = objects()


def video(frames=60, recipe=SMALL, things=THINGS, **motion):
    return synthesize_video(
        things, np.zeros((9, 9, 3), np.uint8), recipe, Motion(**motion), frames=frames
    )


def centre(instance):
    return np.reshape(instance.bbox, (2, 2)).mean(axis=0)


def test_instances_enter_cross_and_leave_once():
    scenes, paths = video(120, speed=(5, 6), spin=(0, 0), twins=2), {}
    for number, scene in enumerate(scenes):
        for each in scene.instances:
            paths.setdefault(each.track_id, []).append((number, *centre(each), each.visible))
    assert len(paths) > 2
    for path in map(np.array, paths.values()):
        steps = np.diff(path, axis=0)
        assert (steps[:, 0] == 1).all()
        assert ((np.hypot(*steps[:, 1:3].T) > 4.9) & (np.hypot(*steps[:, 1:3].T) < 6.5)).all()
        assert all(end[0] in (0, 119) or end[3] < 0.3 for end in path[[0, -1]])
    pairs = [scene.instances for scene in scenes if len(scene.instances) == 2]
    assert all(a.name == b.name for a, b in pairs)
    assert min(np.hypot(*centre(a) - centre(b)) for a, b in pairs) < 6
    np.testing.assert_array_equal(
        scenes[77].image, video(80, speed=(5, 6), spin=(0, 0), twins=2)[77].image
    )


def test_a_post_hides_and_blur_comes_in_spells():
    assert {each.visible for scene in video(20, post=160) for each in scene.instances} == {0}
    still = video(101, speed=(0, 0), spin=(0, 0), blurred=10)
    same = [np.array_equal(still[n].image, still[0].image) for n in (89, 90, 99, 100)]
    assert same == [True, False, False, True]


def test_a_solid_goes_through_its_views():
    drum = {"drum": [co.View(THINGS["tea"], azimuth=at) for at in range(0, 360, 30)]}
    scenes = video(13, replace(SMALL, count=1), drum, speed=(0, 0), views=(1, 1))
    assert set(np.diff([scene.instances[0].azimuth for scene in scenes]) % 360) == {30}


@pytest.mark.parametrize(
    "motion", [{"twins": 1}, {"twins": 4}, {"speed": (3, 1)}, {"blurred": 101}, {"post": -1}]
)
def test_impossible_motion_is_refused(motion):
    with pytest.raises(co.InputError, match=next(iter(motion))):
        video(**motion)


def test_scores_count_misses_switches_and_strays():
    def frame(visible, *found):
        boxes = {1: (0, 0, 10, 10), 2: (50, 0, 60, 10), 3: (90, 0, 100, 10)}
        truth = [
            Instance("a", boxes[key], visible=share, track_id=key)
            for key, share in enumerate(visible, 1)
        ]
        rest = dict.fromkeys(
            ["score", "x", "y", "angle", "scale", "transform", "corners", "outline"]
        )
        items = [
            co.Detection(name="a", bbox=boxes[at], track_id=given, **rest) for at, given in found
        ]
        return Scene("", None, tuple(truth)), co.Detections(items)

    scores = score_tracks(
        [
            frame([1, 1], (1, 7)),
            frame([1, 1], (1, 7), (2, 8), (3, 9)),
            frame([0, 0.5], (1, 7)),
            frame([1, 1], (1, 8), (2, 7)),
        ]
    )
    assert (scores.clear, scores.found, scores.false, scores.hidden) == (6, 5, 1, 1)
    assert (scores.switches, scores.instances, scores.identities, scores.delays) == (
        2,
        2,
        3,
        [0, 1],
    )
    assert (scores + scores).recall == scores.recall == 5 / 6


def test_the_command_writes_a_video_and_its_truth(tmp_path, monkeypatch):
    pytest.importorskip("av")
    Image.fromarray(THINGS["stamp"]).save(tmp_path / "stamp.png")
    monkeypatch.chdir(tmp_path)

    def status(words):
        monkeypatch.setattr(sys, "argv", f"coherency synth stamp.png -o out {words}".split())
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code

    assert status("--post 20") == 1
    words = "--video 5 --canvas 160 120 --count 2 --twins 2 --size 30 40"
    assert [status(words), status(words), status(f"{words} --force")] == [0, 1, 0]
    assert len(list(co.read_video("out/video.mp4"))) == len(read_scenes("out")) == 5
    assert {each.track_id for each in read_scenes("out")[-1].instances} == {1, 2}
