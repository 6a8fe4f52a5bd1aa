"""The results of `coherency detect`: their formats, resuming, and stopping."""

import codecs
import csv
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import coherency_rs as co
import pytest
from staging import COMMAND, THINGS, posix_only, script


def images_in(results):
    return [json.loads(line)["image"] for line in Path(results).read_text().splitlines()]


def model_of(name):
    model = co.Model()
    model.add(name, THINGS["stamp"])
    model.save("m")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o r.csv --resume", "JSON lines"),
        ("-o r.json --resume", "JSON lines"),
        ("-o r.csv --coco-ids truth.json", "--coco-ids"),
        ("-o r.xlsx", ".csv"),
        ("-o r.XLSX --format csv", ".csv"),
        ("-o r.jsonl.gz --resume", ".jsonl"),
        ("-o r.avro", "no format goes by .avro"),
    ],
)
def test_no_file_gets_a_format_that_belies_its_name(
    coherency, model_file, photos, options, message
):
    assert message in coherency("detect", model_file, photos[0], *options.split(), status=1).err
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("options", "start"),
    [("r", "image "), ("r.2024", "image "), ("r.CSV", "image,"), ("r.dat --resume", '{"image')],
)
def test_the_suffix_chooses_the_format(coherency, model_file, photos, options, start):
    coherency("detect", model_file, photos[0], "-o", *options.split())
    assert Path(options.split()[0]).read_text().startswith(start)


def test_resume_from_another_folder_and_after_a_move(coherency, model_file, photos, monkeypatch):
    top = Path.cwd()
    Path("job/out").mkdir(parents=True)
    shutil.copytree(photos[0].parent, "job/ph")

    def resume(folder, pictures, results):
        monkeypatch.chdir(top / folder)
        coherency("detect", model_file, *pictures, "-o", results, "--resume")
        return images_in(results)

    assert len(resume("job", ["ph/0.png"], "out/r.jsonl")) == 1
    assert len(resume("job/ph", ["0.png", "1.png"], "../out/r.jsonl")) == 2
    monkeypatch.chdir(top)
    Path("job").rename("moved")
    done = resume(".", ["moved/ph"], "moved/out/r.jsonl")
    assert [Path(image).name for image in done] == [photo.name for photo in photos]


def test_resume_tells_apart_pictures_of_one_name(coherency, model_file, photos, monkeypatch):
    top = Path.cwd()
    line = ("detect", model_file, "0.png", "-o", top / "r.jsonl", "--resume")
    for day in ("monday", "tuesday", "wednesday"):
        (top / day).mkdir()
        shutil.copy(photos[0], top / day)
    for day in ("monday", "tuesday"):
        monkeypatch.chdir(top / day)
        coherency(*line)
    (top / "monday/0.png").unlink()
    monkeypatch.chdir(top / "wednesday")
    assert "is gone" in coherency(*line, status=1).err
    assert images_in(top / "r.jsonl") == ["0.png", "0.png"]


def test_resume_takes_up_what_went_to_standard_output(coherency, model_file, photos):
    shutil.copytree(photos[0].parent, "ph")
    Path("out").mkdir()
    Path("out/r").write_text(coherency("detect", model_file, "ph/0.png", "--format", "jsonl").out)
    coherency("detect", model_file, "ph", "-o", "out/r", "--resume")
    assert len(images_in("out/r")) == len(photos)


def test_resume_refuses_another_model_or_other_options(coherency, model_file, photos):
    shutil.copy(model_file, "m")
    names = ("--name", "tea", "--name", "stamp")
    line = ("detect", "m", *photos[:2], "-o", "r.jsonl", "--resume")
    coherency("detect", model_file, photos[0], "-o", "r.jsonl", *names)
    before = Path("r.jsonl").read_bytes()
    for other in ((), (*names, "--min-score", 0.9), (*names, "--angle", 0, 10, "--force")):
        assert "other options" in coherency(*line, *other, status=1).err
    model = co.Model.load(model_file)
    model.remove("key")
    model.save("m")
    assert "another model" in coherency(*line, *names, status=1).err
    assert Path("r.jsonl").read_bytes() == before
    shutil.copy(model_file, "m")
    assert "1 done earlier" in coherency(*line, *names[2:], *names[:2], "--threads", 1).err


def test_resume_knows_objects_that_are_learned_on_the_spot(coherency, photos):
    line = ("detect", "object.png", photos[0], "-o", "r.jsonl", "--resume")
    shutil.copy(photos[0], "object.png")
    coherency(*line)
    assert "1 done earlier" in coherency(*line, "--threads", 1).err
    shutil.copy(photos[1], "object.png")
    assert "another model" in coherency(*line, status=1).err


def test_resume_says_when_it_cannot_check_the_search(coherency, model_file, photos):
    Path("r.jsonl").write_text(json.dumps({"image": str(photos[0]), "detections": []}))
    done = coherency("detect", model_file, *photos[:2], "-o", "r.jsonl", "--resume")
    assert "warning" in done.err and images_in("r.jsonl") == list(map(str, photos[:2]))


@pytest.mark.parametrize(
    ("name", "picture", "marked"),
    [("thé", "a.png", True), ("tea", "é.png", True), ("tea", "a.png", False)],
)
def test_csv_tells_excel_that_its_accents_are_utf8(coherency, photos, name, picture, marked):
    model_of(name)
    shutil.copy(photos[0], picture)
    coherency("detect", "m", picture, "-o", "r.csv")
    assert Path("r.csv").read_bytes().startswith(codecs.BOM_UTF8) == marked
    with Path("r.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [(row["image"], row["name"]) for row in csv.DictReader(file)] == [(picture, name)]
    with Path("redirected.csv").open("wb") as file:
        command = [*COMMAND, "detect", "m", picture, "--format", "csv"]
        subprocess.run(command, stdout=file, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert Path("redirected.csv").read_bytes() == Path("r.csv").read_bytes()


def test_control_characters_reach_no_terminal(coherency, photos):
    name = "a\x1b[2J\x07\x9b\x7f\rb"
    model_of(name)
    forms = [("--format", form) for form in ("table", "csv", "jsonl", "coco")]
    runs = [coherency("detect", "m", photos[0], *form) for form in forms]
    runs += [coherency("info", "m", *form) for form in ((), ("--json",))]
    runs += [coherency("find", "m", name, photos[0], *form) for form in ((), ("--json",))]
    runs += [coherency("detect", "m", name, status=1), coherency("info", "m", name, status=2)]
    for run in runs:
        shown = (run.out + run.err).replace(os.linesep, "\n")
        assert "[2J" in shown and "\x1b[2J" not in shown and not set(shown) & set("\x07\x9b\x7f\r")
    coherency("detect", "m", photos[0], "-o", "r.csv")
    assert name.encode() in Path("r.csv").read_bytes()


@posix_only
@pytest.mark.parametrize(("stop", "status"), [("SIGINT", 130), ("SIGTERM", -15), ("SIGHUP", -1)])
def test_results_stream_and_a_signal_leaves_them_whole(model_file, photos, tmp_path, stop, status):
    """The last picture is a pipe that never delivers, so the others must come out before it."""
    os.mkfifo(tmp_path / "never.png")
    results, number = tmp_path / "r.json", getattr(signal, stop)
    with subprocess.Popen(
        [*COMMAND, "detect", model_file, *photos, tmp_path / "never.png", "-o", results],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        try:
            deadline = time.monotonic() + 60
            while not results.exists() or results.read_text().count("score") < len(photos):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.02)
            process.send_signal(number)
            assert process.wait(30) == status
        finally:
            process.kill()
        assert process.stderr.read() == b""
    coco = json.loads(results.read_text())
    assert len(coco["images"]) == len(coco["annotations"]) == len(photos)
    assert not list(tmp_path.glob(".*"))


def test_a_signal_waits_for_the_entry_that_is_being_written(model_file, photos):
    code = """
        import signal
        from coherency_rs import cli
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        to_coco = co.Detections.to_coco
        def signalled(*arguments):
            signal.raise_signal(signal.SIGTERM)
            return to_coco(*arguments)
        co.Detections.to_coco = signalled
        cli.main()
    """
    command = script(code, "detect", model_file, *photos, "--format", "coco")
    done = subprocess.run(command, capture_output=True)
    coco = json.loads(done.stdout)
    assert done.returncode != 0 and len(coco["images"]) == len(coco["annotations"]) == 1


def test_a_signal_ends_a_command_that_is_stuck():
    code = """
        import signal, time
        from coherency_rs.cli import stopping
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        stopping._GRACE = 0.1
        with stopping.unwinding_on_signals(), stopping.uninterrupted():
            signal.raise_signal(signal.SIGTERM)
            time.sleep(60)
    """
    assert subprocess.run(script(code)).returncode == 128 + signal.SIGTERM
