"""A package whose names are imported when they are first used, so that a program starts quickly."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec


def exports(
    package: str, modules: Mapping[str, str]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """The package's `__getattr__` and `__dir__`. `modules` gives each one's names, with spaces."""
    homes = {name: module for module, names in modules.items() for name in names.split()}
    known = vars(sys.modules[package])

    def attribute(name: str) -> object:
        if name in homes:
            known[name] = getattr(import_module(f"{package}.{homes[name]}"), name)
            return known[name]
        if name.isidentifier() and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return attribute, lambda: sorted({*known, *homes})
