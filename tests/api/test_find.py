"""Twins, the view graph, `find`, and the agent."""

import json
import runpy

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs.attention import PhotoCamera, look_for
from coherency_rs.suite.planar import degrees_apart
from PIL import Image
from staging import ROOT, THINGS, save, stage

EXAMPLE = runpy.run_path(ROOT / "examples" / "turntable.py")
mug, Turntable, BADGE = (EXAMPLE[name] for name in ("mug", "Turntable", "BADGE"))
AZIMUTHS = range(0, 360, 20)
AWAY = (BADGE + 185) % 360


@pytest.fixture(scope="module")
def twins():
    model = co.Model()
    model.add("badged", [mug(azimuth, True) for azimuth in AZIMUTHS])
    model.add("plain", [mug(azimuth, False) for azimuth in AZIMUTHS])
    model.add("tea", THINGS["tea"])
    return model


@pytest.mark.parametrize(("there", "other"), [("badged", "plain"), ("plain", "badged")])
def test_the_telling_side_settles_it(twins, there, other):
    picture = Turntable(there == "badged", BADGE + 5).photograph()
    answer = twins.find(there, picture)
    assert answer
    assert (answer.detection.name, answer.look_alikes, answer.next_azimuth) == (there, (), None)
    assert twins.find(other, picture) == twins.find("tea", picture) == co.Answer("absent")


@pytest.mark.parametrize(("wanted", "other"), [("badged", "plain"), ("plain", "badged")])
def test_the_shared_side_says_where_to_look(twins, wanted, other):
    answer = twins.find(wanted, Turntable(True, AWAY).photograph())
    assert not answer
    assert (answer.status, answer.detection.name) == ("ambiguous", wanted)
    assert answer.look_alikes == answer.detection.look_alikes == (other,)
    assert degrees_apart(answer.next_azimuth, BADGE) <= 40


def test_a_group_is_settled_by_any_member(twins):
    picture = Turntable(True, AWAY).photograph()
    assert twins.find(["plain", "badged"], picture).status == "found"
    assert twins.find(["plain", "tea"], picture).status == "ambiguous"


def test_detect_marks_a_shared_view(twins):
    (found,) = twins.detect(Turntable(True, AWAY).photograph())
    assert {found.name, *found.look_alikes} == {"badged", "plain"}


def test_the_graph_knows_which_views_discriminate(twins):
    for node in twins.graph.nodes("badged"):
        assert sorted(node.neighbours) == sorted((node.view + step) % 18 for step in (-1, 1))
        if not 60 < (apart := degrees_apart(node.azimuth, BADGE)) < 120:
            assert node.shared_with == (() if apart <= 60 else ("plain",))
    assert twins.graph.shared_with("tea", 0) == ()


@pytest.mark.parametrize("there", ["whole", "drilled"])
def test_a_hole_tells_parts_apart(there):
    y, x = np.indices(THINGS["tea"].shape[:2])
    parts = {"whole": THINGS["tea"], "drilled": THINGS["tea"].copy()}
    parts["drilled"][np.hypot(x - x.mean(), y - y.mean()) < 9] = 0
    model = co.Model()
    model.add_many(parts)
    picture = stage((there, 200, 150, 70, 0.9), things=parts).image
    assert [name for name in parts if model.find(name, picture).status != "absent"] == [there]
    assert model.find(there, picture)


def test_copies_are_ambiguous_with_nowhere_to_look(scene):
    model = co.Model()
    model.add_many(dict.fromkeys("abc", THINGS["tea"]))
    answer = model.find("b", scene.image)
    assert (answer.status, answer.next_azimuth) == ("ambiguous", None)
    assert sorted(answer.look_alikes) == ["a", "c"]
    model.remove("a")
    assert model.graph.look_alikes() == {"b": {"c": [0]}, "c": {"b": [0]}}


@pytest.mark.parametrize("name", THINGS)
def test_sketches_pass_other_photographs_of_a_view_and_no_other_object(name):
    rng, model = np.random.default_rng(0), co.Model()
    model.add_many(THINGS)
    for number in range(3):
        picture = Image.fromarray(THINGS[name])
        picture = picture.resize(
            np.multiply(picture.size, rng.uniform(0.7, 1.4)).astype(int).tolist()
        )
        picture = picture.rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC, expand=True)
        pixels = np.array(picture, float)
        light = rng.uniform(0.6, 0.9) * rng.uniform(0.97, 1.03, 3)
        pixels[..., :3] = pixels[..., :3] * light + rng.normal(5, 2, pixels[..., :3].shape)
        model.add(f"copy {number}", pixels.clip(0, 255).astype(np.uint8))
    candidates = model.graph._candidates(model.snapshot.row(name, 0))
    assert candidates == {len(THINGS) + number for number in range(3)}


def test_shared_views_are_found_in_every_block_of_a_large_model():
    model = co.Model()
    model.add_many(
        {"many": [THINGS["stamp"][::3, ::3]] * 130, "a": THINGS["tea"], "b": THINGS["tea"]}
    )
    assert model.graph.look_alikes() == {"a": {"b": [0]}, "b": {"a": [0]}}


@pytest.mark.parametrize("names", ["bagded", [], None])
def test_find_needs_a_known_name(twins, scene, names):
    with pytest.raises(co.InputError, match="name"):
        twins.find(names, scene.image)


def test_the_commands(twins, coherency, tmp_path):
    twins.save("twins.safetensors")
    save(Turntable(True, AWAY).photograph(), tmp_path / "away.png")
    text = coherency("find", "twins.safetensors", "badged", "away.png").out
    assert text.startswith("ambiguous: badged or plain at (")
    assert "look from azimuth" in text
    both = coherency("find", "twins.safetensors", "badged", "plain", "away.png", "--json").out
    assert json.loads(both)["status"] == "found"
    assert coherency("find", "twins.safetensors", "tea", "away.png").out == "absent: tea\n"
    assert "did you mean" in coherency("find", "twins.safetensors", "te", "away.png", status=1).err
    listed = json.loads(coherency("info", "twins.safetensors", "--json").out)["objects"]
    assert [list(each["look_alikes"]) for each in listed] == [["plain"], ["badged"], []]
    assert "look-alike" in coherency("info", "twins.safetensors").out


def test_the_turntable_example(capsys):
    EXAMPLE["main"]()
    lines = capsys.readouterr().out.splitlines()
    assert [lines[2].strip(), lines[5].strip()] == ["found", "absent"]
    assert "turning to" in lines[1]


class ZoomingCamera(PhotoCamera):
    """Its close looks are enlarged, and it counts the pixels of the field that it is asked for."""

    seen = 0

    def look(self, window):
        part = Image.fromarray(super().look(window))
        self.seen += part.width * part.height
        return part.resize((part.width * 3 // 2, part.height * 3 // 2))


@pytest.fixture(scope="module")
def wide():
    return stage(("tea", 1130, 260, 40, 0.7), ("tape", 300, 900, 0, 0.7), size=(1600, 1200)).image


@pytest.mark.parametrize("kind", [PhotoCamera, ZoomingCamera])
def test_the_agent_agrees_with_a_full_search(model, wide, kind):
    visit, full = look_for(model, "tea", kind(wide)), model.find("tea", wide)
    assert visit.answer.status == full.status == "found"
    np.testing.assert_allclose(visit.answer.detection.corners, full.detection.corners, atol=1)
    assert visit.share <= 0.25


def test_the_agent_keeps_to_its_budget(model, wide):
    camera = ZoomingCamera(wide)
    visit = look_for(model, "stamp", camera, budget=0.15)
    assert visit.answer.status == "absent"
    assert visit.looks
    assert visit.share == pytest.approx(1 / 16 + camera.seen / (1600 * 1200))
    assert visit.share <= 0.15
    assert look_for(model, "tea", PhotoCamera(np.zeros((3, 2), np.uint8))).looks == ()
