"""The HTML report and its crops."""

import base64
import io
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
from coherency_rs.suite import Instance, Scene, evaluate, write_report
from coherency_rs.suite.crops import mistakes
from PIL import Image

NAME = '<b id="x">Tom & Jerry\'s</b> 茶'
RED, GREEN = (20, 20, 60, 60), (120, 20, 160, 60)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def judged(*guesses, scenes=1):
    image = np.zeros((100, 200, 3), np.uint8)
    image[20:60, 20:60, 0] = image[20:60, 120:160, 1] = 255
    found = [SimpleNamespace(name=name, score=score, bbox=box) for name, score, box in guesses]
    scene = Scene(NAME + ".png", image, (Instance(NAME, RED),))
    return evaluate(lambda _: found, [scene] * scenes, min_score=0.5)


def test_the_report_stands_alone_and_names_stay_text(tmp_path):
    write_report(judged((NAME, 0.9, GREEN)), tmp_path / "r.html", title=NAME)
    page = Page(tmp_path / "r.html")
    assert {"b", "script", "link"}.isdisjoint(tag for tag, _ in page.tags)
    assert page.texts.count(NAME) == 5  # Title, heading, table, and two captions.
    assert sum(tag == "svg" for tag, _ in page.tags) == 2
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    prefix = "data:image/jpeg;base64,"
    crops = [Image.open(io.BytesIO(base64.b64decode(s.removeprefix(prefix)))) for s in sources]
    assert [np.argmax(crop.getpixel((80, 80))) for crop in crops] == [0, 1]


def test_a_report_of_nothing_has_no_nan(tmp_path):
    empty = Scene("empty", np.zeros((9, 9), np.uint8), ())
    for evaluation in (judged(), evaluate(lambda _: [], [empty])):
        write_report(evaluation, tmp_path / "r.html")
        assert "nan" not in "".join(Page(tmp_path / "r.html").texts)


def test_a_mistake_says_what_else_is_there():
    found = mistakes(judged((NAME, 0.4, RED), ("other", 0.8, RED)))
    assert [(each.kind, each.score, each.note) for each in found] == [
        ("missed", 0.4, "detected as other"),
        ("false", 0.8, f"lies on {NAME}"),
    ]


def test_crops_are_limited_to_the_surest_false_detections():
    evaluation = judged(("a", 0.6, GREEN), ("b", 0.9, (900, 900, 950, 950)), scenes=5)
    found = [(each.kind, each.name) for each in mistakes(evaluation, most=3)]
    assert sorted(found) == [("false", "b")] * 3 + [("missed", NAME)] * 3
