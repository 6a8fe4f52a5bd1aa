"""Meshes of known shape, and pictures of them at known poses."""

import json

import coherency_rs as co
import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

from examples.samples import solid

bracket = solid.fixture

SIZE = 400, 300
CAMERA = co.Camera([[520, 0, 203], [0, 520, 146], [0, 0, 1]])


def pose(angles, at, middle=(45, 25, 25)):
    """With the object's `middle` at a point of the camera's frame."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("zxy", angles, degrees=True).as_matrix()
    matrix[:3, 3] = at - matrix[:3, :3] @ middle
    return matrix


def rendered(mesh, camera_from_object, size=SIZE, camera=CAMERA):
    return solid.rendered(mesh, camera_from_object, size, camera)


def picture(mesh, *poses, size=SIZE, camera=CAMERA, seed=0):
    """On a blotchy ground, with noise."""
    rng = np.random.default_rng(seed)
    ground = ndimage.gaussian_filter(rng.normal(0, 1, (*size[::-1], 3)), (5, 5, 0.6))
    pixels = 150 + 22 * ground / ground.std()
    for each in poses:
        colours, coverage = rendered(mesh, each, size, camera)
        pixels = pixels * (1 - coverage[..., None]) + colours
    return (pixels + rng.normal(0, 2, pixels.shape)).clip(0, 255).astype(np.uint8)


def errors(found, truth, middle=(45, 25, 25, 1)):
    """Degrees, and the shift of the object's middle as a share of its distance."""
    turn = Rotation.from_matrix(found[:3, :3] @ truth[:3, :3].T).magnitude()
    shift = np.linalg.norm((found - truth) @ middle) / np.linalg.norm((truth @ middle)[:3])
    return np.degrees(turn), shift


def write_bop(scene, mesh, poses, number=7):
    """A scene in BOP's layout, with one instance in each picture."""
    for folder in ("rgb", "mask_visib"):
        (scene / folder).mkdir(parents=True)
    cameras, truth = {}, {}
    for frame, each in enumerate(poses):
        Image.fromarray(picture(mesh, each, seed=frame)).save(scene / "rgb" / f"{frame:06d}.png")
        mask = Image.fromarray(rendered(mesh, each)[1] > 0.5)
        mask.save(scene / "mask_visib" / f"{frame:06d}_000000.png")
        cameras[frame] = {"cam_K": CAMERA.matrix.ravel().tolist()}
        rotation, shift = each[:3, :3].ravel().tolist(), each[:3, 3].tolist()
        truth[frame] = [{"obj_id": number, "cam_R_m2c": rotation, "cam_t_m2c": shift}]
    (scene / "scene_camera.json").write_text(json.dumps(cameras))
    (scene / "scene_gt.json").write_text(json.dumps(truth))
