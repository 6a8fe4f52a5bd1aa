"""The options of a search, each declared once: its type, its help, its check and its flag.

Whatever searches takes `**options: Unpack[Options]` and hands them to `Query.of`. An option that
`Query` has no field for goes to the core under its own name, in the JSON of `search/query.rs`.
"""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypedDict, TypeVar, get_args, get_type_hints

from coherency_rs._base import checks
from coherency_rs._base.geometry import Box
from coherency_rs.camera import Camera, as_camera
from coherency_rs.cues.pathways import CUE_NAMES, Cues
from coherency_rs.errors import InputError

Fit: TypeAlias = Literal["similarity", "affine", "homography"]
Range: TypeAlias = tuple[float, float]
_Function = TypeVar("_Function", bound=Callable[..., Any])

#: No picture within the size limit can show a view smaller or larger than this.
_SCALE_LIMITS = (1e-4, 1e4)


@dataclass(frozen=True)
class Option:
    """What is declared of an option beside its name and its type."""

    #: For `help()` and `--help` alike.
    help: str
    #: From a value that is not None, and the option's name, to the value in its plain form.
    check: Callable[[Any, str], Any]
    #: The type that the command line reads, and what `--help` calls the values.
    words: Any
    metavar: str | None = None
    #: By default the name, with hyphens.
    flag: str | None = None
    #: Whether the thesis preset can honour it.
    thesis: bool = True


def _names(names: Any, _: str) -> list[Any]:
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)


def _scales(scale: object, name: str) -> Range:
    least, greatest = checks.span(scale, name, *_SCALE_LIMITS)
    if least > greatest:
        raise InputError(f"{name} ({least:g}, {greatest:g}) must give the smaller number first")
    return least, greatest


def _angles(angle: object, name: str) -> Range | None:
    """The arc counter-clockwise from the first angle to the second; None for a whole turn."""
    first, last = checks.span(angle, name, -360, 360)
    return None if last - first >= 360 else (first, first + (last - first) % 360)


def _share(value: object, name: str) -> float:
    return checks.number(value, name, 0, 1)


def _count(count: object, name: str) -> int:
    if not isinstance(count, Integral) or int(count) < 0:
        raise InputError(f"{name} must be a whole number, 0 or more, not {count!r}")
    return int(count)


def _fit(fit: object, name: str) -> str:
    if not isinstance(fit, str) or fit not in get_args(Fit):
        raise InputError(f"{name} must be one of {', '.join(get_args(Fit))}; not {fit!r}")
    return fit


class Conditions(TypedDict, total=False):
    """What an instance must meet, and how it is sought. None leaves an option out."""

    scale: Annotated[
        float | Range | None,
        Option(
            "Scene pixels per pixel of a view: the least and the greatest, or one number, which "
            "is then not fitted.",
            _scales,
            Range,
            "MIN [MAX]",
        ),
    ]
    angle: Annotated[
        float | Range | None,
        Option(
            "Degrees: the arc counter-clockwise from the first to the second, or one number, "
            "which is then not fitted. From 170 to -170 is upside down, give or take ten.",
            _angles,
            Range,
            "FROM [TO]",
        ),
    ]
    region: Annotated[
        Box | None,
        Option(
            "Look only at the pixels from x0, y0 to x1, y1, and report only objects whose centre "
            "is among them, in the whole picture's coordinates.",
            checks.box,
            Box,
            "X0 Y0 X1 Y1",
        ),
    ]
    fit: Annotated[
        Fit | None,
        Option(
            "The kind of transform: similarity, affine or homography. By default the simplest "
            "that fits.",
            _fit,
            Fit,
            "KIND",
            thesis=False,
        ),
    ]
    camera: Annotated[
        Camera | str | Path | None,
        Option(
            "The calibrated camera, or its file. Objects of known size then get poses in "
            "millimetres, and flat ones are sought only on its plane, if it has one.",
            as_camera,
            Path,
            "FILE",
            thesis=False,
        ),
    ]
    min_score: Annotated[
        float | None, Option("From 0 to 1, in place of the model's threshold.", _share, float)
    ]
    min_similarity: Annotated[
        float | None,
        Option(
            "From 0 to 1: only instances that are this nearly copies of their view. True copies "
            "reach 0.9.",
            _share,
            float,
            thesis=False,
        ),
    ]
    cues: Annotated[
        Cues | None,
        Option(
            f"What proposes poses, among {', '.join(CUE_NAMES)}. By default windows, and regions "
            "for plain views.",
            _names,
            list[str],
            "CUE",
            "--cue",
        ),
    ]


class Options(Conditions, total=False):
    """The conditions, and which instances to report."""

    names: Annotated[
        str | Iterable[str] | None,
        Option("Only these objects.", _names, list[str], "NAME", "--name"),
    ]
    max_count: Annotated[int | None, Option("Only the best so many in a picture.", _count, int)]


@cache
def declared(options: type = Options) -> dict[str, Option]:
    """The declaration of each option, by its name."""
    hints = get_type_hints(options, include_extras=True)
    return {name: hint.__metadata__[0] for name, hint in hints.items()}


def refuse_unknown(options: Mapping[str, Any], allowed: type = Options) -> None:
    """As Python does for a keyword that a function lacks."""
    if unknown := options.keys() - declared(allowed).keys():
        raise TypeError(f"unknown option {min(unknown)!r}")


def checked(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are given, each in its plain form."""
    refuse_unknown(options)
    given = {name: value for name, value in options.items() if value is not None}
    return {name: declared()[name].check(value, name) for name, value in given.items()}


def spelled_out(function: Callable[..., Any], keywords: list[inspect.Parameter]) -> None:
    """Give `function` a signature that has these keywords in place of its `**options`."""
    signature = inspect.signature(function)
    own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *keywords])


def documents(options: type) -> Callable[[_Function], _Function]:
    """Make `help()` list each of a function's `**options`, in its signature and its docstring."""

    def decorate(function: _Function) -> _Function:
        keyword = inspect.Parameter.KEYWORD_ONLY
        spelled_out(
            function, [inspect.Parameter(name, keyword, default=None) for name in declared(options)]
        )
        function.__doc__ = f"{inspect.getdoc(function) or ''}\n\n{_help(options)}"
        return function

    return decorate


@cache
def _help(options: type) -> str:
    entries = (f"{name}: {option.help}" for name, option in declared(options).items())
    wrapper = textwrap.TextWrapper(88, initial_indent=" " * 4, subsequent_indent=" " * 8)
    return "\n".join(["Keyword Args:", *map(wrapper.fill, entries)])
