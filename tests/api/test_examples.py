"""The examples, run as a user runs them."""

import sys

import numpy as np
import pytest
from staging import ROOT, run


def example(name, folder):
    return run([sys.executable, ROOT / "examples" / f"{name}.py"], cwd=folder).splitlines()


def test_count_parts(tmp_path):
    assert example("count_parts", tmp_path) == ["24 parts"]
    assert (tmp_path / "counted.png").exists()


def test_audit_shelf(tmp_path):
    assert example("audit_shelf", tmp_path) == [
        "tea: 3 of 4, 1 missing",
        "tape: 2 of 2",
        "  set straight the one at (260, 329)",
        "board: 1 of 1",
    ]


def test_count_on_belt(tmp_path):
    pytest.importorskip("av")
    *events, keys, stamps = example("count_on_belt", tmp_path)
    assert (keys, stamps) == ("key: 2", "stamp: 4")
    order = ["stamp", "stamp", "key", "stamp", "key", "stamp"]
    assert [event.split()[2] for event in events] == order


def test_pick_and_place(tmp_path):
    pytest.importorskip("cv2")
    picks = np.loadtxt(example("pick_and_place", tmp_path)[2:], delimiter=",")
    places, angles = np.array([(-20, -10), (70, 80), (150, 0)]), np.array([30, -120, 75])
    grips = places @ (1, 1j) + (10 + 12j) * np.exp(1j * np.radians(angles))
    truth = np.column_stack([grips.real, grips.imag, angles])
    np.testing.assert_allclose(picks[picks[:, 0].argsort()], truth, atol=0.15)
