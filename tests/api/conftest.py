import sys
import warnings
from types import SimpleNamespace

import coherency_rs as co
import pytest
from coherency_rs import cli

pytest.register_assert_rewrite("staging")

from staging import THINGS, save, stage  # noqa: E402


@pytest.fixture(scope="session")
def model():
    """Shared: copy it before changing it."""
    model = co.Model()
    model.add_many(THINGS)
    return model


@pytest.fixture(scope="session")
def scene():
    return stage(
        ("tea", 90, 150, 20, 0.8), ("stamp", 300, 80, -100, 0.7), ("tape", 280, 220, 5, 0.6)
    )


@pytest.fixture(scope="session")
def found(model, scene):
    detections = model.detect(scene.image)
    assert len(detections) == 3
    return detections


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "things.safetensors"
    model.save(path)
    return path


@pytest.fixture(scope="session")
def scene_file(scene, tmp_path_factory):
    return save(scene.image, tmp_path_factory.mktemp("scene") / "scene.png")


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Six files, each with a stamp 10 pixels further right."""
    folder = tmp_path_factory.mktemp("photos")
    return [
        save(stage(("stamp", 60 + 10 * n, 70, 0, 0.7), size=(200, 140)).image, folder / f"{n}.png")
        for n in range(6)
    ]


@pytest.fixture
def coherency(monkeypatch, capsys, tmp_path):
    """Run the command in this process, in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)

    def command(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["coherency", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return SimpleNamespace(out=out, err=err)

    yield command
    co.set_threads(None)
