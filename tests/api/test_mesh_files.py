"""Mesh files as programs really write them, and those that cannot be used."""

import coherency_rs as co
import numpy as np
import pytest
import trimesh
from coherency_rs._io import meshes
from coherency_rs._search.sources import read_sources
from PIL import Image
from solid_scenes import bracket, pose, rendered

POSE = pose((20, 125, 10), (10, -5, 420))
SQUARE = """mtllib card.mtl
usemtl print
v 0 0 0\nv 80 0 0\nv 80 80 0\nv 0 80 0
vt 0 1\nvt 1 1\nvt 1 0\nvt 0 0
f 1/1 2/2 3/3 4/4
"""
QUARTERS = np.array([[(250, 0, 0), (0, 250, 0)], [(0, 0, 250), (250, 250, 0)]], np.uint8)


@pytest.fixture
def card(tmp_path):
    """A textured square, whose first corner has the texture's top left."""
    Image.fromarray(QUARTERS.repeat(8, 0).repeat(8, 1)).save(tmp_path / "my print.png")
    (tmp_path / "card.mtl").write_text("newmtl print\nKd 0.4 0.4 0.4\nmap_Kd my print.png\n")
    (tmp_path / "card.obj").write_text(SQUARE)
    return tmp_path / "card.obj"


def quarters(file, **options):
    colours, _ = rendered(
        co.Mesh(file, **options).read(), pose((0, 0, 0), (0, 0, 520), (40, 40, 0))
    )
    seen = colours[126:167:40, 183:224:40]
    return (250 * seen / seen.max()).round()


@pytest.mark.parametrize("name", ["a.ply", "a.obj", "a.glb", "a.STL", "text.stl", "text.ply"])
def test_every_format_gives_the_same_object(tmp_path, name):
    shape, path = bracket(), tmp_path / name
    shape.unmerge_vertices()
    shape.export(tmp_path / "first.ply")
    if name == "a.glb":
        shape.apply_scale(0.001)
    as_text = {"text.stl": {"file_type": "stl_ascii"}, "text.ply": {"encoding": "ascii"}}
    shape.export(path, **as_text.get(name, {}))
    read = co.Mesh(path).read()
    got, expected = rendered(read, POSE), rendered(co.Mesh(tmp_path / "first.ply").read(), POSE)
    assert np.abs(got[1] - expected[1]).mean() < 1e-4
    if name.lower().endswith(".stl"):
        assert not len(read["colours"])
    else:
        assert np.abs(got[0] - expected[0]).mean() < 0.1


def test_a_texture_lies_the_right_way_round(card, tmp_path):
    assert (quarters(card) == QUARTERS).all()
    trimesh.load(card).export(tmp_path / "card.glb")
    assert (quarters(tmp_path / "card.glb", mm_per_unit=1) == QUARTERS).all()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_text_from_windows_reads_the_same(card, encoding):
    for file in (card, card.with_suffix(".mtl")):
        file.write_text(
            file.read_text().replace("v 80", " v\t80") + "# Größe\n", encoding, newline="\r\n"
        )
    assert (quarters(card) == QUARTERS).all()


def test_the_parts_of_a_scene_keep_their_places_and_units(tmp_path):
    scene = trimesh.Scene()
    for x in (0, 100):
        scene.add_geometry(
            trimesh.creation.box((10, 10, 10)), transform=pose((0, 0, 0), (x, 0, 0), (0, 0, 0))
        )
    scene.export(tmp_path / "two.glb")
    with pytest.warns(UserWarning, match="taken for millimetres"):
        assert np.ptp(co.Mesh(tmp_path / "two.glb").read()["vertices"], axis=0) == pytest.approx(
            [110, 10, 10]
        )
    assert np.ptp(co.Mesh(tmp_path / "two.glb", 25.4).read()["vertices"][:, 1]) == pytest.approx(
        254
    )


@pytest.mark.parametrize("name", ["my print.png", "card.mtl"])
def test_a_missing_texture_is_named(card, name):
    (card.parent / name).unlink()
    with pytest.raises(co.FileError, match=name):
        co.Model().add("card", card)
    assert not len(co.Mesh(card, colours=False).read()["colours"])


def test_a_damaged_texture_is_named(card):
    (card.parent / "my print.png").write_bytes(b"no picture")
    with pytest.raises(co.FileError, match=r"my print\.png"):
        co.Mesh(card).read()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.stl", b"", "empty"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\n", "empty"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n", "empty"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n", "damaged"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 nan 0\nf 1 2 3\n", "damaged"),
        ("a.ply", b"\x89PNG no mesh", "damaged"),
        ("a.glb", b"glTF\x02\0\0\0", "damaged"),
        ("a.ply", bracket().export(file_type="ply")[:-200], "damaged"),
        ("a.ply", bracket().export(file_type="ply", encoding="ascii")[:-200], "damaged"),
        ("a.stl", bracket().export(file_type="stl")[:-200], "damaged"),
    ],
    ids=range(10),
)
def test_a_mesh_that_cannot_be_used_says_why(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(co.CoherencyError, match=f"{name}: .*{cause}"):
        co.Model().add("part", tmp_path / name)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_TRIANGLES"])
def test_a_mesh_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    bracket().export(tmp_path / "a.stl")
    monkeypatch.setattr(meshes, limit, 100)
    with pytest.raises(co.InputError, match="limit"):
        co.Model().add("part", tmp_path / "a.stl")


def test_arguments_are_checked(tmp_path):
    for arguments in [("a.step",), (5,), ("a.stl", 0), ("a.stl", "metres")]:
        with pytest.raises(co.InputError):
            co.Mesh(*arguments)
    with pytest.raises(co.FileError, match=r"absent\.stl"):
        co.Model().add("part", tmp_path / "absent.stl")


def test_a_folder_is_one_of_meshes_unless_it_has_pictures_of_its_own(card):
    assert read_sources(card.parent) == {"card": co.Mesh(card)}
    Image.new("RGB", (9, 9)).save(card.parent / "photo.png")
    assert list(read_sources(card.parent)) == ["my print", "photo"]
