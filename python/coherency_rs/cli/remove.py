"""`coherency remove`: take an object, one of its views, or the negatives out of a model file."""

from pathlib import Path
from typing import Annotated

from coherency_rs.cli.locking import locked
from coherency_rs.cli.parameters import Argument, Option
from coherency_rs.cli.terminal import counted, note
from coherency_rs.errors import InputError
from coherency_rs.model import Model


def remove(
    model: Annotated[Path, Argument("MODEL", help="The model file to change.")],
    names: Annotated[list[str] | None, Argument("NAME", help="The objects to forget.")] = None,
    view: Annotated[
        int | None,
        Option(metavar="N", help="Forget only this view of the object, counted from 0."),
    ] = None,
    negatives: Annotated[bool, Option("--negatives", help="Forget the negatives.")] = False,
    good: Annotated[bool, Option("--good", help="Forget only the objects' good samples.")] = False,
) -> None:
    """Take objects, one view, or the negatives out of a model file."""
    names = list(dict.fromkeys(names or ()))
    if view is not None and len(names) != 1:
        raise InputError("--view goes with the name of one object")
    if good and (view is not None or not names):
        raise InputError("--good goes with the names of objects, and not with --view")
    if not (names or negatives):
        raise InputError("name an object to remove, or give --negatives")
    with locked(model):
        learned = Model.load(model)
        for name in names:
            if good:
                learned.remove_good(name)
            else:
                learned.remove(name, view=view)
        if negatives:
            learned.remove_negatives()
        learned.save(model)
    left = learned.snapshot
    note(
        f"{model} now has {counted(len(left.names), 'object')} and "
        f"{counted(len(left.view_numbers), 'view')}"
    )
