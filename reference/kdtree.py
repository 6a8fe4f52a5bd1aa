"""A sliding-midpoint kd-tree with priority search and insertion (sections 3.2.2 and 3.2.3)."""

import heapq
import itertools
import math
from typing import Any

import numpy as np

BUCKET_SIZE = 32


class KdTree:
    """A node: a bucket of points, or a cut with a tree on each side."""

    def __init__(self, points: np.ndarray, labels: list[Any]) -> None:
        self.points, self.labels = points, labels
        self.sides: tuple[KdTree, KdTree] | None = None
        if len(points):
            self._split(points.min(axis=0), points.max(axis=0))

    def _split(self, low: np.ndarray, high: np.ndarray) -> None:
        """Halve the box from `low` to `high`, and the halves, until the buckets are small."""
        spread = np.ptp(self.points, axis=0)
        if len(self.points) <= BUCKET_SIZE or not spread.any():
            return
        self.axis = int(np.argmax(np.where(spread > 0, high - low, -1)))
        values = self.points[:, self.axis]
        # A cut that would leave one side empty slides to the nearest point.
        self.cut = np.clip((low[self.axis] + high[self.axis]) / 2, values.min(), values.max())
        below = values <= self.cut if self.cut < values.max() else values < self.cut
        self.sides = (KdTree(self.points[:0], []), KdTree(self.points[:0], []))
        on_axis = np.arange(len(low)) == self.axis
        boxes = (low, np.where(on_axis, self.cut, high)), (np.where(on_axis, self.cut, low), high)
        for side, chosen, box in zip(self.sides, (below, ~below), boxes, strict=True):
            side.points = self.points[chosen]
            side.labels = list(itertools.compress(self.labels, chosen))
            side._split(*box)
        self.points, self.labels = self.points[:0], []

    def insert(self, point: np.ndarray, label: Any) -> None:
        node = self
        while node.sides:
            node = node.sides[int(point[node.axis] > node.cut)]
        node.points, node.labels = np.vstack([node.points, point]), [*node.labels, label]
        node._split(node.points.min(axis=0), node.points.max(axis=0))

    def nearest(self, query: np.ndarray, count: int, epsilon: float) -> list[tuple[float, Any]]:
        """Squared distances and labels, nearest first.

        Each is at most 1 + epsilon times as far as the true neighbour of its rank.
        """
        best: list[tuple[float, Any]] = []
        order = itertools.count()
        # Boxes by their squared distance, with the query's distance from them along each axis.
        boxes: list[tuple[float, int, KdTree, dict[int, float]]] = [(0, next(order), self, {})]
        while boxes:
            distance, _, node, gaps = heapq.heappop(boxes)
            worst = best[-1][0] if len(best) == count else math.inf
            if distance * (1 + epsilon) ** 2 > worst:
                break
            while node.sides:
                gap = float(query[node.axis] - node.cut)
                further = distance - gaps.get(node.axis, 0) ** 2 + gap**2
                entry = further, next(order), node.sides[gap <= 0], gaps | {node.axis: gap}
                heapq.heappush(boxes, entry)
                node = node.sides[gap > 0]
            squares = ((node.points - query) ** 2).sum(axis=1)
            best += [(float(squares[i]), node.labels[i]) for i in np.flatnonzero(squares < worst)]
            best = sorted(best, key=lambda found: found[0])[:count]
        return best
