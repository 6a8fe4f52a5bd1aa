"""Following a page of the manual as its reader would: for the tests, and to draw its pictures.

A page names its input by `python -m examples.samples SET`, in a block or in a sentence, and what
follows runs among that set's files. Its `python` blocks run in order, as one program. So do the
`coherency` lines of its `sh` blocks. An `output` block shows what the `python` block above prints.
"""

import io
import re
import shlex
import shutil
from collections.abc import Callable
from contextlib import ExitStack, chdir, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from examples.samples import write_set

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

BLOCK = re.compile(r"^```(?P<language>\w*)\n(?P<code>.*?)^```$", re.MULTILINE | re.DOTALL)
_SAMPLES = re.compile(r"python -m examples\.samples ([a-z]+)")
_STATUS = re.compile(r"# exits with (\d+)")


@dataclass
class Snippet:
    """What a `python` block printed, and what the page says that it prints."""

    printed: str
    shown: str = ""


def follow(
    page: Path, folder: Path, samples: Path, command: Callable[..., object]
) -> list[Snippet]:
    """Run a page in `folder`. `samples` keeps the sets that have been drawn, for the next page.

    `command` takes the arguments of each `coherency` line, and the `status` that is expected.
    """
    text = page.read_text(encoding="utf-8")
    steps = sorted([*BLOCK.finditer(text), *_SAMPLES.finditer(text)], key=re.Match.start)
    names, snippets = {"__name__": "__main__"}, []
    with ExitStack() as stack:
        stack.enter_context(chdir(folder))
        for step in steps:
            if step.re is _SAMPLES:
                if not (samples / step[1]).exists():
                    write_set(step[1], samples / step[1])
                stack.enter_context(chdir(shutil.copytree(samples / step[1], folder / step[1])))
            elif step["language"] == "python":
                # With its own line numbers, a traceback points into the page.
                code = "\n" * text.count("\n", 0, step.start("code")) + step["code"]
                with redirect_stdout(io.StringIO()) as printed:
                    exec(compile(code, page, "exec"), names)
                snippets.append(Snippet(printed.getvalue()))
            elif step["language"] == "output":
                snippets[-1].shown = step["code"]
            elif step["language"] == "sh":
                for line in re.findall(r"^coherency (.*)", step["code"], re.MULTILINE):
                    status = _STATUS.search(line)
                    command(
                        *shlex.split(line, comments=True), status=int(status[1] if status else 0)
                    )
    return snippets
