"""The manual: its code runs and prints what the page shows, and its links lead somewhere."""

import os
import re
import sys

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs import cli
from staging import ROOT, run

from examples.samples.cell import HEAP
from scripts.draw_pictures import PICTURES
from scripts.manual import BLOCK, PAGES, follow

DOCS = ROOT / "docs"
DECIMAL = re.compile(r" *(-?\d+\.\d+)")
LINK = re.compile(r"\]\(([^)#]*)(?:#([^)]*))?\)")


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def read(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return BLOCK.sub("", read(page))


def anchors(page):
    """Of its headings, as GitHub spells them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def assert_prints(printed, shown):
    """Words and whole numbers are exact. A decimal may be 2 off in its last place, or 0.5%."""
    printed_parts, shown_parts = DECIMAL.split(printed), DECIMAL.split(shown)
    assert printed_parts[::2] == shown_parts[::2], printed
    for got, number in zip(printed_parts[1::2], shown_parts[1::2], strict=True):
        last_place = 0.1 ** len(number.partition(".")[2])
        assert float(got) == pytest.approx(float(number), abs=2.5 * last_place, rel=0.005), printed


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return tmp_path_factory.mktemp("samples")


@each_page([page for page in PAGES if re.search(r"^(```python|coherency )", read(page), re.M)])
def test_a_page_does_what_it_says(page, tmp_path, samples, coherency):
    for snippet in follow(page, tmp_path, samples, coherency):
        assert_prints(snippet.printed, snippet.shown)


def test_the_picks_that_the_page_prints_are_the_true_ones(tmp_path, samples):
    page = DOCS / "jobs" / "pick-and-place.md"
    *_, last = follow(page, tmp_path, samples, lambda *_, status: None)
    picks = np.array(DECIMAL.findall(last.printed), float).reshape(-1, 3)
    x, y, angles = np.transpose(HEAP)
    grips = x + 1j * y + (10 + 12j) * np.exp(1j * np.radians(angles))
    np.testing.assert_allclose(picks, np.column_stack([grips.real, grips.imag, angles]), atol=0.15)


def test_the_samples_are_drawn_where_the_pages_say(tmp_path):
    paths = os.pathsep.join([str(ROOT), *sys.path])
    command = [sys.executable, "-m", "examples.samples", "screen"]
    run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths})
    assert (tmp_path / "out" / "screen" / "screen.png").exists()


@each_page([*PAGES, ROOT / "CHANGELOG.md"])
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in LINK.findall(prose(page)):
        if not path.startswith("https://"):
            target = page.parent / path if path else page
            assert target.exists(), path
            assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = {ROOT / path for path, _ in LINK.findall(read(PAGES[0]))}
    assert set(PAGES[1:]) <= listed


def test_every_picture_is_drawn_by_the_script_and_shown():
    shown = re.findall(r"pictures/([\w.-]+)\)", "".join(map(read, PAGES)))
    assert {path.name for path in (DOCS / "pictures").iterdir()} == set(PICTURES) == set(shown)


def test_the_reference_names_all_that_is_public():
    names = [*co.__all__, *(name for name in vars(co.Model) if name[0] != "_")]
    text = read(DOCS / "api.md")
    assert [name for name in names if not re.search(rf"[`.]{name}\b", text)] == ["snapshot"]


def test_the_manual_names_every_flag():
    text = "".join(map(read, PAGES))
    commands = [cli.app.get_command(None, name) for name in cli.app.list_commands(None)]
    flags = [each.opts + each.secondary_opts for command in commands for each in command.params]
    flags = [spellings for spellings in flags if spellings[0].startswith("-")]
    assert [each for each in flags if not re.search(rf"({'|'.join(each)})(?![\w-])", text)] == []
