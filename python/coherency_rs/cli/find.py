"""`coherency find`"""

import json
from pathlib import Path
from typing import Annotated, Unpack

from coherency_rs._search.finding import Answer
from coherency_rs._search.options import Conditions
from coherency_rs.cli.common import ModelArgument, ThreadsOption, open_model
from coherency_rs.cli.parameters import Argument, Option
from coherency_rs.cli.search_options import with_search_options
from coherency_rs.cli.terminal import printable


@with_search_options(Conditions)
def find(
    model: ModelArgument,
    names: Annotated[list[str], Argument("NAME", help="The object; with several, any of them.")],
    picture: Annotated[Path, Argument("PICTURE", help="Where to look.")],
    as_json: Annotated[bool, Option("--json", help="Print the answer as JSON.")] = False,
    threads: ThreadsOption = None,
    **options: Unpack[Conditions],
) -> None:
    """Say whether this very object is in a picture: found, absent or ambiguous."""
    answer = open_model(model).find(names, picture, **options)
    print(json.dumps(answer.to_dict()) if as_json else printable(_sentence(answer, names)))


def _sentence(answer: Answer, names: list[str]) -> str:
    if (seen := answer.detection) is None:
        return f"absent: {', '.join(names)}"
    who = " or ".join([seen.name, *answer.look_alikes])
    facing = "" if seen.azimuth is None else f", azimuth {seen.azimuth:.0f}"
    facing += ", flipped" if seen.flipped else ""
    text = f"{answer.status}: {who} at ({seen.x:.1f}, {seen.y:.1f}){facing}, score {seen.score:.2f}"
    if seen.on_plane is not None:
        text += "; on the plane at ({:z.2f}, {:z.2f}) mm, {:z.2f} degrees".format(*seen.on_plane)
    elif seen.pose is not None:
        text += "; at ({:z.1f}, {:z.1f}, {:z.1f}) mm from the camera".format(*seen.pose[:3, 3])
    if answer.status == "found":
        return text
    if answer.next_azimuth is None:
        return f"{text}; no learned view with an azimuth tells them apart"
    return f"{text}; look from azimuth {answer.next_azimuth:g} to settle it"
