"""`coherency learn`"""

from pathlib import Path
from typing import Annotated

import typer

from coherency_rs.cli.common import ThreadsOption, open_model


def learn(
    source: Path,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    threads: ThreadsOption = None,
) -> None:
    """Learn objects from pictures, and write a model file."""
    open_model(source).save(output)
