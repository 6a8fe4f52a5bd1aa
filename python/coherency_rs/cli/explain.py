"""`coherency explain`: why an object was not reported."""

from itertools import chain
from pathlib import Path
from typing import Annotated, Unpack

from coherency_rs._search.options import Options
from coherency_rs.cli import kinds
from coherency_rs.cli.common import ModelArgument, ThreadsOption, model_files, open_model
from coherency_rs.cli.outputs import ForceOption, Outputs
from coherency_rs.cli.parameters import Argument, Option
from coherency_rs.cli.search_options import option_files, with_search_options
from coherency_rs.cli.terminal import note, printable
from coherency_rs.drawing import save_picture


@with_search_options()
def explain(
    model: ModelArgument,
    name: Annotated[str, Argument("NAME", help="The object that is missing.")],
    picture: Annotated[Path, Argument("PICTURE", help="The picture that shows it.")],
    at: Annotated[
        tuple[float, float] | None,
        Option(metavar="X Y", help="Its middle, roughly. By default the likeliest place."),
    ] = None,
    draw: Annotated[
        Path | None,
        Option(metavar="PICTURE", help="Draw what each stage kept of it to this file."),
    ] = None,
    force: ForceOption = False,
    threads: ThreadsOption = None,
    **options: Unpack[Options],
) -> None:
    """Say why `detect`, with the same options, does not report an object."""
    if draw is not None:
        read = chain([picture], option_files(options), model_files(model))
        Outputs(read, force).claim(draw, kinds.DRAWING)
    told = open_model(model).explain(picture, **options)
    print(printable(told.why(name, at)))
    if draw is not None:
        save_picture(told.of(name).draw(), draw, signed=True)
        note(f"Drew {draw}")
