"""The rule of `conftest.py`, tried on a small suite of its own."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

SUITE = """
import pytest
def test_package(): pytest.importorskip("no_such_package")
def test_package_by_other_words(): pytest.importorskip("no_such_package", reason="too bad")
@pytest.mark.skipif(True, reason="av is not installed")
def test_package_by_a_mark(): pass
def test_data(): pytest.skip("photos is absent; set COHERENCY_DATA")
@pytest.mark.skipif(True, reason="uses fork")
def test_platform(): pass
"""


def test_a_skip_for_a_missing_package_fails_the_run(tmp_path):
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    (tmp_path / "test_each.py").write_text(SUITE)
    (tmp_path / "test_whole.py").write_text("import pytest; pytest.importorskip('no_such_package')")
    command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "2 skipped" in done.stdout
    assert set(re.findall(r"^(?:FAILED|ERROR) (?:test_each.py::)?(\S+)", done.stdout, re.M)) == {
        "test_package",
        "test_package_by_other_words",
        "test_package_by_a_mark",
        "test_whole.py",
    }
