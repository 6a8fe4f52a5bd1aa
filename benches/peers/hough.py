"""The peer for pasted scenes: SIFT, one FLANN index for all views, and Lowe's pose clustering."""

import itertools

import cv2
import numpy as np
from coherency_rs._base.geometry import Floats, project, translation
from coherency_rs._io.pictures import Pixels
from coherency_rs.suite import planar
from coherency_rs.suite.render import Cutout
from numpy.typing import NDArray

from benches.peers.base import FLANN_CHECKS, FLANN_TREES, Hit, Peer, distinct
from training.data import Objects

#: Each view is described with its longer side at these lengths.
SIZES = (64, 128)
CONTRAST_THRESHOLD = 0.02
NEIGHBOURS = 6
#: Against the nearest neighbour from another object, since an object's own views are alike.
RATIO = 0.9
MIN_VOTES = 3
#: Lowe's bins: 30 degrees, a factor of 2 in scale, and a quarter of the object's size.
ANGLE_BINS, PLACE_BIN = 12, 0.25
#: A vote stays in its cluster if it is this near the median: in sizes, degrees and octaves.
AGREEMENT = (0.125, 15, 0.5)
#: The azimuth is the mean of the votes within this many degrees of the best view's.
AZIMUTH_SPREAD = 35
OVERLAP = 0.3


class HoughPeer(Peer):
    def __init__(self, objects: Objects) -> None:
        self.sift = cv2.SIFT_create(
            contrastThreshold=CONTRAST_THRESHOLD, enable_precise_upscale=True
        )
        self.names = list(objects)
        self.views = [Cutout.of(view) for views in objects.values() for view in views]
        self.object_of_view = np.repeat(range(len(objects)), [len(v) for v in objects.values()])
        self.lengths = np.array([max(view.size) for view in self.views])
        described = [self._describe(view, size) for view in self.views for size in SIZES]
        frames, descriptors = zip(*described, strict=True)
        self.frames = np.concatenate(frames)
        self.view_of = np.repeat(np.arange(len(frames)) // len(SIZES), list(map(len, frames)))
        self.descriptors = np.concatenate(descriptors)
        cv2.setRNGSeed(0)
        with self.timed():
            self.index = cv2.flann_Index(self.descriptors, FLANN_TREES)

    def _describe(self, view: Cutout, size: int) -> tuple[Floats, NDArray[np.float32]]:
        """Keypoints in pixels of the view, from its centre."""
        factor = size / max(view.size)
        grey = self.grey(view.pixels)
        with self.timed():
            grey, mask = (
                cv2.resize(plane, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
                for plane in (grey, view.mask.astype(np.uint8))
            )
        frames, descriptors = self.root_sift(self.sift, grey, mask > 0)
        frames[:, :2] -= planar.centre(grey.shape[::-1])
        frames[:, :3] /= factor
        return frames, descriptors

    def __call__(self, pixels: Pixels) -> list[Hit]:
        frames, descriptors = self.root_sift(self.sift, self.grey(pixels))
        if not len(frames):
            return []
        with self.timed():
            nearest, squares = self.index.knnSearch(descriptors, NEIGHBOURS, params=FLANN_CHECKS)
        objects = self.object_of_view[self.view_of[nearest]]
        rival = np.where(objects != objects[:, :1], squares, np.inf).min(1)
        passed = squares[:, 0] < RATIO**2 * rival
        seen, learned = frames[passed], self.frames[nearest[passed, 0]]
        views = self.view_of[nearest[passed, 0]]
        # As complex numbers with y down, a similarity is one product.
        poses = seen[:, 2] / learned[:, 2] * np.exp(1j * np.radians(seen[:, 3] - learned[:, 3]))
        places, offsets = (points[:, 0] + 1j * points[:, 1] for points in (seen, learned))
        centres = places - poses * offsets
        hits, used = [], np.zeros(len(views), bool)
        for votes in self._bins(views, centres, poses):
            if len(votes := votes[~used[votes]]) >= MIN_VOTES:
                votes = votes[self._agree(views[votes], centres[votes], poses[votes])]
            if len(np.unique(places[votes])) >= MIN_VOTES:
                used[votes] = True
                hits.append(self._hit(views[votes], centres[votes], poses[votes]))
        return distinct(hits, pixels.shape[1::-1], OVERLAP)

    def _bins(self, views: NDArray, centres: NDArray, poses: NDArray) -> list[NDArray]:
        """The votes of each bin with enough, fullest first. A vote goes to the 16 nearest bins."""
        octaves = np.log2(np.abs(poses) * self.lengths[views])
        turns = np.angle(poses) / (2 * np.pi) * ANGLE_BINS
        keys = []
        for dx, dy, dturn, doctave in itertools.product((0, 1), repeat=4):
            octave = np.floor(octaves) + doctave
            cells = centres / (PLACE_BIN * 2**octave)
            x, y = np.floor(cells.real) + dx, np.floor(cells.imag) + dy
            turn = (np.floor(turns) + dturn) % ANGLE_BINS
            keys.append(np.column_stack((self.object_of_view[views], octave, turn, x, y)))
        _, bins, counts = np.unique(
            np.concatenate(keys), axis=0, return_inverse=True, return_counts=True
        )
        voters, ends = np.argsort(bins.ravel(), kind="stable") % len(views), counts.cumsum()
        full = np.argsort(-counts, kind="stable")[: (counts >= MIN_VOTES).sum()]
        return [voters[ends[at] - counts[at] : ends[at]] for at in full]

    def _agree(self, views: NDArray, centres: NDArray, poses: NDArray) -> NDArray[np.bool_]:
        centre, pose = _median_pose(centres, poses)
        return (
            (np.abs(centres - centre) <= AGREEMENT[0] * abs(pose) * self.lengths[views])
            & (np.abs(np.angle(poses / pose, deg=True)) <= AGREEMENT[1])
            & (np.abs(np.log2(np.abs(poses / pose))) <= AGREEMENT[2])
        )

    def _hit(self, views: NDArray, centres: NDArray, poses: NDArray) -> Hit:
        centre, pose = _median_pose(centres, poses)
        best = np.bincount(views).argmax()
        view = self.views[best]
        transform = (
            translation(centre.real, centre.imag)
            @ planar.turn(-np.angle(pose, deg=True), abs(pose))
            @ translation(*np.negative(planar.centre(view.size)))
        )
        azimuth = None
        if view.azimuth is not None:
            bearings = np.exp(1j * np.radians([self.views[i].azimuth for i in views]))
            near = np.abs(np.angle(bearings / np.exp(1j * np.radians(view.azimuth)), deg=True))
            azimuth = float(np.angle(bearings[near <= AZIMUTH_SPREAD].sum(), deg=True) % 360)
        box = planar.bounds(project(transform, view.rim()))
        return Hit(self.names[self.object_of_view[best]], len(views), box, transform, azimuth)


def _median_pose(centres: NDArray, poses: NDArray) -> tuple[complex, complex]:
    heading = (poses / np.abs(poses)).sum() or 1
    angle = np.angle(heading) + np.median(np.angle(poses / heading))
    centre = complex(np.median(centres.real), np.median(centres.imag))
    return centre, np.median(np.abs(poses)) * np.exp(1j * angle)
