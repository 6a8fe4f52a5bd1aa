"""Solids from meshes and from posed views: their poses, symmetries, files and commands."""

import copy
import csv
import json
import pickle

import coherency_rs as co
import numpy as np
import pytest
import trimesh
from coherency_rs.suite.poses import Shape, evaluate_poses
from PIL import Image, ImageDraw
from solid_scenes import CAMERA, SIZE, bracket, errors, picture, pose, rendered, write_bop
from staging import THINGS, stage

POSES = [
    pose((20, 125, 10), (10, -5, 420)),
    pose((200, 140, -25), (-60, 30, 520)),
    pose((100, 100, 40), (70, 20, 380)),
]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("meshes") / "obj_000007.ply"
    bracket().export(path)
    return path


@pytest.fixture(scope="module")
def mesh(file):
    return co.Mesh(file).read()


@pytest.fixture(scope="module")
def solid(file):
    model = co.Model()
    model.add("obj_000007", file)
    return model


@pytest.fixture(scope="module")
def data_set(tmp_path_factory, mesh):
    """Sixteen posed views from above, and two pictures from between them."""
    root = tmp_path_factory.mktemp("bop")
    around = [(45 * step + 22 * ring, 112 + 36 * ring, 0) for ring in (0, 1) for step in range(8)]
    write_bop(root / "train" / "000001", mesh, [pose(each, (0, 0, 330)) for each in around])
    write_bop(root / "test" / "000003", mesh, POSES[:2])
    (root / "models").mkdir()
    box = {"min_x": 0, "min_y": 0, "min_z": 0, "size_x": 90, "size_y": 50, "size_z": 60}
    (root / "models" / "models_info.json").write_text(json.dumps({7: {"diameter": 119, **box}}))
    return root


def assert_near(found, truth, degrees=2.0, share=0.01):
    turn, shift = errors(found.pose, truth)
    assert turn < degrees and shift < share, (turn, shift)


@pytest.mark.parametrize("truth", POSES)
def test_a_mesh_is_found_at_its_pose_with_its_own_outline(solid, mesh, truth):
    (found,) = solid.detect(picture(mesh, truth), camera=CAMERA)
    assert_near(found, truth)
    assert found.visible > 0.9 and found.symmetry == 1 and found.residual < 0.6
    drawn = Image.new("1", (4 * SIZE[0], 4 * SIZE[1]))
    for contour, fill in [(found.outline, 1), *((hole, 0) for hole in found.holes)]:
        ImageDraw.Draw(drawn).polygon(((contour + 0.5) * 4).ravel().tolist(), fill)
    inside, mask = np.asarray(drawn)[2::4, 2::4], rendered(mesh, truth)[1] > 0.5
    assert (inside & mask).sum() / (inside | mask).sum() > 0.96
    assert found.bbox == (*found.outline.min(0), *found.outline.max(0))
    assert found.bbox[0] < found.x < found.bbox[2] and found.bbox[1] < found.y < found.bbox[3]


def test_without_a_camera_it_is_found_with_no_pose(solid, mesh):
    (found,) = solid.detect(picture(mesh, POSES[0]))
    rows, columns = np.nonzero(rendered(mesh, POSES[0])[1] > 0.5)
    assert found.pose is None
    assert found.bbox == pytest.approx(
        (columns.min(), rows.min(), columns.max(), rows.max()), abs=2
    )


def test_nothing_is_found_where_it_is_not(solid, mesh):
    assert not solid.detect(picture(mesh))
    assert not solid.detect(stage(("tea", 90, 150, 20, 0.8), ("stamp", 300, 80, -100, 0.7)).image)
    assert not solid.detect(np.zeros((5, 7, 3), np.uint8))


def test_a_hidden_part_lowers_visible(solid, mesh):
    pixels = picture(mesh, POSES[0])
    pixels[:, 238:300] = (60, 150, 70)
    (found,) = solid.detect(pixels, camera=CAMERA)
    mask = rendered(mesh, POSES[0])[1]
    assert_near(found, POSES[0], 2, 0.02)
    assert found.visible == pytest.approx(mask[:, :238].sum() / mask.sum(), abs=0.1)
    assert found.visible < 0.85


def test_every_instance_of_a_crowd_is_found(solid, mesh):
    camera, rng = co.Camera([[800, 0, 320], [0, 800, 240], [0, 0, 1]]), np.random.default_rng(1)
    places = [(x, y, 1000) for x in range(-320, 321, 128) for y in range(-210, 211, 140)]
    truths = [pose(rng.uniform((0, 110, -30), (360, 160, 30)), at) for at in places]
    found = solid.detect(picture(mesh, *truths, size=(640, 480), camera=camera), camera=camera)
    assert len(found) == len(truths) == 24
    assert all(min(errors(each.pose, truth)[0] for each in found) < 3 for truth in truths)


def test_a_small_instance_is_found_in_a_large_picture(solid, mesh):
    truth = pose((20, 135, 10), (0, 0, 1300))
    pixels = np.pad(picture(mesh, truth), ((0, 2400), (0, 3200), (0, 0)), constant_values=150)
    (found,) = solid.detect(pixels, camera=CAMERA)
    assert np.ptp(found.outline, axis=0).max() < 50
    assert errors(found.pose, truth)[0] < 8


def test_a_bare_mesh_is_found_in_any_colour_and_in_grey(tmp_path, mesh):
    bracket().export(tmp_path / "part.STL", "stl")
    model = co.Model.from_folder(tmp_path)
    for colour in ((40, 140, 60), (70, 70, 70)):
        pixels = picture(mesh | {"colours": np.full_like(mesh["colours"], colour)}, POSES[0])
        assert_near(model.detect(pixels, camera=CAMERA)[0], POSES[0])
    assert_near(model.detect(pixels[..., 1], camera=CAMERA)[0], POSES[0])


def test_a_region_and_a_lens_leave_the_pose_as_it_is(solid, mesh):
    pixels = picture(mesh, POSES[2])
    assert_near(solid.detect(pixels, camera=CAMERA, region=(170, 40, 400, 300))[0], POSES[2])
    lens = co.Camera(CAMERA.matrix, (-0.25, 0, 0, 0))
    grid = np.indices(SIZE).reshape(2, -1).T
    x, y = CAMERA.project(lens.unproject(grid)).round().astype(int).clip(0, np.subtract(SIZE, 1)).T
    bent = pixels[y, x].reshape(*SIZE, 3).swapaxes(0, 1)
    assert_near(solid.detect(bent, camera=lens)[0], POSES[2])


def notched():
    disc = trimesh.creation.cylinder(30, 20, sections=48)
    return disc + trimesh.creation.box(bounds=[[28, -2, -10], [34, 2, 2]])


def two_coloured():
    box = trimesh.creation.box((30, 50, 80))
    box.visual.face_colors = np.where(box.face_normals[:, 2:] > 0.5, (200, 0, 0), (0, 0, 200))
    return box


@pytest.mark.parametrize(
    ("make", "count"),
    [
        (lambda: trimesh.creation.box((40, 40, 40)), 24),
        (lambda: trimesh.creation.cylinder(30, 25, sections=6), 12),
        (lambda: trimesh.creation.cone(25, 70, sections=64), 0),
        (notched, 1),
        (two_coloured, 2),
    ],
)
def test_symmetries_are_those_of_shape_and_colour(tmp_path, make, count):
    askew = pose((10, 20, 30), (5, 6, 7), (0, 0, 0))
    make().apply_transform(askew).export(tmp_path / "part.ply")
    model, truth = co.Model.from_folder(tmp_path), pose((70, 120, 15), (0, 0, 350), (0, 0, 0))
    shape = co.Mesh(tmp_path / "part.ply").read()
    if not len(shape["colours"]):
        shape["colours"] = np.full((len(shape["faces"]), 3, 3), (230, 120, 30), np.uint8)
    (found,) = model.detect(picture(shape, truth), camera=CAMERA)
    assert found.symmetry == count
    assert np.abs(rendered(shape, found.pose)[1] - rendered(shape, truth)[1]).mean() < 0.004
    if count == 24:  # No rotation lies further than this from the nearest of a cube's.
        assert errors(found.pose, np.eye(4))[0] < 63


def test_solids_and_flat_objects_share_a_model_and_a_file(solid, mesh, tmp_path):
    model = copy.copy(solid)
    model.add("stamp", THINGS["stamp"])
    pixels = np.hstack(
        [
            picture(mesh, POSES[0]),
            np.asarray(stage(("stamp", 100, 90, 30, 0.8), size=(200, 300)).image),
        ]
    )
    found = model.detect(pixels, camera=CAMERA)
    assert sorted(found.name) == ["obj_000007", "stamp"]
    assert list(model.detect(pixels, names=["stamp"]).name) == ["stamp"]
    assert len(model.explain(pixels).of("obj_000007").stages["solid_verify"])
    model.save(tmp_path / "model.safetensors")
    assert len(pickle.dumps(solid)) < 5e6
    for again in (co.Model.load(tmp_path / "model.safetensors"), pickle.loads(pickle.dumps(model))):
        assert list(again.detect(pixels, camera=CAMERA)) == list(found)
    model.remove("obj_000007")
    assert list(model.detect(pixels).name) == ["stamp"]


def test_a_mesh_is_a_whole_object(solid, file):
    model = copy.copy(solid)
    for name, more in [
        ("obj_000007", file),
        ("obj_000007", THINGS["stamp"]),
        ("new", [file, file]),
    ]:
        with pytest.raises(co.InputError, match="mesh"):
            model.add(name, more)
    with pytest.raises(co.InputError, match="default preset"):
        co.Model(co.Config.thesis()).add("part", file)
    with pytest.raises(co.InputError, match="to inspect it"):
        model.add_good("obj_000007", [THINGS["stamp"]])
    assert model.names == solid.names


def test_posed_views_give_poses_between_them(data_set):
    scores = evaluate_poses(co.Model.from_folder(data_set), data_set).overall
    assert (scores.instances, scores.exact) == (2, 1)


def test_posed_views_that_cannot_give_a_shape_say_so(mesh):
    poses = [pose((90 * step, 100 + 25 * step, 20 * step), (0, 0, 330)) for step in range(4)]
    shots = [(picture(mesh, each), rendered(mesh, each)[1] > 0.5) for each in poses]

    def views(poses):
        return [
            co.View(*shot, camera=CAMERA, pose=each)
            for shot, each in zip(shots, poses, strict=False)
        ]

    with pytest.raises(co.InputError, match="camera_from_object"):
        co.Model().add("part", views(map(np.linalg.inv, poses)))
    with pytest.raises(co.InputError, match="all views of an object have a pose"):
        co.Model().add("part", [*views(poses), co.View(*shots[0])])
    with pytest.warns(UserWarning, match="no pose"):
        co.Model().add("part", views(poses[:1]))


def test_errors_are_those_that_bop_defines():
    flip = np.diag([-1.0, -1, 1, 1])
    points = np.array([[10.0, -10], [0, 0], [0, 0], [1, 1]])
    truth, shifted = (
        pose((0, 0, 0), (0, 0, 520), (0, 0, 0)),
        pose((0, 0, 0), (3, 4, 520), (0, 0, 0)),
    )
    plain, symmetric = (
        Shape(points, 20, np.eye(4)[None]),
        Shape(points, 20, np.array([np.eye(4), flip])),
    )
    assert plain.errors(shifted, truth, CAMERA.matrix) == pytest.approx([0.25, 5, 5 / 520 / 0.02])
    assert plain.errors(truth @ flip, truth, CAMERA.matrix) == pytest.approx([1, 20, 60])
    assert symmetric.errors(truth @ flip, truth, CAMERA.matrix) == pytest.approx([0, 0, 0])


def test_the_commands_read_and_write_bop(coherency, file, data_set, tmp_path):
    assert "1 mesh" in coherency("learn", file.parent, "-o", "m.safetensors").err
    scores = json.loads(coherency("evaluate", "m.safetensors", data_set, "--format", "json").out)
    assert scores["by_object"]["obj_000007"]["average_recall"] == 1
    assert "Average recall" in coherency("evaluate", "m.safetensors", data_set / "test").out
    for source in (data_set, data_set / "test" / "000003" / "rgb"):
        coherency("detect", "m.safetensors", source, "--format", "bop", "-o", "results.csv")
        rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
        assert [(row["scene_id"], row["im_id"], row["obj_id"]) for row in rows] == [
            ("3", "0", "7"),
            ("3", "1", "7"),
        ]
        for row, truth in zip(rows, POSES, strict=False):
            assert np.array(row["R"].split(), float) == pytest.approx(
                truth[:3, :3].ravel(), abs=0.035
            )
            assert np.array(row["t"].split(), float) == pytest.approx(truth[:3, 3], abs=6)
    assert (
        "BOP's layout"
        in coherency("detect", "m.safetensors", tmp_path, "--format", "bop", status=1).err
    )


def test_only_pairs_of_poses_beyond_every_limit_are_left_out(mesh):
    rng, flip = np.random.default_rng(0), np.diag([-1.0, -1, 1, 1])
    points = np.vstack([mesh["vertices"].T, np.ones(len(mesh["vertices"]))])
    shape = Shape(points, 119, np.array([np.eye(4), flip]))
    truths = [pose(rng.uniform(0, 360, 3), (*rng.uniform(-150, 150, 2), 600)) for _ in range(12)]
    poses = [
        each @ flip @ pose(rng.normal(0, 8, 3), rng.normal(0, 20, 3), (0, 0, 0)) for each in truths
    ]
    every = np.array([[shape.errors(p, truth, CAMERA.matrix) for truth in truths] for p in poses])
    pruned = shape.all_errors(poses, truths, CAMERA.matrix, np.ones(3))
    left_out = np.isinf(pruned[..., 0])
    assert left_out.mean() > 0.3 and (every[left_out] >= (0.5, 50, 1)).all()
    assert (pruned[~left_out] == every[~left_out]).all()
