"""`coherency demo`, `learn`, `detect` and `info`."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._io.pictures import read_pixels
from coherency_rs.demo.workbench import LAID
from staging import COMMAND, THINGS, run, save, script, stage, write_video


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def files_in(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in files)


def test_demo_and_the_commands_on_its_files(coherency):
    demo = coherency("demo", "--keep", "kept")
    found, verdicts, poses = (table.splitlines() for table in demo.out.strip().split("\n\n"))
    assert len(found) == 1 + 11
    assert [row.split()[0] for row in verdicts[1:]] == ["ok", "faulty", "faulty"]
    assert {row.split()[0]: tuple(map(float, row.split()[1:4])) for row in poses[1:]} == {
        name: pytest.approx(pose, abs=0.1) for name, pose in LAID.items()
    }
    assert read_pixels("demo.png").shape == (1000, 1100, 3)
    tries = [line.split()[1:] for line in demo.err.partition("Try:\n")[2].splitlines()]
    outputs = [coherency(*words, status=3 * (words[0] == "inspect")).out for words in tries]
    assert (outputs[2].count("faulty"), len(outputs[4].splitlines())) == (2, 1 + len(LAID))
    coherency("demo", "--keep", "kept")
    assert "5 objects from 5 views" in coherency("learn", "kept/objects", "-o", "m.safetensors").err
    table = coherency("detect", "m.safetensors", "kept/desk.png").out
    assert table == coherency("detect", "kept/objects", "kept/desk.png", "--threads", 1).out
    names = [row.split()[1] for row in table.splitlines()]
    assert sorted(names) == sorted(row.split()[0] for row in found)


def test_start_up_imports_no_extra():
    code = """
        from coherency_rs.cli import app, commands
        list(map(commands.load, app.list_commands(None)))
        print(*sys.modules)
    """
    heavy = {"av", "cv2", "distributed", "matplotlib", "scipy", "supervision", "rich.progress"}
    heavy |= {"imagecodecs", "pillow_heif", "tifffile"}
    assert not heavy & set(run(script(code)).split())


@pytest.mark.parametrize(
    "marks", [("--box", 55, 55, 185, 225), ("--polygon", "55,55 185,55 185,225 55,225")]
)
def test_learn_from_a_photo(coherency, scene_file, marks):
    save(stage(("tea", 119.5, 139.5, 0, 1), seed=1).image, Path("photo.png").absolute())
    coherency("learn", "photo.png", "--name", "thé", *marks, "-o", "m.safetensors")
    (found,) = co.Model.load("m.safetensors").detect(scene_file)
    assert (found.name, found.x, found.y) == pytest.approx(("thé", 90, 150), abs=1)


def test_learn_cut_out_with_a_config_then_add(coherency):
    key = np.pad(THINGS["key"], ((20, 20), (20, 20), (0, 0)))
    save(np.where(key[..., 3:] > 127, key[..., :3], 250), Path("key.png"))
    save(THINGS["tea"][..., :3], Path("tea_az30.png"))
    save(THINGS["tea"][..., 3], Path("tea_az30.mask.png"))
    Path("c.toml").write_text("min_score = 0.7")
    coherency("learn", "key.png", "--cut-out", "--config", "c.toml", "-o", "m")
    coherency("learn", *Path().glob("tea*"), "--name", "tea", "--add", "-o", "m")
    info = json.loads(coherency("info", "m", "--json").out)
    assert info["config"]["min_score"] == 0.7
    key, tea = info["objects"]
    assert key["size"] == pytest.approx([180, 76], abs=2)
    assert (tea["name"], tea["views"], tea["azimuths"]) == ("tea", 1, [30])


def test_coco_output_can_be_evaluated_and_learned_from(coherency, model_file, photos, scene_file):
    coco = pytest.importorskip("pycocotools.coco")
    coherency("detect", model_file, photos[0].parent, "-o", "found.json")
    coherency("learn", "found.json", "--images", photos[0].parent, "-o", "m")
    assert list(co.Model.load("m").detect(scene_file).name) == ["stamp"]
    truth = json.loads(Path("found.json").read_text())
    for entry in truth["images"] + truth["categories"]:
        entry["id"] += 100
    Path("ids.json").write_text(json.dumps(truth))
    done = coherency(
        "detect", model_file, photos[2], scene_file, "--coco-ids", "ids.json", status=1
    )
    (result,) = json.loads(done.out)["annotations"]
    assert (result["image_id"], result["category_id"]) == (103, 104)
    assert "scene.png: not among the images" in done.err
    assert len(coco.COCO("found.json").getAnnIds(catIds=[4])) == 6


def test_info_lists_and_draws(coherency, model_file):
    out = coherency("info", model_file, "--draw", "sheet.png").out
    assert "5 objects, 5 views" in out and "130 x 170" in out
    red, green, _ = read_pixels("sheet.png")[20:110, 25:100].mean(axis=(0, 1))
    assert green > red, "the first tile is the green packet of tea"


def test_options_reach_the_search(coherency, model, model_file, scene_file):
    for flags, options in [
        (("--name", "tea", "--name", "tape"), {"names": ["tea", "tape"]}),
        (("--angle", -15, 15), {"angle": (-15, 15)}),
        (("--scale", 0.76, 0.9), {"scale": (0.76, 0.9)}),
        (("--region", 200, 0, 400, 300), {"region": (200, 0, 400, 300)}),
        (("--max-count", 1), {"max_count": 1}),
    ]:
        (line,) = lines(
            coherency("detect", model_file, scene_file, "--format", "jsonl", *flags).out
        )
        assert line["detections"] == model.detect(scene_file, **options).to_dicts()
        assert len(line["detections"]) != 3
        assert (line["image"], line["width"], line["height"]) == (str(scene_file), 400, 300)


def test_bad_files_are_reported_and_the_run_goes_on(coherency, model_file, photos):
    shutil.copytree(photos[0].parent, "in")
    Path("in/2.png").write_text("no")
    Path("in/.DS_Store").write_text("no")
    done = coherency("detect", model_file, "absent.jpg", "in", "--format", "jsonl", status=1)
    assert [Path(line["image"]).stem for line in lines(done.out)] == list("01345")
    assert "absent.jpg" in done.err and "2.png" in done.err and "2 failed" in done.err


def test_drawings_mirror_the_inputs_and_never_replace_them(coherency, model_file, photos):
    for name in ("in/a/x.png", "in/b/x.png", "in/b/x.bmp"):
        save(read_pixels(photos[0]), Path(name))
    for _ in range(2):
        coherency("detect", model_file, "in/b/..", "--draw", "in/out")
        assert files_in("in/out") == ["a/x.png", "b/x.bmp.png", "b/x.png"]
    assert (read_pixels("in/out/a/x.png") != read_pixels(photos[0])).any()
    assert "overwrite" in coherency("detect", model_file, "in/a", "--draw", "in/a", status=1).err
    np.testing.assert_array_equal(read_pixels("in/a/x.png"), read_pixels(photos[0]))


def test_outputs_spare_references_and_files_of_other_kinds(coherency):
    before = save(THINGS["stamp"], Path("objects/a.png")).read_bytes()
    save(THINGS["tea"], Path("photos/a.png"))
    for model in ("objects", "objects/a.png"):
        assert (
            "overwrite" in coherency("detect", model, "photos", "--draw", "objects", status=1).err
        )
    assert Path("objects/a.png").read_bytes() == before
    Path("notes.txt").write_text("mine")
    assert "not a model" in coherency("learn", "objects", "-o", "notes.txt", status=1).err
    assert Path("notes.txt").read_text() == "mine"
    Path("m").touch()
    for folder in ("objects", "photos"):
        coherency("learn", folder, "--name", folder, "-o", "m")
        assert co.Model.load("m").names == [folder]


def test_views_taken_for_objects_get_a_warning(coherency):
    save(THINGS["stamp"], Path("objects/duck/az000.png"))
    save(THINGS["tea"], Path("objects/duck/az090_el10.png"))
    assert "--name" in coherency("learn", "objects/duck", "-o", "m").err
    assert "warning" not in coherency("learn", "objects", "-o", "m").err


def test_cut_out_applies_to_the_boxes_of_a_coco_file(coherency):
    key = np.pad(THINGS["key"], ((30, 30), (30, 30), (0, 0)))
    save(np.where(key[..., 3:] > 127, key[..., :3], 250), Path("key.png"))
    height, width = key.shape[:2]
    labels = {
        "images": [{"id": 1, "file_name": "key.png", "width": width, "height": height}],
        "categories": [{"id": 1, "name": "key"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [5, 5, width - 10, height - 10]}],
    }
    Path("labels.json").write_text(json.dumps(labels))
    coherency("learn", "labels.json", "--cut-out", "-o", "m")
    (learned,) = json.loads(coherency("info", "m", "--json").out)["objects"]
    assert learned["size"] == pytest.approx([180, 76], abs=2)


def test_csv_holds_the_detections_and_no_formula(coherency, photos):
    model = co.Model()
    model.add('=1+1,"é"', THINGS["stamp"])
    model.save("m")
    coherency("detect", "m", photos[0], "-o", "r.csv")
    with Path("r.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    (found,) = model.detect(photos[0])
    assert (row["image"], row["name"], row["azimuth"]) == (str(photos[0]), f"'{found.name}", "")
    numbers = [float(row[column]) for column in ("score", "x", "angle", "y1")]
    assert numbers == [found.score, found.x, found.angle, found.bbox[3]]


def test_names_stay_text(coherency, photos):
    model = co.Model()
    model.add("../../\x1b[2J[red]茶\n", THINGS["stamp"])
    model.save("m")
    shown = coherency("detect", "m", photos[0], "--draw", "a/b").out, coherency("info", "m").out
    assert all("../../\\x1b[2J[red]茶\\n" in text for text in shown)
    assert files_in(".") == ["a/b/0.png", "m"]


def test_resume_from_any_point(coherency, model_file, photos):
    video = write_video(Path("clip.mov"), [read_pixels(photo) for photo in photos[:3]])
    arguments = ("detect", model_file, photos[0], video, photos[1], "-o", "r.jsonl", "--resume")
    coherency(*arguments)
    whole = Path("r.jsonl").read_bytes()
    assert [line.get("frame") for line in lines(whole)] == [None, 0, 1, 2, None]
    first = whole.index(os.linesep.encode())
    for cut in (0, 4, first - 1, first, first + len(os.linesep), len(whole) // 2, len(whole)):
        Path("r.jsonl").write_bytes(whole[:cut])
        coherency(*arguments)
        assert Path("r.jsonl").read_bytes() == whole


def test_resume_retries_what_failed_and_knows_a_file_by_any_path(coherency, model_file, photos):
    shutil.copytree(photos[0].parent, "in")
    Path("in/2.png").write_text("no")
    coherency("detect", model_file, "in", "-o", "r.jsonl", status=1)
    shutil.copy(photos[2], "in")
    coherency("detect", model_file, Path("in").absolute(), "-o", "r.jsonl", "--resume")
    assert [Path(line["image"]).stem for line in lines(Path("r.jsonl").read_text())] == list(
        "013452"
    )


@pytest.mark.parametrize(
    "text",
    ["my notes", "my notes\n", '{"a": 1}\n', "[1]", '{"image": "a"}', '{"image": "a"}\r' * 2],
)
def test_resume_leaves_a_foreign_file_alone(coherency, model_file, photos, text):
    Path("r.jsonl").write_bytes(text.encode())
    done = coherency("detect", model_file, photos[0], "-o", "r.jsonl", "--resume", status=1)
    assert "line 1" in done.err and Path("r.jsonl").read_bytes() == text.encode()


@pytest.mark.skipif(sys.platform == "win32", reason="uses a pseudo-terminal")
def test_the_progress_bar_stays_out_of_the_results(model_file, photos):
    terminal, other_end = os.openpty()
    command = [*COMMAND, "detect", model_file, *photos, "--format", "jsonl"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=other_end, env=environment
    ) as job:
        os.close(other_end)
        shown = b""
        while b"6 detections" not in shown:
            shown += os.read(terminal, 4096)
        assert len(lines(job.stdout.read())) == 6
    os.close(terminal)
    assert b"Searching" in shown and b"6/6" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("learn absent -o m", "absent: no such folder"),
        ("learn a.png -o a.png", "not a name for a model file"),
        ("learn a.png -o absent/m", "no folder absent"),
        ("learn a.png -o m --polygon 1,2,3", "--polygon takes corners"),
        ("learn a.png -o m --box 900 0 990 90", "covers none"),
        ("learn a.png -o m --add", "m: "),
        ("learn a.png -o m --config absent.toml", "absent.toml"),
        ("learn text.json -o m", "not a COCO file"),
        ("detect absent a.png", "absent"),
        ("detect text.json a.png", "text.json"),
        ("detect a.png empty", "no pictures or videos"),
        ("detect a.png a.png --name b", "no object named 'b'"),
        ("detect a.png a.png --min-score 2", "min_score must be from 0 to 1"),
        ("detect a.png a.png --resume", "--output"),
        ("detect a.png a.png -o a.png", "--draw"),
        ("detect a.png a.png -o absent/r.jsonl", "cannot write the results"),
        ("detect a.png a.png --threads 0", "threads"),
        ("detect a.png a.png -o shop.safetensors", "for the results as text"),
        ("info a.png --draw a.png", "overwrite"),
        ("info . --draw a.png", "overwrite"),
        ("info a.png --draw a.xyz", "cannot write this format"),
    ],
)
def test_mistakes_get_one_line_and_cost_nothing(coherency, arguments, message):
    before = save(THINGS["stamp"], Path("a.png")).read_bytes()
    Path("text.json").write_text("no")
    Path("empty").mkdir()
    (line,) = coherency(*arguments.split(), status=1).err.splitlines()
    assert line.startswith("error: ") and message in line
    assert files_in(".") == ["a.png", "text.json"] and Path("a.png").read_bytes() == before
