"""Each option of a search reaches everything that searches, from its one declaration."""

import inspect
import json

import coherency_rs as co
import pytest
from coherency_rs import cli
from coherency_rs._search.options import declared
from staging import ROOT, THINGS


@pytest.mark.parametrize("method", ["detect", "detect_many", "explain", "find"])
def test_help_shows_every_option(method):
    function = getattr(co.Model, method)
    for name in declared().keys() - ({"names", "max_count"} if method == "find" else set()):
        assert inspect.signature(function).parameters[name].default is None
        assert f"    {name}: " in function.__doc__


@pytest.mark.parametrize(
    ("command", "lacks"),
    [("detect", set()), ("evaluate", set()), ("find", {"max_count"}), ("tune", {"min_score"})],
)
def test_each_command_has_a_flag_for_every_option(command, lacks):
    parameters = cli.app.get_command(None, command).params
    assert declared().keys() - {each.name for each in parameters} == lacks


def test_the_manual_lists_every_option():
    manual = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in declared() if f"| `{name}=" not in manual] == []


def test_one_number_is_reported_as_it_was_given(model, scene):
    for scale, angle in (0.7, -100), ((0.7, 0.7), (260, 260)):
        options = {"scale": scale, "angle": angle}
        (found,) = model.detect(scene.image, **options)
        assert (found.name, found.scale, found.angle) == ("stamp", 0.7, -100)
        assert next(model.detect_many([scene.image], **options)) == [found]
        assert model.explain(scene.image, **options).detections == [found]
        answer = model.find("stamp", scene.image, **options).detection
        assert (answer.scale, answer.angle) == (0.7, -100)


@pytest.mark.parametrize(
    "words",
    ["--scale 0.7 --angle -100", "--scale=0.7 --angle=-100", "--scale .7 .7 --angle -100 -100"],
)
def test_the_command_line_takes_one_number_or_two(coherency, model_file, scene_file, words):
    line = coherency("detect", *words.split(), model_file, scene_file, "--format", "jsonl").out
    answer = coherency("find", model_file, "stamp", scene_file, "--json", *words.split()).out
    for found in *json.loads(line)["detections"], json.loads(answer)["detection"]:
        assert (found["name"], found["scale"], found["angle"]) == ("stamp", 0.7, -100)


@pytest.mark.parametrize(
    "options",
    [{"fit": "rigid"}, {"min_similarity": 2}, {"scale": 0}, {"scale": "12"}, {"angle": (1, 2, 3)}],
    ids=str,
)
def test_a_bad_value_is_refused_by_name(model, scene, options):
    with pytest.raises(co.InputError, match=f"^{next(iter(options))} must be"):
        model.detect(scene.image, **options)


def test_an_unknown_option_is_refused(model, scene):
    with pytest.raises(TypeError, match="'scael'"):
        model.detect(scene.image, scael=1)
    with pytest.raises(TypeError, match="'max_count'"):
        model.find("tea", scene.image, max_count=1)


@pytest.mark.parametrize("options", [{"fit": "affine"}, {"min_similarity": 0.9}], ids=str)
def test_the_thesis_preset_refuses_what_it_cannot_honour(options):
    with pytest.raises(co.InputError, match="needs the default preset"):
        co.Model(co.Config.thesis()).detect(THINGS["tea"], **options)
