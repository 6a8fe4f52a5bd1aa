"""The options of a search as flags, made from their one declaration."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_origin

from coherency_rs._search.options import Option, Options, declared, spelled_out
from coherency_rs.cli import parameters

_Command = TypeVar("_Command", bound=Callable[..., None])


def with_search_options(
    options: type = Options, *, but: tuple[str, ...] = ()
) -> Callable[[_Command], _Command]:
    """Give a command a flag for each of its `**options`."""

    def decorate(command: _Command) -> _Command:
        flags = {name: _typed(each) for name, each in declared(options).items() if name not in but}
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


def _typed(option: Option) -> Any:
    text = option.help + (" May be repeated." if get_origin(option.words) is list else "")
    flag = parameters.Option(
        *filter(None, [option.flag]), help=text, metavar=option.metavar, section="Search"
    )
    return Annotated[option.words | None, flag]
