"""Identities, steadiness and names over time, on generated frames."""

import gc
import json
import weakref

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._base.geometry import project
from coherency_rs.demo.desk import place
from coherency_rs.demo.sketch import Sketch, around
from coherency_rs.suite import Camera, Motion, Recipe, score_tracks, synthesize_video
from coherency_rs.suite.backgrounds import clutter
from coherency_rs.suite.render import render
from staging import THINGS, assert_alike, data_folder, save, write_video

SIZE = 320, 200
GROUND, OTHER_GROUND = (clutter(SIZE, np.random.default_rng(seed)) for seed in (0, 1))
STAMP, TEA = THINGS["stamp"], THINGS["tea"]
POST = np.full((200, 120, 4), (90, 80, 70, 255), np.uint8)


def shot(*poses, ground=GROUND, seed=0, **camera):
    """Each pose is a picture, and its x, y, angle and scale."""
    placements = [place("", *pose) for pose in poses]
    camera = Camera(**{"noise": 0.01} | camera)
    return render("", ground, placements, camera, np.random.default_rng(seed)).image


def film(count, poses, **options):
    return [shot(*poses(n), seed=n, **options) for n in range(count)]


def ids(results):
    return [sorted(found.track_id.tolist()) for found in results]


def test_the_first_frame_is_searched_whole(model, scene, found):
    tracked = co.Tracker(model).update(scene.image)
    assert_alike(tracked, found, pixels=0.01)
    assert tracked.track_id.tolist() == [1, 2, 3]
    assert found.track_id is None
    assert found[0].track_id is None


def test_generated_videos_keep_every_identity(model):
    recipe = Recipe(width=400, height=300, count=3, size=(60, 80), camera=Camera(noise=0.01))
    motion = Motion(speed=(4, 7), twins=2, post=60, blurred=8, pan=2)
    scenes = list(synthesize_video(THINGS, None, recipe, motion, frames=110, seed=3))
    results = model.track(scene.image for scene in scenes)
    scores = score_tracks(zip(scenes, results, strict=True), motion.is_blurred)
    assert scores.clear > 80
    assert scores.recall >= 0.99
    assert (scores.switches, scores.false, scores.hidden) == (0, 0, 0)


def test_equals_keep_their_identities_when_they_pass_through_each_other(model):
    frames = film(
        30, lambda n: [(STAMP, 70 + 6 * n, 100, 0, 0.5), (STAMP, 250 - 6 * n, 100, 0, 0.5)]
    )
    first, *_, last = model.track(frames)
    assert len(last) == 2
    assert first.track_id[first.x.argmin()] == last.track_id[last.x.argmax()]
    assert first.track_id[first.x.argmax()] == last.track_id[last.x.argmin()]


def test_a_hidden_object_is_not_reported_and_comes_back_as_itself(model):
    frames = film(85, lambda n: [(STAMP, 55 + 2.4 * n, 100, n, 0.3), (POST, 160, 99.5, 0, 1)])
    seen = ids(model.track(frames))
    assert seen[:8] == seen[-5:] + [[1]] * 3 == [[1]] * 8
    assert seen[29:60] == [[]] * 31
    assert ids(model.track(frames, patience=10))[-1] == [2]


def test_an_identity_outlasts_blur_and_darkness(model):
    def poses(n):
        return [(STAMP, 60 + 4 * n, 100, 0, 0.5)]

    for spoil in lambda n: shot(*poses(n), blur=9), lambda _: np.zeros_like(GROUND):
        frames = [spoil(n) if 6 <= n < 36 else shot(*poses(n)) for n in range(38)]
        assert ids(model.track(frames))[36:] == [[1], [1]]


def test_what_is_taken_away_is_gone_at_once(model):
    frames = film(30, lambda n: [(STAMP, 100 + n, 100, 0, 0.5)] * (n < 8))
    assert ids(model.track(frames)) == [[1]] * 8 + [[]] * 22


@pytest.mark.parametrize("pan", [0, 3])
@pytest.mark.parametrize("start", [3, 7])
def test_a_new_object_is_reported_within_ten_frames(model, pan, start):
    def frame(n):
        new = [(TEA, 240, 110, 40, 0.5)] * (n >= start)
        return shot((STAMP, 80, 100, 0, 0.5), *new, ground=np.roll(GROUND, pan * n, 1), seed=n)

    assert ids(model.track(map(frame, range(start + 10))))[-1] == [1, 2]


@pytest.mark.parametrize("ground", [GROUND, OTHER_GROUND], ids=["same", "other"])
def test_the_frame_after_a_cut_is_searched_whole(model, ground):
    frames = film(4, lambda _: [(STAMP, 60, 60, 0, 0.5)])
    frames.append(shot((TEA, 250, 120, 40, 0.5), (THINGS["tape"], 140, 140, 0, 0.5), ground=ground))
    *_, last = model.track(frames)
    assert sorted(last.name) == ["tape", "tea"]
    assert ids([last]) == [[2, 3]]


def test_frames_may_change_their_size_and_be_tiny(model):
    frame = shot((STAMP, 100, 100, 0, 0.5))
    frames = [frame, frame[:180, :200], frame[:1, :1], frame[:3, :40], frame[:7, :9], frame]
    assert ids(model.track(frames)) == [[1], [2], [], [], [], [3]]


def test_colour_and_light_that_come_later_are_seen(model):
    dim = np.repeat(GROUND[..., :1] // 4, 3, axis=2)
    frames = film(6, lambda n: [(STAMP, 100, 100, 0, 0.5)] * (n > 1), ground=dim, noise=0)
    *_, last = model.track(frames)
    assert_alike(last, model.detect(frames[-1]))
    assert last[0].similarity == pytest.approx(model.detect(frames[-1])[0].similarity, abs=0.02)


def test_a_still_part_is_steady_and_a_moving_one_does_not_lag(model):
    def way(n):
        return 3 * max(n - 49, 0)

    frames = film(60, lambda n: [(STAMP, 100 + way(n), 100, 20 + way(n), 0.5)], noise=0.04)
    tracked = np.array([found[0].corners for found in model.track(frames)])
    alone = np.array([model.detect(frame)[0].corners for frame in frames])
    assert tracked[10:50].std(axis=0).mean() < alone[10:50].std(axis=0).mean() / 3
    np.testing.assert_allclose(tracked[50:], alone[50:], atol=0.3)


def test_the_angle_of_a_symmetric_part_runs_on():
    nut = Sketch(80, 80)
    nut.shape(around(40, 40, [38] * 6), "#d0a020")
    nut.disc(40, 40, 16, "#203060")
    model = co.Model()
    model.add("nut", nut.pixels())
    frames = film(20, lambda n: [(nut.pixels(), 150, 100, 5 * n, 1)])
    results = list(model.track(frames))
    assert results[-1][0].symmetry == 6
    np.testing.assert_allclose([found[0].angle for found in results], range(0, 100, 5), atol=1)
    assert max(abs(found[0].angle) for found in model.track(frames, angle=(-31, 31))) <= 31.01


def test_a_solid_keeps_its_identity_and_twins_are_told_apart_for_good():
    """The twins are drums whose print differs on one side only."""
    rng = np.random.default_rng(5)
    plain = clutter((240, 90), rng)
    marked = plain.copy()
    marked[25:65, 105:135] = 255, 255, 0

    def view(label, azimuth):
        turns = np.arcsin(np.linspace(-0.98, 0.98, 76)) / (2 * np.pi) + azimuth / 360
        pixels = label[:, (turns * 240).round().astype(int) % 240]
        return np.pad(np.dstack([pixels, np.full((90, 76), 255, np.uint8)]), [(4,), (4,), (0,)])

    model = co.Model()
    for name, label in ("plain", plain), ("marked", marked):
        model.add(name, [co.View(view(label, at), azimuth=at) for at in range(0, 360, 10)])
    frames = film(73, lambda n: [(view(marked, 5 * n), 100 + n, 100, 0, 1)])
    results = list(model.track(frames))
    assert ids(results) == [[1]] * 73
    assert model.detect(frames[-1])[0].look_alikes
    assert len({found[0].name for found in results[:8]}) == 1
    assert all(found[0].look_alikes for found in results[:8])
    assert {(found[0].name, found[0].look_alikes) for found in results[36:]} == {("marked", ())}
    tracker = co.Tracker(model)
    for frame in frames:
        tracker.update(frame)
    assert tracker.counts() == {"plain": 0, "marked": 1}


@pytest.mark.parametrize("has_plane", [False, True])
def test_poses_are_rigid_and_steady_with_a_camera(has_plane):
    plane = np.eye(4)
    plane[2, 3] = 400
    camera = co.Camera(
        [[400, 0, 159.5], [0, 400, 99.5], [0, 0, 1]], plane=plane if has_plane else None
    )
    model = co.Model()
    model.add("stamp", co.View(STAMP, mm_per_pixel=0.7))
    frames = film(40, lambda n: [(STAMP, 120 + 4 * max(n - 29, 0), 100, 30, 0.7)], noise=0.03)
    poses = np.array([found[0].pose for found in model.track(frames, camera=camera)])
    alone = np.array([model.detect(frame, camera=camera)[0].pose for frame in frames])
    rotations = poses[:, :3, :3]
    np.testing.assert_allclose(rotations @ rotations.swapaxes(1, 2) - np.eye(3), 0, atol=1e-9)
    np.testing.assert_allclose(poses[:, :3, 3], alone[:, :3, 3], atol=0.1 if has_plane else 1.5)
    np.testing.assert_allclose(poses[-1, 0, 3] - poses[0, 0, 3], 40, atol=0.3)
    assert poses[10:30, :3, 3].std(axis=0).sum() < alone[10:30, :3, 3].std(axis=0).sum() / 2
    if has_plane:
        np.testing.assert_allclose(poses[:, 2, 3], 400, atol=1e-3)


def test_the_options_are_those_of_detect(model):
    frames = film(6, lambda n: [(STAMP, 70 + n, 100, 10, 0.5), (TEA, 240 + n, 100, 0, 0.5)])

    def last(**options):
        return list(model.track(frames, **options))[-1]

    assert last(names="tea").name.tolist() == ["tea"]
    assert last(region=(150, 20, 320, 200)).x == pytest.approx([245], abs=1)
    assert last(angle=(5, 15)).name.tolist() == ["stamp"]
    assert last(scale=0.5).scale.tolist() == [0.5, 0.5]
    assert len(last(max_count=1)) == 1
    assert len(last(min_score=1)) == 0
    corners = last(fit="similarity").corners
    np.testing.assert_allclose(
        corners[:, 0] + corners[:, 2], corners[:, 1] + corners[:, 3], atol=1e-3
    )
    with pytest.raises(TypeError, match="unknown option"):
        co.Tracker(model, colour=1)
    for patience in -1, 1.5, None:
        with pytest.raises(co.InputError, match="patience"):
            co.Tracker(model, patience=patience)
    with pytest.raises(co.InputError, match="takes a Model"):
        co.Tracker("model.safetensors")


def test_skipped_frames_are_allowed_for(model):
    numbers = [0, 1, 2, 3, 12, 13, 22]
    frames = [co.Frame(shot((STAMP, 40 + 10 * n, 100, 0, 0.4)), "belt", n, n / 25) for n in numbers]
    results = list(model.track(frames))
    assert ids(results) == [[1]] * len(numbers)
    assert [(found.frame, found.time) for found in results] == [(n, n / 25) for n in numbers]


def test_the_thesis_preset_and_an_empty_model_are_tracked_too():
    frames = film(4, lambda n: [(STAMP, 100 + 3 * n, 100, 0, 0.4)], ground=GROUND // 8, noise=0)
    model = co.Model(co.Config.thesis())
    assert ids(model.track(frames)) == [[]] * 4
    model.add("stamp", STAMP)
    assert [found[0].track_id for found in model.track(frames)] == [1] * 4


def test_results_keep_their_own_frame_and_the_tracker_keeps_none(model):
    frames, buffer = film(3, lambda n: [(STAMP, 100 + 5 * n, 100, 0, 0.5)]), np.empty_like(GROUND)
    tracker, results = co.Tracker(model), []
    for frame in frames:
        buffer[:] = frame
        results.append(tracker.update(buffer))
    assert [found.frame for found in results] == [0, 1, 2]
    assert results[0].draw() == results[0].draw(frames[0]) != results[0].draw(frames[2])
    kept = weakref.ref(results[-1].picture)
    results.clear()
    gc.collect()
    assert kept() is None


def test_what_has_left_is_forgotten_but_counted(model):
    tracker, frames = co.Tracker(model), film(12, lambda n: [(STAMP, 40 * n - 40, 100, 0, 0.6)])
    for frame in (frames + frames[-1:] * 3) * 6:
        tracker.update(frame)
    assert tracker.counts() == dict.fromkeys(model.names, 0) | {"stamp": 6}
    assert tracker._core.ids == list(tracker._names) == []


def test_results_do_not_depend_on_the_threads(model):
    frames = film(12, lambda n: [(STAMP, 70 + 9 * n, 100, 0, 0.5), (TEA, 350 - 9 * n, 90, 0, 0.5)])
    try:
        one, three = (co.set_threads(count) or list(model.track(frames)) for count in (1, 3))
    finally:
        co.set_threads(None)
    assert one == three


def test_exports_carry_the_identity(model, scene, found):
    tracked = co.Tracker(model).update(scene.image)
    assert [each["track_id"] for each in tracked.to_dicts()] == [1, 2, 3]
    assert [each["attributes"]["track_id"] for each in tracked.to_coco()] == [1, 2, 3]
    pytest.importorskip("supervision")
    assert tracked.to_supervision().tracker_id.tolist() == [1, 2, 3]
    assert tracked[:0].to_supervision().tracker_id.tolist() == []
    assert found.to_supervision().tracker_id is None


def test_a_video_a_folder_and_an_array_give_the_same_tracks(model, tmp_path):
    frames = film(4, lambda n: [(STAMP, 100 + 5 * n, 100, 0, 0.5)])
    for number, frame in enumerate(frames):
        save(frame, tmp_path / "frames" / f"{number}.png")
    expected = list(model.track(frames))
    for source in write_video(tmp_path / "a.mov", frames), tmp_path / "frames", np.array(frames):
        assert list(model.track(source)) == expected
    with pytest.raises(co.FileError, match=r"none\.mp4"):
        next(model.track(tmp_path / "none.mp4"))
    for source in None, 1.5, True:
        with pytest.raises(co.InputError, match="expected a video"):
            model.track(source)


def test_the_filmed_plate():
    pytest.importorskip("av")
    folder = data_folder("visp-mire")
    discs = np.array(json.loads((folder / "truth.json").read_text())["points"])
    plate = [(52, 166), (242, 152), (283, 258), (100, 287), (55, 287)]
    model = co.Model()
    model.add("plate", co.View(next(co.read_video(folder / "plate.mp4")), polygon=plate))
    results = [found[0] for found in model.track(folder / "plate.mp4")]
    errors = np.linalg.norm([project(each.transform, discs[0]) for each in results] - discs, axis=2)
    assert {each.track_id for each in results} == {1}
    assert (errors.max(axis=1) < 2).mean() >= 0.99
