"""`Camera` projects as OpenCV does, and reads and writes the files of OpenCV and ROS."""

import codecs
import pickle

import coherency_rs as co
import numpy as np
import pytest

MATRIX = np.array([[810.0, 0, 322.5], [0, 790, 236.25], [0, 0, 1]])
LENS = [-0.25, 0.07, 1e-3, -2e-3, 0.01, 0.02, -0.01, 3e-3, 1e-3, -1e-5, 2e-3, 1e-4, 0.01, -0.02]
PLANE = np.array([[1, 0, 0, -50], [0, 0.8, 0.6, -30], [0, -0.6, 0.8, 400], [0, 0, 0, 1]])
ROS = """\
image_width: 640
image_height: 480
camera_name: narrow_stereo/left
camera_matrix:
  rows: 3
  cols: 3
  data: [810., 0., 322.5,
           0., 790, 236.25,
           0., 0., 1.]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.25, 0.07, 1e-3, -2e-3, 0.01]
"""
ECHOED = """\
header:
  frame_id: camera
height: 480
width: 640
distortion_model: "plumb_bob"
D: [-0.25, 0.07, 0.001, -0.002, 0.01]
K: [810.0, 0.0, 322.5, 0.0, 790.0, 236.25, 0.0, 0.0, 1.0]
roi: {height: 0, width: 0}
---
"""
USUAL = co.Camera(MATRIX, LENS[:5], size=(640, 480))


@pytest.mark.parametrize("count", [0, 4, 5, 8, 12, 14])
def test_projection_is_opencvs_and_can_be_undone(count):
    cv2 = pytest.importorskip("cv2")
    points = np.random.default_rng(0).uniform((-200, -150, 400), (200, 150, 900), (200, 3))
    camera = co.Camera(MATRIX, LENS[:count])
    expected = cv2.projectPoints(points, np.zeros(3), np.zeros(3), MATRIX, camera.distortion)[0]
    assert camera.project(points) == pytest.approx(expected[:, 0], abs=1e-8)
    assert camera.unproject(expected[:, 0]) == pytest.approx(points / points[:, 2:], abs=1e-9)


def test_skew_shifts_x_by_y():
    camera = co.Camera([[800, 8, 320], [0, 700, 240], [0, 0, 1]])
    assert camera.project([10, 20, 100]) == pytest.approx([320 + 80 + 1.6, 240 + 140])
    assert camera.unproject([401.6, 380]) == pytest.approx([0.1, 0.2, 1])


def test_nothing_outside_the_field_of_view_folds_into_the_picture():
    camera = co.Camera(MATRIX, [-0.25, 0, 0, 0])
    across = camera.project([(x, 0, 1) for x in np.linspace(0, 5, 200)])[:, 0]
    assert (np.diff(across) > 0).all()
    assert np.isnan(camera.project([0, 0, -1])).all()


def test_pixels_go_back_to_the_plane():
    camera, places = co.Camera(MATRIX, LENS, PLANE), np.array([[0.0, 0], [120, 70], [-40, 90]])
    pixels = camera.project(places @ PLANE[:3, :2].T + PLANE[:3, 3])
    assert camera.to_plane(pixels) == pytest.approx(places, abs=1e-6)
    assert np.isnan(co.Camera(MATRIX, plane=PLANE).to_plane([320, -2000])).all()


@pytest.mark.parametrize("name", ["a.yaml", "a.yml", "a.XML", "a.json", "a"])
def test_a_saved_camera_comes_back_exactly(tmp_path, name):
    for camera in co.Camera(MATRIX / [[3], [7], [1]]), co.Camera(MATRIX, LENS, PLANE, (640, 480)):
        camera.save(tmp_path / name)
        assert co.Camera.load(tmp_path / name) == camera == pickle.loads(pickle.dumps(camera))


@pytest.mark.parametrize("suffix", [".yaml", ".xml", ".json"])
def test_opencv_reads_our_files_and_we_read_its(tmp_path, suffix):
    cv2, path = pytest.importorskip("cv2"), str(tmp_path / f"camera{suffix}")
    co.Camera(MATRIX, LENS, PLANE, (640, 480)).save(path)
    storage = cv2.FileStorage(path, cv2.FILE_STORAGE_READ)
    assert (storage.getNode("camera_matrix").mat() == MATRIX).all()
    assert storage.getNode("distortion_coefficients").mat().ravel().tolist() == LENS
    assert storage.getNode("image_width").real() == 640
    storage = cv2.FileStorage(path, cv2.FILE_STORAGE_WRITE)
    storage.write("calibration_time", "Mon 01 Jan 12:00:00 // noon")
    storage.write("image_width", 640)
    storage.write("image_height", 480)
    storage.writeComment("flags: +fix_k4")
    storage.write("camera_matrix", MATRIX)
    storage.write("distortion_coefficients", np.array(LENS[:5]))
    storage.write("image_points", np.ones((3, 54, 2), np.float32))
    storage.release()
    assert co.Camera.load(path) == USUAL


def test_a_comment_may_come_before_opencvs_first_line(tmp_path):
    (tmp_path / "a.yaml").write_text(f"# caméra\n{USUAL.text()}", encoding="utf-8")
    assert co.Camera.load(tmp_path / "a.yaml") == USUAL


@pytest.mark.parametrize("text", [ROS, ECHOED], ids=["file", "message"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ros_is_read(tmp_path, text, encoding):
    (tmp_path / "ost.yaml").write_bytes(codecs.encode(text.replace("\n", "\r\n"), encoding))
    assert co.Camera.load(tmp_path / "ost.yaml") == USUAL


def test_ros_is_written(tmp_path):
    import yaml

    USUAL.save(tmp_path / "ost.yaml", ros=True)
    written = yaml.safe_load((tmp_path / "ost.yaml").read_bytes())
    assert written["distortion_model"] == "plumb_bob"
    assert written["projection_matrix"]["data"][:4] == [810, 0, 322.5, 0]
    assert co.Camera.load(tmp_path / "ost.yaml") == USUAL


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no camera_matrix"),
        ("- 1\n- 2", "no camera_matrix"),
        (ROS[:130], "not a calibration"),
        ("<opencv_storage><camera_matrix>", "not a calibration"),
        ("[" * 5000, "not a calibration"),
        (ROS.replace("plumb_bob", "equidistant"), "'equidistant'"),
        (ROS + "fisheye_model: 1", "'fisheye'"),
        (ROS.replace("distortion_coefficients", "lens_dist"), "'lens_dist'"),
        (ROS.replace("810.", "wide"), "plain numbers"),
        (ROS.replace("810.", "0"), "fx and fy over 0"),
        (ROS.replace("810.", "nan"), "finite"),
        (ROS.replace(", 0.01]", ", 0.01, 0]"), "not 6"),
        ("#" * 5_000_000, "too large"),
    ],
    ids=lambda text: text[-16:],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, cause):
    (tmp_path / "bad.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(co.InputError, match=f"bad.yaml: .*{cause}"):
        co.Camera.load(tmp_path / "bad.yaml")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"matrix": MATRIX.T}, "transposed"),
        ({"matrix": np.eye(4)}, "3 x 3"),
        ({"distortion": [0.1]}, "coefficients"),
        ({"plane": PLANE * [2, 2, 2, 1]}, "rigid"),
        ({"plane": PLANE * [-1, 1, 1, 1]}, "rigid"),
        ({"plane": np.eye(4)}, "through the camera"),
        ({"size": (640.5, 480)}, "whole pixels"),
    ],
)
def test_a_bad_argument_is_refused(arguments, cause):
    with pytest.raises(co.InputError, match=cause):
        co.Camera(**{"matrix": MATRIX, **arguments})


def test_a_picture_of_another_size_is_refused(model):
    picture = np.zeros((640, 480), np.uint8)
    with pytest.raises(co.InputError, match=r"480 x 640 pixels.*640 x 480; it is turned"):
        model.detect(picture, camera=USUAL)
    with pytest.raises(co.InputError, match="calibrated at 640 x 480"):
        co.Model().add("a", co.View(picture, camera=USUAL, pose=PLANE))
