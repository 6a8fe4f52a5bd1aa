"""Which format the results of a run take."""

from enum import StrEnum
from pathlib import Path

from coherency_rs._io.folders import is_picture_file
from coherency_rs._io.video import is_video_file
from coherency_rs.cli.kinds import MODEL_SUFFIX
from coherency_rs.errors import InputError


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    COCO = "coco"
    CSV = "csv"
    COUNTS = "counts"
    BOP = "bop"


_FORMAT_OF_SUFFIX = {
    ".jsonl": Format.JSONL,
    ".ndjson": Format.JSONL,
    ".json": Format.COCO,
    ".csv": Format.CSV,
}
#: These promise no more than text.
_PLAIN_SUFFIXES = frozenset({"", ".txt", ".text", ".log", ".out", ".tmp"})
#: These promise a format that is none of ours, so not even `--format` makes them right.
_FOREIGN_SUFFIXES = frozenset(
    {MODEL_SUFFIX, ".toml", ".yaml", ".yml", ".xml", ".html", ".htm", ".tsv", ".pdf", ".docx"}
    | {".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".parquet", ".feather", ".arrow"}
    | {".npy", ".npz", ".pkl", ".h5", ".db", ".sqlite", ".zip", ".gz", ".bz2", ".xz", ".zst"}
)


def choose_format(
    form: Format | None, output: Path | None, resume: bool, coco_ids: Path | None
) -> Format:
    """The format that was asked for, or else that of the output's suffix or the other options."""
    suffix = output.suffix.lower() if output else ""
    # The usual suffixes are settled first, because `is_picture_file` is slow for them.
    is_text = suffix in _FORMAT_OF_SUFFIX
    if (
        output
        and not is_text
        and (suffix in _FOREIGN_SUFFIXES or is_picture_file(output) or is_video_file(output))
    ):
        raise InputError(
            f"{output}: --output is for the results as text; end it in .csv (which spreadsheets "
            "open), .jsonl, .json or .txt. For pictures, use --draw"
        )
    implied = Format.JSONL if resume else Format.COCO if coco_ids else None
    form = form or _FORMAT_OF_SUFFIX.get(suffix) or implied
    if resume and (output is None or form != Format.JSONL):
        raise InputError("--resume continues a file of JSON lines: give --output results.jsonl")
    if coco_ids and form != Format.COCO:
        raise InputError("--coco-ids goes with --format coco, or with --output results.json")
    if form is None and suffix not in _PLAIN_SUFFIXES and suffix[1].isalpha():
        raise InputError(
            f"{output}: no format goes by {suffix}; end it in .csv, .jsonl, .json or .txt, "
            "or give --format"
        )
    return form or Format.TABLE
