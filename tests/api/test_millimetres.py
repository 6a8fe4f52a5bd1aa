"""Flat objects get their true poses in millimetres: on a camera's plane, and anywhere before it."""

import csv
import io
import json
import math
import pickle

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._base.geometry import project
from coherency_rs.cli.pose_columns import quaternion
from coherency_rs.demo.photograph import Sheet, lying, photograph, rigid
from PIL import Image
from scipy.spatial.transform import Rotation

from benches import millimetres
from benches.millimetres import MM_PER_PIXEL, TARGET_CAMERA, table_camera

CAMERA, PARTS = table_camera(30, 800), millimetres.parts()
LAID = {"bracket": (-105, -60, 25), "tea": (90, 50, -140), "lever": (0, 10, 170)}


def shoot(laid, camera=CAMERA, size=MM_PER_PIXEL):
    return photograph(camera, [Sheet(PARTS[n], size, lying(camera, *at)) for n, at in laid.items()])


def centre(name):
    return (np.array(PARTS[name].shape[1::-1]) - 1) / 2


def assert_lie(found, laid, mm=0.03, degrees=0.1):
    assert sorted(found.name) == sorted(laid)
    for each in found:
        assert math.dist(each.on_plane[:2], laid[each.name][:2]) < mm
        assert abs(math.remainder(each.on_plane[2] - laid[each.name][2], 360)) < degrees


@pytest.fixture(scope="module")
def sized():
    return millimetres.from_drawings({name: PARTS[name] for name in LAID})


@pytest.fixture(scope="module")
def tray():
    return shoot(LAID)


def test_parts_on_a_slanted_plane_are_placed_through_the_lens(sized, tray):
    found = sized.detect(tray, camera=CAMERA)
    assert_lie(found, LAID)
    for each in found:
        pose, offsets = lying(CAMERA, *LAID[each.name]), np.array([(0, 0), (12, -7), (-9, 15)])
        points = centre(each.name) + offsets / MM_PER_PIXEL
        pixels = CAMERA.project(offsets @ pose[:3, :2].T + pose[:3, 3])
        assert each.pose == pytest.approx(pose, abs=0.03)
        assert each.to_scene(points) == pytest.approx(pixels, abs=0.1)
        assert each.to_plane(points) == pytest.approx(CAMERA.to_plane(pixels), abs=0.03)
        assert (each.x, each.y) == pytest.approx(pixels[0], abs=0.1)
        assert project(each.transform, points) == pytest.approx(pixels, abs=0.5)
        assert pickle.loads(pickle.dumps(each)).to_scene(points[0]) == pytest.approx(
            pixels[0], abs=0.1
        )


def test_pixel_fields_are_those_of_the_picture_as_given(sized, tray):
    for name in "tea", "lever":
        (other,), (each,) = (sized.detect(tray, names=name, camera=c) for c in (None, CAMERA))
        assert (other.pose, other.on_plane) == (None, None)
        assert each.bbox == pytest.approx(other.bbox, abs=1)
        assert each.corners == pytest.approx(other.corners, abs=1.5)
        assert (each.angle, 100 * each.scale) == pytest.approx(
            (other.angle, 100 * other.scale), abs=0.3
        )


@pytest.mark.parametrize("kind", [np.uint16, np.float32, "grey", "alpha"])
def test_any_kind_of_picture_gives_the_same(sized, tray, kind):
    picture = {
        np.uint16: tray.astype(np.uint16) * 16,
        np.float32: tray.astype(np.float32) / 255,
        "grey": Image.fromarray(tray).convert("L"),
        "alpha": Image.fromarray(tray).convert("RGBA"),
    }[kind]
    assert_lie(sized.detect(picture, camera=CAMERA), LAID)


@pytest.mark.parametrize(
    "camera", [CAMERA, co.Camera(CAMERA.matrix, None, rigid(shift=(0, 0, 350)), (800, 600))]
)
def test_the_camera_reaches_every_search(sized, camera, tmp_path):
    picture, path = shoot(LAID, camera), tmp_path / "camera.xml"
    camera.save(path)
    assert_lie(next(sized.detect_many([picture], camera=path)), LAID)
    assert_lie(
        sized.detect(picture, camera=camera, region=(450, 250, 800, 600)), {"tea": LAID["tea"]}
    )
    assert_lie(
        co.Detections([sized.find("tea", picture, camera=camera).detection]), {"tea": LAID["tea"]}
    )
    explained = sized.explain(picture, camera=camera)
    last = explained.stages["verified"]
    assert all(np.hypot(last["x"] - d.x, last["y"] - d.y).min() < 2 for d in explained.detections)


def test_a_plane_whose_z_points_up_has_its_own_coordinates(sized, tray):
    camera = CAMERA.with_plane(CAMERA.plane @ rigid((180, 0, 0)))
    assert_lie(sized.detect(tray, camera=camera), {n: (x, -y, -a) for n, (x, y, a) in LAID.items()})


def test_an_object_of_unknown_size_has_a_place_on_the_plane_but_no_pose(tray):
    model = co.Model()
    model.add("tea", PARTS["tea"])
    model.add("bracket", co.View(PARTS["bracket"], mm_per_pixel=MM_PER_PIXEL))
    found = model.detect(tray, camera=CAMERA)
    assert_lie(found, {name: LAID[name] for name in model.names}, mm=0.05)
    assert {each.name: each.pose is None for each in found} == {"tea": True, "bracket": False}
    assert np.isnan(found.pose).all(axis=(1, 2)).sum() == 1


@pytest.mark.parametrize("name", ["bracket", "tea"])
def test_twins_are_told_apart_by_their_size(name):
    sizes, model = {"small": 0.12, "medium": 0.124, "large": 0.15}, co.Model()
    for twin, size in sizes.items():
        model.add(twin, co.View(PARTS[name], mm_per_pixel=size))
    laid = dict(zip(sizes, LAID.values(), strict=True))
    sheets = [Sheet(PARTS[name], sizes[twin], lying(CAMERA, *at)) for twin, at in laid.items()]
    stranger = Sheet(PARTS[name], 0.1, lying(CAMERA, 70, -70, 0))
    found = model.detect(photograph(CAMERA, [*sheets, stranger]), camera=CAMERA)
    assert_lie(found, laid)
    assert not any(each.look_alikes for each in found)


@pytest.mark.parametrize("marks", [{"cut_out": True}, {"box": (428, 251, 496, 330)}], ids=str)
def test_a_part_that_one_camera_learned_is_found_by_another(tray, marks, tmp_path):
    other, model = table_camera(-20, 720), co.Model()
    pose = lying(other, 45, 5, -10)
    shot = photograph(other, [Sheet(PARTS["tea"], MM_PER_PIXEL, pose)], (235, 150, 235))
    model.add("tea", co.View(shot, camera=other, **marks))
    model.save(tmp_path / "model.safetensors")
    model = co.Model.load(tmp_path / "model.safetensors")
    (found,) = model.detect(tray, camera=CAMERA)
    assert found.to_plane([other.project(pose[:3, 3])])[0] == pytest.approx(
        LAID["tea"][:2], abs=0.03
    )
    for camera in other, None:
        own = model.detect(shot, camera=camera)[0]
        assert own.to_scene(own.corners) == pytest.approx(own.corners, abs=0.1 if camera else 1)
        assert (own.angle, own.scale) == pytest.approx((0, 1), abs=0.1)


def test_the_other_face_is_half_a_turn_about_y():
    model, pose = co.Model(), lying(CAMERA, 20, 10, 40) @ rigid((0, 180, 0))
    model.add("lever", co.View(PARTS["lever"], mm_per_pixel=MM_PER_PIXEL, either_face=True))
    picture = photograph(CAMERA, [Sheet(PARTS["lever"], MM_PER_PIXEL, pose)])
    (found,) = model.detect(picture, camera=CAMERA)
    assert found.flipped and found.pose == pytest.approx(pose, abs=0.03)


def test_a_picture_that_reaches_the_horizon_is_searched_where_it_can_be(sized):
    camera = table_camera(72, 800)
    assert np.isnan(camera.to_plane([(0, 0), (799, 0), (0, 599), (799, 599)])).any()
    laid = {
        "tea": (*camera.to_plane((350, 520)), 20),
        "bracket": (*camera.to_plane((600, 450)), -70),
    }
    assert_lie(sized.detect(shoot(laid, camera), camera=camera), laid, mm=0.1, degrees=0.2)
    with pytest.raises(co.InputError, match="horizon"):
        co.Model().add("all", co.View(shoot(laid, camera), camera=camera))


def test_a_part_that_leans_has_a_large_residual_and_its_tilt_without_the_plane(sized, tray):
    pose = lying(CAMERA, 0, 0, 30) @ rigid((15, 0, 0), (0, 0, -4))
    picture = photograph(CAMERA, [Sheet(PARTS["tea"], MM_PER_PIXEL, pose)])
    (leaning,) = sized.detect(picture, camera=CAMERA)
    assert leaning.residual > 2 * sized.detect(tray, camera=CAMERA).residual.max()
    (free,) = sized.detect(picture, camera=CAMERA.with_plane(None))
    assert free.pose[:3, :3] == pytest.approx(pose[:3, :3], abs=0.02)


def test_a_disc_has_the_angle_of_the_picture_and_a_square_the_nearest_to_it():
    y, x = np.mgrid[-100:101, -100:101]
    shapes = {"disc": 25.2 - abs(np.hypot(x, y) - 70), "square": 90 - np.maximum(abs(x), abs(y))}
    model, sheets, camera = co.Model(), [], CAMERA.with_plane(rigid((-30, 0, 0), (0, 0, 350)))
    for (name, depth), x in zip(shapes.items(), (-60, 60), strict=True):
        picture = np.dstack([np.full((201, 201, 3), 60), depth.clip(0, 1) * 255]).astype(np.uint8)
        model.add(name, co.View(picture, mm_per_pixel=MM_PER_PIXEL))
        sheets.append(Sheet(picture, MM_PER_PIXEL, lying(camera, x, 20, 110)))
    found = model.detect(photograph(camera, sheets), camera=camera)
    assert_lie(found, {"disc": (-60, 20, 0), "square": (60, 20, 20)})


def test_a_thick_part_is_placed_by_lifting_the_plane(sized):
    lifted = CAMERA.with_plane(CAMERA.plane @ rigid(shift=(0, 0, -8)))
    picture = shoot(LAID, lifted)
    assert_lie(sized.detect(picture, camera=lifted), LAID)
    assert sorted(sized.detect(picture, camera=CAMERA).name) == sorted(LAID)


@pytest.mark.parametrize("k1", [0, -0.25])
def test_the_tilt_of_a_flat_target_is_measured(k1):
    skewed = TARGET_CAMERA.matrix + np.array([[0, 3, 0], [0, 20, 0], [0, 0, 0]])
    camera = co.Camera(skewed, [k1, 0, 0, 0], size=TARGET_CAMERA.size)
    degrees, mm = millimetres.target_errors(millimetres.targets()["tea"], 6, camera).max(axis=0)
    assert degrees < 0.3 and mm < 1


@pytest.mark.filterwarnings("ignore:.*posed views all look the same way")
def test_a_posed_view_is_undistorted_with_its_pose(tray):
    model, pose = co.Model(), lying(CAMERA, *LAID["tea"])
    mask = photograph(
        CAMERA, [Sheet(PARTS["tea"] | np.uint8([255, 255, 255, 0]), MM_PER_PIXEL, pose)], 0, 0
    )
    model.add("tea", co.View(tray, mask, camera=CAMERA, pose=pose))
    shot = json.loads(model.snapshot.engine.placement(0))["posed"]
    origin = co.Camera(**shot["camera"]).project(np.array(shot["pose"])[:3, 3])
    assert not any(shot["camera"]["distortion"])
    assert model.snapshot.original(0).warp.to_real(origin) == pytest.approx(
        CAMERA.project(pose[:3, 3])
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mm_per_pixel": 0}, "mm_per_pixel must be"),
        ({"pose": np.eye(4)}, "needs the camera"),
        ({"camera": TARGET_CAMERA}, "needs a plane"),
        ({"camera": CAMERA, "mm_per_pixel": 1}, "not both"),
        ({"camera": 3}, "must be a Camera"),
    ],
)
def test_a_view_whose_size_is_unclear_is_refused(options, cause):
    with pytest.raises(co.InputError, match=cause):
        co.View(PARTS["tea"], **options)


@pytest.mark.parametrize(
    "turn", [(0, 0, 0), (10, -20, 30), (0, 180, 0), (127, 0, 127), (0, 0, -179)]
)
def test_quaternions_are_scipys(turn):
    expected = Rotation.from_rotvec(turn, degrees=True).as_quat()
    assert abs(quaternion(rigid(turn)) @ expected) == pytest.approx(1)


def test_the_commands_learn_sizes_and_write_poses_in_every_format(coherency, tray, tmp_path):
    part, scene, camera, model = (
        tmp_path / n for n in ("tea.png", "s.png", "c.json", "m.safetensors")
    )
    Image.fromarray(PARTS["tea"]).save(part)
    Image.fromarray(tray).save(scene)
    CAMERA.save(camera)
    coherency("learn", part, "--mm-per-pixel", str(MM_PER_PIXEL), "-o", model)
    assert " mm)" in coherency("info", model).out

    def written(form):
        return coherency("detect", model, scene, "--camera", camera, "--format", form).out

    row = next(csv.DictReader(io.StringIO(written("csv"))))
    line = json.loads(written("jsonl"))["detections"][0]
    places = [
        [row[f"plane_{part}"] for part in ("x", "y", "angle")],
        line["on_plane"],
        json.loads(written("coco"))["annotations"][0]["attributes"]["on_plane"],
        written("table").split()[-3:],
    ]
    assert np.array(places, float) == pytest.approx(np.array([LAID["tea"]] * 4), abs=0.1)
    assert float(row["pose_z"]) == line["pose"][2][3]
    assert "on the plane at (90.0" in coherency("find", model, "tea", scene, "--camera", camera).out
    words = "detect", model, scene, "--camera", camera, "-o"
    assert "an input" in coherency(*words, camera, "--format", "csv", "--force", status=1).err
    coherency(*words, tmp_path / "results.jsonl")
    CAMERA.with_plane(None).save(camera)
    assert (
        "other options" in coherency(*words, tmp_path / "results.jsonl", "--resume", status=1).err
    )
