"""Click's commands, made from functions, and each imported only when it is asked for."""

import inspect
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import click

from coherency_rs._base.spelling import did_you_mean
from coherency_rs.cli.parameters import Argument, parameters

#: In the order of the help. Each is a function in the module of its name.
_NAMES = (
    *("demo", "learn", "remove", "detect", "track", "find", "explain", "inspect", "info"),
    *("calibrate", "synth", "evaluate", "tune", "study"),
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_NAMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        function = load(cmd_name)
        return function and Command(function)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _NAMES:
            ctx.fail(f"there is no command {args[0]!r}{did_you_mean(args[0], _NAMES)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """With whole summaries, which Click would cut off."""
        summaries = [(name, str(inspect.getdoc(load(name))).split("\n")[0]) for name in _NAMES]
        with formatter.section("Commands"):
            formatter.write_dl(summaries)


def load(name: str) -> Callable[..., None] | None:
    return getattr(import_module(f"coherency_rs.cli.{name}"), name) if name in _NAMES else None


class Command(click.Command):
    def __init__(self, function: Callable[..., None]) -> None:
        self._declared = dict(parameters(function))
        super().__init__(
            function.__name__, callback=function, params=list(self._declared), help=function.__doc__
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        from coherency_rs.cli.mistakes import refuse_swapped

        ranges = [each for each in self.params if each.nargs == 2 and "[" in (each.metavar or "")]
        try:
            rest = super().parse_args(ctx, _doubled(args, [each.opts[0] for each in ranges]))
        except click.NoSuchOption as error:
            flags = [flag for each in self.get_params(ctx) for flag in each.opts if flag[0] == "-"]
            hint = did_you_mean(error.option_name, flags)
            ctx.fail(f"there is no option {error.option_name}{hint}")
        arguments = [each for each in self.params if isinstance(each, click.Argument)]
        refuse_swapped(ctx, {each.name or "": ctx.params[each.name or ""] for each in arguments})
        return rest

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            declared: Any = self._declared.get(parameter)
            if isinstance(declared, Argument):
                sections["Arguments"].append((declared.metavar, declared.help))
            elif record := parameter.get_help_record(ctx):
                sections.setdefault(declared.section if declared else "Options", []).append(record)
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)

    def format_arguments(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """`format_options` lists them."""


def _doubled(args: list[str], ranges: Sequence[str]) -> list[str]:
    """One number after the flag of a range stands for both ends. Click wants a fixed count."""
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
    return words + rest


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True
