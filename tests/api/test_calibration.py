"""`calibrate` and its command recover the camera that drew the boards, and say what went wrong."""

import pickle
import shutil

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs.demo.photograph import Sheet, chessboard, lying, photograph, rigid
from PIL import Image

from benches.millimetres import CHARUCO, board_pictures, charuco, opencv_sample
from training import data

pytest.importorskip("cv2")

MATRIX, LENS = [[700, 0, 325], [0, 705, 236], [0, 0, 1]], [-0.25, 0.07, 5e-4, 0]
TRUE = co.Camera(MATRIX, LENS, rigid((-20, 8, 5), (-60, -40, 330)), (640, 480))
BOARD, WORDS = chessboard((9, 6)), ("--board", "9", "6", "--square", "15")
PIXELS = np.mgrid[0.15:0.85:5j, 0.15:0.85:5j].T.reshape(-1, 2) * TRUE.size


def shot(pose, board=BOARD):
    return photograph(TRUE, [Sheet(board, 15 / 40, pose)])


@pytest.fixture(scope="module")
def pictures():
    return board_pictures(TRUE, BOARD, 8)


@pytest.fixture(scope="module")
def folder(pictures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("boards")
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{number}.png", compress_level=1)
    return folder


def test_the_lens_and_the_plane_are_recovered(folder):
    camera = co.calibrate(folder, (9, 6), 15, plane=folder / "8.png")
    assert camera.matrix == pytest.approx(TRUE.matrix, abs=1.5)
    assert camera.to_plane(PIXELS) == pytest.approx(TRUE.to_plane(PIXELS), abs=0.1)
    assert (camera.size, len(camera.pictures)) == (TRUE.size, 9)
    assert 0 < pickle.loads(pickle.dumps(camera)).error < 0.1


@pytest.mark.parametrize(("turn", "x", "y"), [(180, 0, 0), (90, 22.5, -22.5)])
def test_the_origin_is_the_corner_nearest_the_top_left(turn, x, y):
    plane = shot(lying(TRUE, 60, 37.5, turn))
    camera = co.calibrate([], (9, 6), 15, plane, camera=TRUE, lift=2)
    expected = TRUE.plane @ rigid((0, 0, turn % 180), (x, y, -2))
    assert camera.plane[:3, :3] == pytest.approx(expected[:3, :3], abs=0.002)
    assert camera.plane[:3, 3] == pytest.approx(expected[:3, 3], abs=0.2)


@pytest.mark.parametrize(
    ("counts", "is_legacy"), [((9, 6), False), ((9, 5), True), ((6, 9), False)]
)
def test_a_charuco_board_may_be_partly_hidden_and_of_any_layout(counts, is_legacy):
    board, turn = charuco(counts, is_legacy), 90 * (counts[0] < counts[1])
    board[:130, :130] = 128, 128, 128, 255
    inner = sorted(counts, reverse=True)
    plane = shot(lying(TRUE, 7.5 * (inner[0] - 1), 7.5 * (inner[1] - 1), turn), board)
    camera = co.calibrate([], inner, 15, plane, camera=TRUE, **CHARUCO)
    assert len(camera.plane_picture.corners) < counts[0] * counts[1]
    assert camera.to_plane(PIXELS) == pytest.approx(TRUE.to_plane(PIXELS), abs=0.25)


@pytest.mark.parametrize("hidden", [0, 130])
def test_a_large_picture_gives_the_corners_of_a_small_one(hidden):
    board = charuco()
    board[:hidden, :hidden] = 128, 128, 128, 255
    large = Image.fromarray(shot(lying(TRUE, 60, 37.5, 0), board)).resize((1920, 1440))
    lens = co.Camera(np.array([[3, 0, 1], [0, 3, 1], [0, 0, 1]]) @ TRUE.matrix, LENS)
    camera = co.calibrate([], (9, 6), 15, large, camera=lens, **CHARUCO)
    assert (len(camera.plane_picture.corners) == 54) == (not hidden)
    assert camera.to_plane(3 * PIXELS + 1) == pytest.approx(TRUE.to_plane(PIXELS), abs=0.25)


def test_poor_pictures_are_left_out_and_named(pictures):
    rows = np.arange(480)[:, None]
    shaken = pictures[2][rows, (np.arange(640) + (2 * np.sin(rows / 25)).round().astype(int)) % 640]
    with pytest.warns(UserWarning, match="was left out") as caught:
        camera = co.calibrate([np.zeros((50, 60), np.uint8), shaken, *pictures], (9, 6), 15)
    assert [str(each.message)[:38] for each in caught] == [
        "picture 0 was left out: no board was f",
        "picture 1 was left out: its corners fi",
    ]
    assert camera.error < 0.1


def test_the_part_of_the_frame_that_was_missed_is_named():
    poses = [rigid(tilt, (-75, y, 420)) for tilt in ((25, 0, 0), (0, 25, 0)) for y in (-65, 65)]
    uncovered = co.calibrate(map(shot, poses), (9, 6), 15).uncovered
    assert {"top right", "right", "bottom right"} <= set(uncovered) and "left" not in uncovered


def test_what_cannot_give_a_camera_is_refused(pictures):
    facing = [shot(rigid((0, 0, 20 * step), (20 * step, 0, 400))) for step in (-1, 0, 1)]
    for arguments, cause in [
        ((facing, (9, 6), 15), "tilt the board"),
        ((pictures[:2], (9, 6), 15), "3 are needed"),
        ((pictures[:1], (10, 7), 15), "11 x 8 squares"),
        (([*pictures[:2], np.rot90(pictures[2])], (9, 6), 15), "picture 2: .* turned"),
        (([], (9, 6), 15, np.zeros((480, 640))), "there is no plane"),
        (([], (9, 6), -1), "square must be"),
        (([], (9.5, 6), 15), "whole numbers"),
    ]:
        with pytest.raises(co.InputError, match=cause):
            co.calibrate(*arguments)
    with pytest.raises(co.InputError, match="dictionary must be one of"):
        co.calibrate([], (9, 6), 15, marker=10, dictionary="4X4")


def test_the_command_reports_draws_and_replaces_only_its_own_file(coherency, folder, tmp_path):
    boards, output = shutil.copytree(folder, tmp_path / "boards"), tmp_path / "camera.yaml"
    (boards / "broken.png").write_bytes(b"no picture")
    words = "calibrate", boards, *WORDS, "--plane", boards / "8.png", "-o", output
    report = coherency(*words, "--draw", tmp_path / "drawn").out
    assert "over 9 pictures" in report and "left out" in report and "slant of 21." in report
    assert co.Camera.load(output).to_plane(PIXELS) == pytest.approx(TRUE.to_plane(PIXELS), abs=0.1)
    # The x axis is red, and runs along the first row of corners.
    x, y = TRUE.project(lying(TRUE, 22, 0, 0)[:3, 3]).round().astype(int)
    red, green, _ = np.asarray(Image.open(tmp_path / "drawn" / "8.png"))[y, x]
    assert red > 200 and green < 100 and (tmp_path / "drawn" / "coverage.png").exists()
    coherency(*words)
    output.write_text(output.read_text() + "operator: night shift\n")
    assert "--force" in coherency(*words, status=1).err


def test_opencvs_photographs_fit_as_well_as_in_its_own_sample():
    files = sorted((data.DATA / "chessboards").glob("*.jpg"))
    if not files:
        pytest.skip("COHERENCY_DATA has no chessboards")
    camera = co.calibrate(files, (9, 6), 25)
    assert not any(each.fault for each in camera.pictures)
    assert camera.error <= opencv_sample(files)
