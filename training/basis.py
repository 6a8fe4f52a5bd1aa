"""Compute the default preset's natural basis from photographs.

Each photograph is shot twice, a little apart in pose, focus and noise. Windows that land on the
same place show how a descriptor varies by accident. The basis holds the principal components of all
windows once that variation is partly whitened, so that distances count what tells places apart
(Brown, Hua and Winder, "Discriminative learning of local image descriptors", 2011).
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from coherency_rs import _core
from coherency_rs._base.geometry import Floats, project, translation
from coherency_rs.suite import Camera, planar
from coherency_rs.suite.render import Cutout, Placement, render
from PIL import Image
from scipy.linalg import eigh
from scipy.spatial import KDTree

from training import data
from training.split import FITTING

SAMPLES, LUMA_AXES, CHROMA_AXES = 37, 23, 3
#: Windows this many pixels apart count as the same.
SAME_PLACE = 1.2
#: How much of the accidental variation of luma is whitened: 0 is plain PCA, and 1 is all of it.
WHITENING = 0.6
#: The relative difference that another machine's rounding and choice of windows may cause.
_SAME_METRIC = 0.02


def pairs(path: Path, rng: np.random.Generator) -> Floats:
    """(n, 2, 3, SAMPLES): the samples of matching windows in two shots of a photograph."""
    photo = np.asarray(Image.open(path).convert("RGB"))
    view = Cutout(photo, np.ones(photo.shape[:2], np.bool_))
    zoom, shots = rng.uniform(0.35, 0.7), []
    for cell, noise in (2, 0.003), (6, rng.uniform(0.003, 0.02)):
        stretch = np.eye(3)
        stretch[:2, :2] += rng.normal(0, 0.04, (2, 2))
        pose = translation(100, 100) @ planar.turn(rng.uniform(0, 360), zoom) @ stretch
        pose = pose @ translation(*np.negative(planar.centre(view.size)))
        camera = Camera(blur=rng.uniform(0, 0.6), noise=noise)
        shot = render(
            "", np.zeros((200, 200, 3), np.uint8), [Placement("", view, pose)], camera, rng
        )
        rows = _core.patches(np.asarray(shot.image), cell).astype(np.float64)
        places = project(np.linalg.inv(pose).astype(np.float64), rows[:, :2])
        inside = ((places * zoom > 8) & ((view.size - places) * zoom > 8)).all(1)
        shots.append((places[inside] * zoom, rows[inside, 2:].reshape(-1, 3, SAMPLES)))
    (learned_at, learned), (seen_at, seen) = shots
    gap, nearest = KDTree(learned_at).query(seen_at)
    return np.stack((learned[nearest[gap < SAME_PLACE]], seen[gap < SAME_PLACE]), 1)


def basis(samples: Floats, axes: int, whitening: float) -> Floats:
    """(SAMPLES, axes), from (n, 2, SAMPLES) pairs. It keeps the windows' total variance."""
    spread = np.cov(samples[:, 0].T)
    variances, directions = eigh(np.cov((samples[:, 0] - samples[:, 1]).T))
    whiten = directions * (variances + 0.3 * variances.mean()) ** (-whitening / 2)
    columns = whiten @ eigh(whiten.T @ spread @ whiten)[1][:, ::-1][:, :axes]
    return np.asarray(columns * np.sqrt(np.trace(spread) / np.trace(columns.T @ spread @ columns)))


def fit() -> dict[str, object]:
    """As the core reads it. It has a seed of its own, since changing it needs a new build."""
    rng = np.random.default_rng(0)
    samples = np.concatenate([pairs(path, rng) for path in data.photos(FITTING)])
    chroma = np.concatenate((samples[:, :, 1], samples[:, :, 2]))
    return {
        "luma": basis(samples[:, :, 0], LUMA_AXES, WHITENING).round(4).tolist(),
        "chroma": basis(chroma, CHROMA_AXES, 0).round(4).tolist(),
    }


def same(first: Mapping[str, object], second: Mapping[str, object]) -> bool:
    """Whether two bases B give the same distances, that is, nearly the same B B^T."""
    for name, stored in first.items():
        one, other = np.array(stored), np.array(second[name])
        if one.shape != other.shape:
            return False
        metric = one @ one.T
        if np.linalg.norm(metric - other @ other.T) > _SAME_METRIC * np.linalg.norm(metric):
            return False
    return True
