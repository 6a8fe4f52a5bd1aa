"""Adding, removing, saving and loading."""

import copy
import pickle
import unicodedata

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._search import learning
from PIL import Image
from staging import THINGS, assert_alike, assert_finds, contents, save


def test_an_empty_model_works(tmp_path, scene):
    co.Model().save(tmp_path / "empty.safetensors")
    model = co.Model.load(tmp_path / "empty.safetensors")
    assert model.names == [] and model.detect(scene.image, scale=(1, 2)) == []


def test_loading_pickling_and_copying_change_nothing(model, model_file, scene, found):
    for twin in (co.Model.load(model_file), pickle.loads(pickle.dumps(model)), copy.copy(model)):
        assert (twin.names, twin.config) == (list(THINGS), model.config)
        assert twin.detect(scene.image) == found
        twin.remove("tea")
        assert "tea" not in twin and "tea" in model


def test_add_and_remove_on_a_loaded_model(model_file, tmp_path, scene, found):
    model = co.Model.load(model_file)
    model.remove("tea")
    assert_finds(model.detect(scene.image), scene.instances[1:])
    model.add("tea", THINGS["tea"])
    assert model.names == ["tape", "board", "stamp", "key", "tea"]
    assert_alike(model.detect(scene.image), found)
    model.save(tmp_path / "changed.safetensors")
    assert co.Model.load(tmp_path / "changed.safetensors").detect(scene.image) == model.detect(
        scene.image
    )
    for name in model.names:
        model.remove(name)
    assert model.detect(scene.image) == []


def test_edits_between_searches_keep_the_table_true_and_survive_saving(tmp_path, scene, found):
    model, grey = co.Model(), scene.image.mean(axis=2) / 255
    steps = [
        *((model.add, name, picture) for name, picture in THINGS.items()),
        *((model.add, name, THINGS["tea"][::-1].copy()) for name in ("spare", "tape", "other")),
        (model.remove, "spare"),
        (model.remove, "tape", 1),
        (model.remove, "other"),
    ]
    for change, *arguments in steps:
        change(*arguments)
        np.testing.assert_equal(model.snapshot.views, model.snapshot.engine.views())
        answers = [model.detect(picture) for picture in (scene.image, grey)]
        model.save(path := tmp_path / "edited.safetensors")
        loaded = co.Model.load(path)
        assert [loaded.detect(picture) for picture in (scene.image, grey)] == answers
        assert loaded.snapshot.engine.to_bytes() == path.read_bytes()
    assert_alike(model.detect(scene.image), found)


def test_a_folder_in_small_batches_teaches_the_same(tmp_path, monkeypatch, scene, found):
    for name, picture in THINGS.items():
        save(picture, tmp_path / name / "front.png")
    monkeypatch.setattr(learning, "_BATCH_BYTES", 100_000)
    assert_alike(co.Model.from_folder(tmp_path).detect(scene.image), found)
    counts = []
    co.Model().add_many(co.read_folder(tmp_path), progress=counts.append)
    assert counts == sorted(counts) and counts[-1] == 5


def test_a_folder_of_views_and_boxes_in_one_unloaded_pillow_image(scene_file):
    model = co.Model()
    model.add("scene", scene_file.parent)
    with Image.open(scene_file) as photo:
        model.add("boxes", [co.View(photo, box=(x, 50, x + 90, 200)) for x in range(0, 300, 50)])
    assert len(model.snapshot.rows("scene")) == 1 and len(model.snapshot.rows("boxes")) == 6


def test_a_model_keeps_no_hold_on_the_callers_array(scene):
    model, tea = co.Model(), THINGS["tea"].copy()
    model.add("tea", tea)
    tea[:] = 0
    assert_finds(model.detect(scene.image), scene.instances[:1])


def test_names_are_any_text(tmp_path):
    names = ["thé 茶", '../"a"\\\n<b>', "\0"]
    model = co.Model()
    model.add_many(dict.fromkeys(names, THINGS["stamp"]))
    model.add(unicodedata.normalize("NFD", names[0]), THINGS["key"])
    model.save(tmp_path / "thé 茶.safetensors")
    assert co.Model.load(tmp_path / "thé 茶.safetensors").names == names


@pytest.mark.parametrize(
    ("name", "view", "message"),
    [
        ("new", "absent.png", "absent.png"),
        ("new", THINGS["tea"][80:83, 60:63], "view 1 of 'new'.*small"),
        ("new", np.full((64, 64), 90, np.uint8), "view 1 of 'new'.*blank"),
        ("tea", np.zeros((64, 64, 4), np.uint8), "view 1 of 'tea'.*transparent"),
        ("tea", np.full((64, 64), np.nan), "view 1 of 'tea'.*NaN"),
        ("tea", co.View(THINGS["tea"], np.ones((9, 9), bool)), "view 1 of 'tea'.*mask"),
        ("tea", 7, "not int"),
        (" ", THINGS["tea"], "blank"),
        (None, THINGS["tea"], "name must be text"),
        ("caf\udce9", THINGS["tea"], "Unicode"),
    ],
)
def test_a_failed_add_names_its_cause_and_changes_nothing(model, monkeypatch, name, view, message):
    monkeypatch.setattr(learning, "_BATCH_BYTES", 1)
    model = copy.copy(model)
    before = contents(model)
    with pytest.raises(co.CoherencyError, match=message):
        model.add(name, [THINGS["key"], view])
    with pytest.raises(co.CoherencyError, match=message):
        model.add_many({"fine": THINGS["key"], name: [THINGS["key"], view]})
    assert contents(model) == before


def test_a_file_too_small_to_learn_is_named(tmp_path):
    Image.new("RGB", (2, 2)).save(tmp_path / "dot.png")
    with pytest.raises(co.InputError, match=r"dot\.png"):
        co.Model.from_folder(tmp_path)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: co.Model().add("a", []), ValueError, "no views"),
        (lambda: co.Model().remove("a"), ValueError, "no object named 'a'"),
        (lambda: co.Model("shop.safetensors"), ValueError, "Model.load"),
        (lambda: co.Model.load("absent.safetensors"), OSError, "absent.safetensors"),
        (lambda: co.Model.load("."), OSError, "not a file"),
        (lambda: co.Model.from_folder("absent"), OSError, "absent"),
        (lambda: co.Model().save("absent/a.safetensors"), OSError, "absent/a.safetensors"),
        (lambda: co.set_threads(0), ValueError, "threads"),
        (lambda: co.set_threads(10**6), ValueError, "threads"),
    ],
)
def test_mistakes_raise_our_errors(call, error, message):
    with pytest.raises(error, match=message) as caught:
        call()
    assert isinstance(caught.value, co.CoherencyError)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
