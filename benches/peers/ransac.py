"""The peer for photographs: SIFT, a ratio test, and RANSAC repeated for each view."""

from collections.abc import Iterator

import cv2
import numpy as np
from coherency_rs._base.geometry import Floats, project
from coherency_rs._io.pictures import Pixels
from coherency_rs.suite import planar
from coherency_rs.suite.render import Cutout

from benches.peers.base import Hit, Peer, distinct
from training.data import Objects

RATIO = 0.8
#: RANSAC's tolerance in pixels, and the least inliers of a result. Its score is their number.
TOLERANCE, MIN_INLIERS = 5.0, 4
#: With this many inliers to a similarity, a homography is tried too.
HOMOGRAPHY_INLIERS = 8
#: A view is given up after so many fits that are no pose at all.
MAX_FAILURES = 3
#: A result is from 12 pixels long to 8 times its view, and stretched by no more than 4 to 1.
MIN_LENGTH, MAX_SCALE, MAX_STRETCH = 12, 8, 4
OVERLAP = 0.3


class RansacPeer(Peer):
    def __init__(self, objects: Objects) -> None:
        self.sift = cv2.SIFT_create(enable_precise_upscale=True)
        self.matcher = cv2.BFMatcher()
        cutouts = [(name, Cutout.of(view)) for name, views in objects.items() for view in views]
        self.views = [
            (name, view, *self.root_sift(self.sift, self.grey(view.pixels), view.mask))
            for name, view in cutouts
        ]

    def __call__(self, pixels: Pixels) -> list[Hit]:
        frames, descriptors = self.root_sift(self.sift, self.grey(pixels))
        hits = []
        for name, view, view_frames, view_descriptors in self.views:
            if min(len(view_frames), len(frames)) < MIN_INLIERS:
                continue
            # From the scene to the view, so that twins in the scene do not fail the ratio test.
            with self.timed():
                pairs = self.matcher.knnMatch(descriptors, view_descriptors, 2)
            good = [best for best, second in pairs if best.distance < RATIO * second.distance]
            source = view_frames[[match.trainIdx for match in good], :2]
            target = frames[[match.queryIdx for match in good], :2]
            for transform, inliers in self._instances(view, source, target):
                box = planar.bounds(project(transform, view.rim()))
                hits.append(Hit(name, inliers, box, transform, view.azimuth))
        return distinct(hits, pixels.shape[1::-1], OVERLAP)

    def _instances(
        self, view: Cutout, source: Floats, target: Floats
    ) -> Iterator[tuple[Floats, int]]:
        failures = 0
        while len(source) >= MIN_INLIERS and failures < MAX_FAILURES:
            with self.timed():
                similarity, used = cv2.estimateAffinePartial2D(
                    source, target, ransacReprojThreshold=TOLERANCE, maxIters=5000
                )
            if similarity is None or used.sum() < MIN_INLIERS:
                return
            transform = np.vstack((similarity, (0, 0, 1)))
            if used.sum() >= HOMOGRAPHY_INLIERS:
                with self.timed():
                    homography, more = cv2.findHomography(source, target, cv2.RANSAC, TOLERANCE)
                if homography is not None and more.sum() > used.sum() and _sane(homography, view):
                    transform, used = homography, more
            used = used.ravel() > 0
            inliers = len(np.unique(source[used], axis=0))
            if inliers >= MIN_INLIERS and _sane(transform, view):
                yield transform, inliers
            else:
                failures += 1
            source, target = source[~used], target[~used]


def _sane(transform: Floats, view: Cutout) -> bool:
    """Whether the view stays convex, unmirrored and of a believable size and shape."""
    corners = project(transform, planar.frame(view.size))
    sides = np.roll(corners, -1, 0) - corners
    lengths = np.hypot(*sides.T)
    scales = lengths / (view.size * 2)
    return bool(
        (np.linalg.det(np.stack((sides, np.roll(sides, -1, 0)), 1)) > 0).all()
        and lengths.max() >= MIN_LENGTH
        and scales.max() <= min(MAX_SCALE, MAX_STRETCH * scales.min())
    )
