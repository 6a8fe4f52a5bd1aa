"""The options of a search as flags, made from their one declaration."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_origin

import typer
from typer.core import TyperCommand

from coherency_rs._search.options import Option, Options, Range, declared, spelled_out

_Command = TypeVar("_Command", bound=Callable[..., None])


def with_search_options(
    options: type = Options, *, but: tuple[str, ...] = ()
) -> Callable[[_Command], _Command]:
    """Give a command a flag for each of its `**options`. Register it as a `SearchCommand`."""

    def decorate(command: _Command) -> _Command:
        flags = {
            name: _typed(name, each) for name, each in declared(options).items() if name not in but
        }
        keyword = inspect.Parameter.KEYWORD_ONLY
        spelled_out(
            command,
            [
                inspect.Parameter(name, keyword, default=None, annotation=flag)
                for name, flag in flags.items()
            ],
        )
        return command

    return decorate


def option_files(options: Mapping[str, object]) -> list[Path]:
    """The files that a command's search options name, which no output may replace."""
    return [value for value in options.values() if isinstance(value, Path)]


def _flag(name: str, option: Option) -> str:
    return option.flag or f"--{name.replace('_', '-')}"


def _typed(name: str, option: Option) -> Any:
    text = option.help + (" May be repeated." if get_origin(option.words) is list else "")
    flag = typer.Option(
        _flag(name, option), help=text, metavar=option.metavar, rich_help_panel="Search"
    )
    return Annotated[option.words | None, flag]


class SearchCommand(TyperCommand):
    """Lets one number stand for a range, although Typer wants a fixed number of values."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ranges = {_flag(name, each) for name, each in declared().items() if each.words == Range}
        words, rest = [], list(args)
        while rest and rest[0] != "--":
            flag, equals, value = (word := rest.pop(0)).partition("=")
            if flag not in ranges:
                words.append(word)
                continue
            rest[:0] = [value] if equals else []
            words.append(flag)
            if rest and _is_number(rest[0]) and not (rest[1:] and _is_number(rest[1])):
                words.append(rest[0])
        return super().parse_args(ctx, words + rest)


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True
