"""A command's parameters, declared once in its function's signature and parsed by Click.

    def info(
        model: Annotated[Path, Argument("MODEL", help="A model file.")],
        as_json: Annotated[bool, Option("--json", help="Write JSON.")] = False,
    ) -> None: ...

A parameter without a default is required. A `bool` is a flag, a `list` may be repeated, a `tuple`
takes so many values, and an enumeration or a `Literal` is a choice. Typer reads the same style,
but takes as long to start as all the rest of a command.
"""

import inspect
from collections.abc import Callable, Iterator
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click

from coherency_rs._base.spelling import did_you_mean


class Argument:
    def __init__(self, metavar: str, *, help: str) -> None:
        self.metavar, self.help = metavar, help


class Option:
    """Without `flags`, the flag is the parameter's name with hyphens.

    Args:
        metavar: What the help calls the values. Numbers and choices need none.
        section: Its heading in the help.
        between: The least and the greatest of a whole number.
        callback: Gets the value as it is parsed.
    """

    def __init__(
        self,
        *flags: str,
        help: str,
        metavar: str | None = None,
        section: str = "Options",
        between: tuple[int, int | None] | None = None,
        callback: Callable[[Any], object] | None = None,
    ) -> None:
        self.flags, self.help, self.metavar, self.section = flags, help, metavar, section
        self.between, self.callback = between, callback


def parameters(
    function: Callable[..., None],
) -> Iterator[tuple[click.Parameter, Argument | Option]]:
    for name, parameter in inspect.signature(function).parameters.items():
        hint, declared = get_args(parameter.annotation)
        if get_origin(hint) in (Union, UnionType):
            (hint,) = set(get_args(hint)) - {NoneType}
        yield _parameter(name, hint, parameter.default, declared), declared


def _parameter(name: str, hint: Any, default: Any, declared: Argument | Option) -> click.Parameter:
    is_list = get_origin(hint) is list

    def parsed(_: click.Context, __: click.Parameter, value: Any) -> Any:
        if isinstance(declared, Option) and declared.callback:
            declared.callback(value)
        return (list(value) or None) if is_list else value

    settings: dict[str, Any] = {"callback": parsed, "required": default is inspect.Parameter.empty}
    if not settings["required"] and default is not None:
        settings["default"] = str(default) if isinstance(default, Enum) else default
    kind = None if hint is bool else _kind(get_args(hint)[0] if is_list else hint)
    if isinstance(declared, Argument):
        metavar = declared.metavar if settings["required"] else f"[{declared.metavar}]"
        settings |= {"nargs": -1 if is_list else 1, "metavar": metavar + "..." * is_list}
        return click.Argument([name], type=kind, **settings)
    flags = declared.flags or (f"--{name.replace('_', '-')}",)
    if hint is bool:
        return click.Option([*flags, name], is_flag=True, help=declared.help, **settings)
    if "default" in settings:
        values = default if isinstance(default, tuple) else (default,)
        shown = f" [default: {' '.join(map(str, values))}]"
    else:
        shown = ""
    return click.Option(
        [*flags, name],
        type=_whole(*declared.between) if declared.between else kind,
        multiple=is_list,
        help=declared.help + shown,
        metavar=declared.metavar or {int: "N", float: "NUMBER"}.get(hint),
        **settings,
    )


def _whole(least: int, most: int | None) -> "_Plain":
    def checked(word: str) -> int:
        if (number := int(word)) < least or (most is not None and number > most):
            raise ValueError(word)
        return number

    return _Plain(
        checked, f"a whole number from {least} " + ("on" if most is None else f"to {most}")
    )


def _kind(hint: Any) -> Any:
    if get_origin(hint) is tuple:
        return click.Tuple([_kind(each) for each in get_args(hint)])
    if get_origin(hint) is Literal:
        return _Choice(get_args(hint))
    if issubclass(hint, Enum):
        return _Choice(tuple(hint))
    return _Plain(
        hint, {str: "text", Path: "a path", int: "a whole number", float: "a number"}[hint]
    )


class _Plain(click.ParamType):  # type: ignore[type-arg]  # Generic only in later releases.
    """Click's own types name themselves as Python does, and its paths check too early."""

    def __init__(self, make: Callable[[str], object], noun: str) -> None:
        self._make, self.name = make, noun

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._make(value)
        except ValueError:
            self.fail(f"{value!r} is not {self.name}.", param, ctx)


class _Choice(click.ParamType):  # type: ignore[type-arg]
    """Among strings, or the members of a `StrEnum`."""

    name = "choice"

    def __init__(self, choices: tuple[str, ...]) -> None:
        self._choices = {str(choice): choice for choice in choices}

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return "|".join(self._choices)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if value not in self._choices:
            hint = did_you_mean(value, self._choices)
            self.fail(f"{value!r} is not one of {', '.join(self._choices)}{hint}", param, ctx)
        return self._choices[value]
