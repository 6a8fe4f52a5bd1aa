"""`coherency inspect`, `learn --good`, and `evaluate` on MVTec's layout."""

import csv
import html
import io
import json
import math
import re
from itertools import product
from pathlib import Path

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs.suite.verdicts import Case, Judgement, Verdicts
from hypothesis import given, settings
from hypothesis import strategies as st
from labels import BLANK, RED, anywhere, label, shoot, stain
from PIL import Image
from staging import save, write_video

NAME = "=<b>label"


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """A set in MVTec's layout, with a model of its label beside it."""
    folder = tmp_path_factory.mktemp("parts")
    for n in range(5):
        save(anywhere(label(), n)[0], folder / "train" / "good" / f"{n}.png")
    for n in range(2):
        save(anywhere(label(), 10 + n)[0], folder / "test" / "good" / f"{n}.png")
        image, where = anywhere(label(mark=stain), 20 + n)
        save(image, folder / "test" / "stain" / f"{n}.png")
        # The second mask lies beside its stain.
        x, y, _ = (where @ (*BLANK, 1)).astype(int) - 40 * n
        mask = np.zeros(image.shape[:2], np.uint8)
        mask[y - 4 : y + 4, x - 4 : x + 4] = 255
        save(mask, folder / "ground_truth" / "stain" / f"{n}_mask.png")
    save(shoot(), folder / "test" / "absent" / "0.png")
    model = co.Model()
    model.add(NAME, label())
    model.save(folder / "model.safetensors")
    return folder


@pytest.fixture
def inspect(coherency, parts):
    return lambda *words, **how: coherency("inspect", parts / "model.safetensors", *words, **how)


def test_the_exit_status_tells_faults_from_errors(inspect, parts):
    good, stained = parts / "test" / "good", parts / "test" / "stain"
    assert "2 ok, 0 not" in inspect(good).err
    rows = inspect(good, stained, status=3).out.splitlines()
    assert [row.split()[2] for row in rows] == ["verdict", "ok", "ok", "faulty", "faulty"]
    inspect(stained, "--tolerance", 100)
    assert "absent.png" in inspect(stained, "absent.png", status=1).err
    assert "tolerance" in inspect(good, "--tolerance", 0, status=1).err


def test_too_few_parts_fail(inspect, parts):
    empty, good = parts / "test" / "absent", parts / "test" / "good" / "0.png"
    assert "found 0 of 1" in inspect(empty, status=3).out
    inspect(empty, "--expect", 0)
    inspect(good, "--expect", 1)
    line = json.loads(inspect(good, "--expect", 3, "--format", "jsonl", status=3).out)
    assert (line["ok"], line["missing"], line["parts"][0]["ok"]) == (False, 2, True)


def test_a_video_may_have_empty_frames_but_not_only_those(inspect, tmp_path):
    belt = write_video(tmp_path / "belt.mov", [shoot(), anywhere(label(), 0)[0]])
    assert inspect(belt, "--draw", "out").out.splitlines()[1].startswith("belt.mov#1")
    assert len(list(Path("out", "belt.mov").iterdir())) == 2
    inspect(belt, "--expect", 1, status=3)
    empty = write_video(tmp_path / "empty.mov", [shoot()] * 2)
    assert "no part is found" in inspect(empty, status=3).err


def test_csv_holds_no_formula(inspect, parts):
    rows = list(
        csv.DictReader(io.StringIO(inspect(parts / "test", "--format", "csv", status=3).out))
    )
    assert [row["verdict"] for row in rows] == ["missing", "ok", "ok", "faulty", "faulty"]
    assert rows[-1]["name"] == f"'{NAME}"
    assert float(rows[-1]["x0"]) < float(rows[-1]["x1"])


def test_the_report_stands_alone_and_keeps_names_as_text(inspect, parts):
    for _ in range(2):
        inspect(parts / "test", "--report", "report.html", "--draw", "out", status=3)
    page = Path("report.html").read_text(encoding="utf-8")
    assert NAME not in page and html.escape(NAME) in page
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 4
    assert re.findall(r'class="verdict (\w+)', page) == ["faulty", "faulty", "ok", "ok"]
    assert "absent/0.png: found 0 of 1" in page
    drawn = np.asarray(Image.open("out/stain/0.png")).astype(int)
    assert (np.abs(drawn - (255, 226, 40)).sum(axis=2) < 60).any()


def test_no_output_replaces_what_is_not_ours(inspect, parts):
    Path("mine.html").write_text("my own page")
    good = parts / "test" / "good"
    assert "--force" in inspect(good, "--report", "mine.html", status=1).err
    assert "must end in .html" in inspect(good, "--report", "report.png", status=1).err
    assert "overwrite an input" in inspect(good, "--draw", good, "--force", status=1).err
    assert Path("mine.html").read_text() == "my own page"


def test_learn_takes_good_samples_and_remove_forgets_them(coherency, parts, tmp_path):
    good = parts / "train" / "good"
    learn = "learn", "-o", "m.safetensors"
    said = coherency(*learn, good / "0.png", "--cut-out", "--name", "blue", "--good", good).err
    assert "5 good samples" in said
    coherency("inspect", "m.safetensors", parts / "test" / "good")
    label(band=RED).save("red.png")
    coherency(*learn, "--add", "red.png")
    assert "which object" in coherency(*learn, "--add", "--good", good, status=1).err
    save(anywhere(label(band=RED), 0)[0], tmp_path / "more" / "red" / "0.png")
    coherency(*learn, "--add", "--good", "more")
    coherency("remove", "m.safetensors", "blue", "--good")
    objects = json.loads(coherency("info", "m.safetensors", "--json").out)["objects"]
    assert {each["name"]: each["good"] for each in objects} == {"blue": 0, "red": 1}


@pytest.mark.parametrize(("model", "truth"), [("model.safetensors", "test"), (".", ".")])
def test_evaluate_reads_the_layout_of_mvtec(coherency, parts, model, truth):
    words = "evaluate", parts / model, parts / truth
    result = json.loads(coherency(*words, "--format", "json", "--report", "report.html").out)
    assert (result["auroc"], result["right"]) == (1, 1)
    assert result["kinds"]["stain"]["located"] == 0.5
    assert result["kinds"]["absent"]["not_found"] == 1
    assert "AUROC" in Path("report.html").read_text(encoding="utf-8")
    last = coherency(*words, "--tolerance", 100).out.splitlines()[-1]
    assert last.split() == ["All", "5", "1", "0.667", "1.000"]


DEVIATIONS = st.lists(st.sampled_from([0.2, 1.0, 1.5, 3.0, math.inf]), min_size=1, max_size=8)


@settings(derandomize=True, database=None, max_examples=40)
@given(DEVIATIONS, DEVIATIONS)
def test_the_auroc_counts_pairs(good, faulty):
    sides = ("good", good), ("bent", faulty)
    result = Verdicts(tuple(Judgement(Case(Path(), k), d, None) for k, side in sides for d in side))
    wins = [(bad > fine) + (bad == fine) / 2 for bad, fine in product(faulty, good)]
    assert result.auroc == pytest.approx(np.mean(wins))
