"""The pictures on which the manual's code runs. Each set is a module whose `write` draws it."""

from contextlib import chdir
from importlib import import_module
from pathlib import Path

SETS = ("belt", "cell", "desk", "form", "labels", "mugs", "screen", "shelf", "solid", "tray")


def write_set(name: str, folder: Path) -> None:
    module = import_module(f"{__name__}.{name}")
    folder.mkdir(parents=True, exist_ok=True)
    with chdir(folder):
        module.write()
