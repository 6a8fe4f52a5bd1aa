"""Compute the default preset's natural basis from photographs.

Each photograph is shot twice, a little apart in pose, focus and noise. Windows that land on the
same spot show how a descriptor varies by accident. The basis holds the principal components of all
windows once that variation is partly whitened, so that distances count what tells places apart
(Brown, Hua and Winder, "Discriminative learning of local image descriptors", 2011).
"""

import argparse
import json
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

SAMPLES, LUMA_AXES, CHROMA_AXES = 37, 23, 3
#: Windows this many pixels apart count as the same.
SAME_SPOT = 1.2


def pairs(path: Path, rng: np.random.Generator) -> Floats:
    """(n, 2, 3, SAMPLES): the samples of matching windows in two shots of a photograph."""
    photo = np.asarray(Image.open(path).convert("RGB"))
    view = Cutout(photo, np.ones(photo.shape[:2], np.bool_))
    zoom, shots = rng.uniform(0.35, 0.7), []
    for cell, noise in (2, 0.003), (6, rng.uniform(0.003, 0.02)):
        strain = np.eye(3)
        strain[:2, :2] += rng.normal(0, 0.04, (2, 2))
        pose = translation(100, 100) @ planar.turn(rng.uniform(0, 360), zoom) @ strain
        pose = pose @ translation(*np.negative(planar.centre(view.size)))
        camera = Camera(blur=rng.uniform(0, 0.6), noise=noise)
        shot = render(
            "", np.zeros((200, 200, 3), np.uint8), [Placement("", view, pose)], camera, rng
        )
        rows = _core.patches(shot.image, cell).astype(np.float64)
        places = project(np.linalg.inv(pose), rows[:, :2])
        inside = ((places * zoom > 8) & ((view.size - places) * zoom > 8)).all(1)
        shots.append((places[inside] * zoom, rows[inside, 2:].reshape(-1, 3, SAMPLES)))
    (learned_at, learned), (seen_at, seen) = shots
    gap, nearest = KDTree(learned_at).query(seen_at)
    return np.stack((learned[nearest[gap < SAME_SPOT]], seen[gap < SAME_SPOT]), 1)


def basis(samples: Floats, axes: int, whitening: float) -> Floats:
    """(SAMPLES, axes), from (n, 2, SAMPLES) pairs. It keeps the windows' total variance."""
    spread = np.cov(samples[:, 0].T)
    variances, directions = eigh(np.cov((samples[:, 0] - samples[:, 1]).T))
    whiten = directions * (variances + 0.3 * variances.mean()) ** (-whitening / 2)
    columns = whiten @ eigh(whiten.T @ spread @ whiten)[1][:, ::-1][:, :axes]
    return np.asarray(columns * np.sqrt(np.trace(spread) / np.trace(columns.T @ spread @ columns)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=data.ROOT / "rust/data/basis.json")
    parser.add_argument("--whitening", type=float, default=0.6, help="0 is plain PCA, 1 is whole")
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    samples = np.concatenate([pairs(path, rng) for path in data.photos()[:100]])
    chroma = np.concatenate((samples[:, :, 1], samples[:, :, 2]))
    fitted = {
        "luma": basis(samples[:, :, 0], LUMA_AXES, options.whitening).round(4).tolist(),
        "chroma": basis(chroma, CHROMA_AXES, 0).round(4).tolist(),
    }
    options.output.write_text(json.dumps(fitted, separators=(",", ":")) + "\n")
    print(f"{len(samples)} pairs of windows -> {options.output}")


if __name__ == "__main__":
    main()
