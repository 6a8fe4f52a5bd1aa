"""Interest points and their descriptors (Furesjö, sections 2.5.1 and 3.2).

A point's frame is ``sigma * exp(i * angle)``: its scale and orientation as one complex number.
SIFT and the Harris measure are OpenCV's.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.polynomial.hermite_e import hermeval

from coherency_rs._base.extras import opencv
from coherency_rs.cues.cue import Floats, Points
from coherency_rs.cues.sampling import blur, peaks, read_at

Detector: TypeAlias = Literal["dog", "harris"]
Descriptor: TypeAlias = Literal["sift", "jet", "patch"]

#: Lowe's scale space: the first level's blur, and three levels to the octave.
_FIRST_SIGMA = 1.6
_LAYERS = 3
#: Half of Lowe's contrast threshold, so that small, dim objects keep some points.
_MIN_CONTRAST = 0.02
#: Harris's measure: the weight of the trace, and the least response on a picture from 0 to 1.
_HARRIS_TRACE_WEIGHT = 0.04
_MIN_CORNERNESS = 1e-8
#: Patches are 11 x 11 samples, one sigma apart.
_PATCH = np.arange(-5, 6)


@dataclass(frozen=True)
class Keypoints:
    points: Points
    frames: Points
    descriptors: Floats  # (n, d)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: Any) -> "Keypoints":
        return Keypoints(self.points[index], self.frames[index], self.descriptors[index])


def keypoints(grey: Floats, detector: Detector, descriptor: Descriptor) -> Keypoints:
    """Find and describe the interest points of a grey picture from 0 to 1."""
    return describe(grey, *detect(grey, detector), descriptor)


def detect(grey: Floats, detector: Detector) -> tuple[Points, Points]:
    """The positions and frames of a picture's interest points."""
    return _dog_extrema(grey) if detector == "dog" else _harris_corners(grey)


def describe(grey: Floats, points: Points, frames: Points, descriptor: Descriptor) -> Keypoints:
    """Descriptors of unit length, so that one threshold on their distance serves every picture."""
    if descriptor == "sift":
        rows = _sift_keys(grey, points, frames)
    else:
        rows = _patches(grey, points, frames).reshape(len(points), _PATCH.size**2)
        rows = rows - rows.mean(axis=1, keepdims=True)
        if descriptor == "jet":
            rows = rows @ _jet_filters().T
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return Keypoints(points, frames, (rows / np.maximum(lengths, 1e-9)).astype(np.float32))


def _sift() -> Any:
    return opencv().SIFT_create(contrastThreshold=_MIN_CONTRAST, enable_precise_upscale=True)


def _bytes(grey: Floats) -> Any:
    return (grey * 255 + 0.5).astype(np.uint8)


def _dog_extrema(grey: Floats) -> tuple[Points, Points]:
    found = _sift().detect(_bytes(grey))
    points = np.array([complex(*key.pt) for key in found], complex)
    frames = np.array([key.size / 2 * np.exp(1j * math.radians(key.angle)) for key in found])
    return points, frames.astype(complex)


def _harris_corners(grey: Floats) -> tuple[Points, Points]:
    """Harris corners of each scale at which the difference of Gaussians peaks over scale."""
    cv2 = opencv()
    points, sigmas = [np.empty(0, complex)], [np.empty(0)]
    scales = _FIRST_SIGMA * 2 ** (np.arange(-1, _LAYERS + 2) / _LAYERS)
    picture, shrink = grey, 1
    while min(picture.shape) >= 2 * _PATCH.size:
        blurred = [blur(picture, sigma) for sigma in scales]
        strengths = np.abs(np.diff(blurred, axis=0))
        for layer, sigma in enumerate(scales[1 : _LAYERS + 1], start=1):
            # Derivatives are taken one level finer than the window that sums them.
            window = 2 * round(1.5 * sigma) + 1
            response = cv2.cornerHarris(blurred[layer - 1], window, 3, _HARRIS_TRACE_WEIGHT)
            corners = peaks(response * np.float32(sigma**4), 1, _MIN_CORNERNESS)
            below, here, above = (read_at(s, corners) for s in strengths[layer - 1 : layer + 2])
            corners = corners[(here > below) & (here > above)]
            points.append(corners * shrink)
            sigmas.append(np.full(len(corners), sigma * shrink))
        picture, shrink = np.ascontiguousarray(blurred[0][::2, ::2]), shrink * 2
    where, upright = np.concatenate(points), np.concatenate(sigmas).astype(complex)
    # The orientation is the Gaussian-weighted mean of the gradient.
    gradient = _patches(grey, where, upright).reshape(-1, _PATCH.size**2) @ _jet_filters()[:2].T
    return where, upright * np.exp(1j * np.arctan2(gradient[:, 1], gradient[:, 0]))


def _sift_keys(grey: Floats, points: Points, frames: Points) -> Floats:
    if not len(points):
        return np.empty((0, 128), np.float32)
    cv2 = opencv()
    keys = []
    for point, frame in zip(points.tolist(), frames.tolist(), strict=True):
        # OpenCV reads the level to describe from `octave`, packed as its detector packs it.
        step = max(round(_LAYERS * math.log2(abs(frame) / _FIRST_SIGMA)), 1 - _LAYERS)
        octave, layer = divmod(step - 1, _LAYERS)
        angle = math.degrees(math.atan2(frame.imag, frame.real)) % 360
        packed = (octave & 255) | (layer + 1) << 8
        keys.append(cv2.KeyPoint(point.real, point.imag, 2 * abs(frame), angle, 0, packed))
    return np.asarray(_sift().compute(_bytes(grey), keys)[1])


def _patches(grey: Floats, points: Points, frames: Points) -> Floats:
    """(n, 11, 11) bilinear samples in each point's frame, from a level blurred to match."""
    cv2 = opencv()
    patches = np.zeros((len(points), _PATCH.size**2), np.float32)
    grid = (_PATCH[None, :] + 1j * _PATCH[:, None]).ravel()
    octaves = np.maximum(np.floor(np.log2(np.abs(frames))), 0)
    level = blur(grey, 0.8)
    for octave in range(int(octaves.max(initial=-1)) + 1):
        rows = np.flatnonzero(octaves == octave)
        # `remap` takes fewer than 32,767 rows at a time.
        for start in range(0, len(rows), 2**14):
            part = rows[start : start + 2**14]
            where = (points[part, None] + frames[part, None] * grid) / 2**octave
            x, y = where.real.astype(np.float32), where.imag.astype(np.float32)
            patches[part] = cv2.remap(level, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        level = cv2.pyrDown(level)
    return patches.reshape(-1, _PATCH.size, _PATCH.size)


def _jet_filters() -> Floats:
    """The nine Gaussian derivatives of orders 1 to 3 on the patch's grid, each of unit length.

    The Gaussian is the widest whose third derivative fits the patch. The grid is turned with the
    point, so the responses are steered.
    """
    position = _PATCH / 1.6
    bell = np.exp(-(position**2) / 2)
    along = [hermeval(position, [0] * order + [1]) * bell for order in range(4)]
    filters = np.array(
        [
            np.outer(along[down], along[order - down]).ravel()
            for order in (1, 2, 3)
            for down in range(order + 1)
        ]
    )
    return np.asarray(filters / np.linalg.norm(filters, axis=1, keepdims=True), np.float32)
