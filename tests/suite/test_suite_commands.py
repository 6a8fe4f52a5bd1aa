"""`synth`, `evaluate` and `tune`, as a user runs them one after another."""

import json
import sys

import coherency_rs as co
import pytest
from coherency_rs import suite
from coherency_rs.cli import main
from PIL import Image


@pytest.fixture
def run(monkeypatch, capsys):
    def command(*words, status=0):
        monkeypatch.setattr(sys, "argv", ["coherency", *map(str, words)])
        monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)  # `main` sets it.
        with pytest.raises(SystemExit) as stop:
            main()
        output = capsys.readouterr()
        assert stop.value.code == status, output.err
        return output

    return command


@pytest.fixture
def made(run, objects_folder, tmp_path):
    folder = tmp_path / "set"
    shape = ["--canvas", 360, 140, "--count", 3, "--size", 80, 96]
    run("synth", objects_folder, "-o", folder, "--scenes", 2, "--seed", 3, "--noise", 0.01, *shape)
    return folder


def test_synth_writes_what_the_library_makes(made, objects_folder, tmp_path):
    recipe = suite.Recipe(
        width=360, height=140, count=3, size=(80, 96), camera=suite.Camera(noise=0.01)
    )
    suite.write_scenes(suite.synthesize(objects_folder, None, recipe, scenes=2, seed=3), tmp_path)
    for name in ("truth.json", "scenes/00001.png"):
        assert (made / name).read_bytes() == (tmp_path / name).read_bytes()


@pytest.mark.parametrize("rule", ["thesis", "box"])
def test_evaluate_finds_what_synth_pasted(run, made, objects_folder, rule):
    output = run("evaluate", objects_folder, made, "--rule", rule, "--format", "json")
    result = json.loads(output.out)
    assert [result["overall"][key] for key in ("right", "missed", "false")] == [6, 0, 0]
    assert result["overall"]["errors"]["position"]["median"] < 0.5
    assert result["overall"]["errors"]["angle"]["median"] < 0.5
    assert list(result["objects"]) == ["a", "b", "thé"]


def test_evaluate_warns_of_objects_that_were_not_learned(run, made, objects_folder, tmp_path):
    output = run("evaluate", objects_folder / "a.png", made, "--report", tmp_path / "r.html")
    assert "always missed: b, thé" in output.err
    assert ["All", "2", "4", "0"] in [line.split()[:4] for line in output.out.splitlines()]
    assert (tmp_path / "r.html").read_text(encoding="utf-8").count("<img") == 4


def test_evaluate_asks_only_for_the_named_objects(run, made, objects_folder):
    output = run("evaluate", objects_folder, made, "--name", "the\u0301", "--format", "json")
    objects = json.loads(output.out)["objects"]
    assert {name: scores["recall"] for name, scores in objects.items()} == {"thé": 1}


def test_learn_reads_what_tune_writes(run, made, objects_folder, tmp_path):
    start, tuned, model = (tmp_path / name for name in ("a.toml", "b.toml", "m.safetensors"))
    start.write_text('preset = "thesis"\nsizes = [88]\npyramid = false\ncluster_min_points = 99999')
    tries = ["--try", "cluster-min-points=30"]
    output = run("tune", objects_folder, made, "-o", tuned, "--config", start, *tries)
    kept = [line.split()[:2] for line in output.out.splitlines() if line.endswith("kept")]
    assert kept == [["cluster_min_points", "30"]]
    run("learn", objects_folder, "-o", model, "--config", tuned)
    expected = co.Config.thesis(sizes=(88,), pyramid=False, cluster_min_points=30)
    assert co.Model.load(model).config == expected


def test_tune_tries_the_default_presets_options(run, made, objects_folder, tmp_path):
    output = run("tune", objects_folder, made, "-o", tmp_path / "t.toml")
    kept = [line.split() for line in output.out.splitlines() if line.endswith("kept")]
    assert [(row[0], row[4]) for row in kept] == [("effort", "1.000"), ("min_score", "1.000")]
    config = co.Config.from_toml(tmp_path / "t.toml")
    assert [config.effort, config.min_score] == [float(row[1]) for row in kept]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("synth {objects} -o {made}", "already holds"),
        ("synth {objects} -o {new} --hidden 25", "hidden must be"),
        ("synth {objects} -o {new} --backgrounds {new}", "new"),
        ("evaluate {objects} {new}", "new"),
        ("evaluate {objects} {made} --report {made}/truth.json", ".html"),
        ("tune {objects} {made} -o {made}/truth.json", ".toml"),
        ("tune {objects} {made} -o {new}.toml --try epsilon=1", "no option 'epsilon'"),
        ("tune {objects} {made} -o {new}.toml --thesis --try channels=rgb,hsv", "'hsv'"),
    ],
)
def test_a_mistake_gets_one_line(run, made, objects_folder, tmp_path, words, message):
    paths = {"objects": objects_folder, "made": made, "new": tmp_path / "new"}
    (line,) = run(*(word.format(**paths) for word in words.split()), status=1).err.splitlines()
    assert line.startswith("error:") and message in line
    assert not (tmp_path / "new").exists()
