"""No circle of imports in Python or in Rust: between files, or between the folders that hold them.

A module is a tuple of names from the root. An import counts wherever it stands, and a name that a
folder passes on counts for the file that defines it.
"""

import ast
import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
RUST, PACKAGE = ROOT / "rust" / "src", "coherency_rs"


def sources(folder, *patterns):
    """The text of each module. A folder's own file goes by the folder's name."""
    modules = {}
    for path in (path for pattern in patterns for path in folder.rglob(pattern)):
        parts = path.relative_to(folder).with_suffix("").parts
        is_the_folders = parts[-1] in ("__init__", "mod") or parts == ("lib",)
        modules[parts[:-1] if is_the_folders else parts] = path.read_text(encoding="utf-8")
    return modules


def holder(path, modules):
    """The innermost module on a path that may go on to an item."""
    return next(path[:end] for end in range(len(path), -1, -1) if path[:end] in modules)


def python_imports(modules):
    for module, text in modules.items():
        for node in ast.walk(ast.parse(text)):
            names = [alias.name for alias in getattr(node, "names", ()) if type(alias) is ast.alias]
            if isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{module} has a relative import"
                names = [f"{node.module}.{name}" for name in names]
            for first, *path in (name.split(".") for name in names):
                if first == PACKAGE:
                    yield module, holder(tuple(path), modules)


def rust_code(text):
    """Without comments and tests, and with each tree of paths such as `a::{b, c}` written out."""
    text = re.sub(r"//.*", "", text)
    text = re.sub(r"(?ms)^#\[(cfg\(test\)|test)\]\n([^\n]*;$|.*?^\})", "", text)

    def written_out(tree):
        return ", ".join(tree[1] + leaf.strip() for leaf in tree[2].split(",") if leaf.strip())

    count = 1
    while count:
        text, count = re.subn(r"((?:\w+::)+)\{([^{}]*)\}", written_out, text)
    return text


def rust_path(words, module, modules):
    """From the root, or None for a path into another crate."""
    first, *rest = words.split("::")
    if first == "crate":
        return tuple(rest)
    if first == "super":
        return rust_path(
            "::".join(rest if rest[0] == "super" else ["self", *rest]), module[:-1], modules
        )
    if first == "self":
        return (*module, *rest)
    return (*module, first, *rest) if (*module, first) in modules else None


def rust_imports(modules):
    code = {module: rust_code(text) for module, text in modules.items()}
    # A child can reach all that its parent uses, be that `pub` or not.
    passed_on = {
        (*module, alias or path[-1]): path
        for module, text in code.items()
        for statement in re.findall(r"\buse ([^;]*);", text)
        for words, alias in re.findall(
            r"(\w+(?:::\w+)+?)(?:::self)?(?: as (\w+))?(?:,|$)", statement
        )
        if (path := rust_path(words, module, modules))
    }

    def definer(path):
        module = holder(path, modules)
        item = path[: len(module) + 1]
        if item in passed_on and item not in modules:
            return definer(passed_on[item] + path[len(item) :])
        return module

    for module, text in code.items():
        assert not re.search(r"super::\*|pub use [\w:]*\*", text), f"{module} hides names behind *"
        for words in re.findall(r"(?<![\w:])\w+(?:::\w+)+", text):
            if (path := rust_path(words, module, modules)) is not None:
                yield module, definer(path)


def between_siblings(imports):
    """Each import as one between two entries of one folder. A folder and what it holds are one."""
    for source, target in imports:
        for depth, (importer, imported) in enumerate(zip(source, target, strict=False), 1):
            if importer != imported:
                yield source[:depth], target[:depth]
                break


def circle(imports):
    graph = defaultdict(set)
    for source, target in imports:
        graph[source] |= {target} - {source}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return " uses ".join("/".join(module) or "the root" for module in reversed(error.args[1]))
    return None


def upward(modules):
    """The imports against the order of the root's `mod` lines."""
    layers = re.findall(r"(?m)^(?:pub )?mod (\w+);", modules[()])
    return {
        f"{'/'.join(source)} uses {'/'.join(target)}"
        for source, target in rust_imports(modules)
        if source and target and layers.index(target[0]) > layers.index(source[0])
    }


def test_python_has_no_circle():
    imports = list(python_imports(sources(ROOT / "python" / PACKAGE, "*.py", "*.pyi")))
    assert circle(imports) is None
    assert circle(between_siblings(imports)) is None


def test_each_rust_layer_uses_only_those_before_it():
    assert upward(sources(RUST, "*.rs")) == set()


def test_rust_has_no_circle_within_a_folder():
    assert circle(between_siblings(rust_imports(sources(RUST, "*.rs")))) is None


@pytest.mark.parametrize(
    "hidden",
    [
        "def f():\n    from coherency_rs.a.x import X",
        "if TYPE_CHECKING:\n    from coherency_rs.a import x",
        "import coherency_rs.a.y",
    ],
)
def test_a_hidden_python_circle_is_noticed(hidden):
    modules = {(): "", ("a",): "", ("a", "x"): "from coherency_rs import b", ("a", "y"): ""}
    assert circle(between_siblings(python_imports(modules | {("b",): ""}))) is None
    assert circle(between_siblings(python_imports(modules | {("b",): hidden})))


@pytest.mark.parametrize(
    "hidden",
    ["use super::{Own, X};", "use crate::a::{x::{self}, Own};", "fn f() { super::X::new() }"],
)
def test_a_hidden_rust_circle_is_noticed(hidden):
    modules = {(): "mod a;", ("a",): "pub use x::X; pub use y::Y;", ("a", "x"): "use super::Y;"}
    for text, is_circle in ("use super::Own;", False), (hidden, True):
        imports = rust_imports(modules | {("a", "y"): text})
        assert bool(circle(between_siblings(imports))) == is_circle


def test_a_use_of_a_later_layer_is_noticed():
    modules = {(): "mod a;\npub mod b;", ("a",): "use crate::b::B;", ("b",): "use crate::a::A;"}
    assert upward(modules) == {"a uses b"}
