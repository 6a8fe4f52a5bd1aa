"""The timed work, which either build runs as a script. It uses only what every release has.

Each request on standard input is a pickled method name and its arguments.
"""

import pickle
import sys
import time
import warnings
from types import SimpleNamespace

import coherency_rs as co
import numpy as np
from coherency_rs import suite

_FIELDS = ("name", "score", "bbox", "corners", "transform", "azimuth")


def _views(views: list[dict]) -> list[co.View]:
    return [co.View(**fields) for fields in views]


class Worker:
    model: co.Model

    def threads(self, count: int) -> None:
        co.set_threads(count)

    def learn(self, objects: dict[str, list[dict]], thesis: dict | None = None) -> None:
        self.model = co.Model(None if thesis is None else co.Config.thesis(**thesis))
        self.model.add_many({name: _views(views) for name, views in objects.items()})
        self.model.detect(np.full((64, 64, 3), (200, 0, 0), np.uint8))

    def save(self, path: str) -> None:
        self.model.save(path)

    def detect(self, image: np.ndarray, options: dict) -> tuple[float, list[SimpleNamespace]]:
        start = time.perf_counter()
        found = self.model.detect(image, **options)
        seconds = time.perf_counter() - start
        return seconds, [SimpleNamespace(**{f: getattr(d, f) for f in _FIELDS}) for d in found]

    def add(self, name: str, views: list[dict], image: np.ndarray) -> tuple[float, list]:
        """Add an object, and then search."""
        start = time.perf_counter()
        self.model.add(name, _views(views))
        adding = time.perf_counter() - start
        seconds, found = self.detect(image, {})
        return adding + seconds, found

    def first_grey(self, path: str, colour: np.ndarray, grey: np.ndarray) -> tuple[float, list]:
        self.model = co.Model.load(path)
        self.model.detect(colour)
        return self.detect(grey, {})

    def evaluate(self, count: int) -> tuple[float, int]:
        """Judge a grid of detections that are all right; gives the number that were judged so."""
        boxes = [
            (x, y, x + 24, y + 24) for x, y in 30 * np.transpose(divmod(np.arange(count), 100))
        ]
        instances = tuple(suite.Instance("part", box) for box in boxes)
        scores = np.random.default_rng(0).uniform(0.5, 1, count)
        found = [
            SimpleNamespace(name="part", score=score, bbox=np.add(box, 1.0), azimuth=None)
            for box, score in zip(boxes, scores, strict=True)
        ]
        scene = suite.Scene("grid", np.zeros((3000, 30 * (count // 100 + 1)), np.uint8), instances)
        start = time.perf_counter()
        right = suite.evaluate(lambda _: found, [scene], rule="box").overall.right
        return time.perf_counter() - start, right


def main() -> None:
    warnings.simplefilter("ignore")
    worker = Worker()
    while sys.stdin.buffer.peek(1):
        method, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(getattr(worker, method)(*arguments), sys.stdout.buffer)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
