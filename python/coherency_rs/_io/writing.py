"""Writing a file so that what was there stays until the new content is whole."""

import errno
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from coherency_rs.errors import file_errors


def write_file(path: Path, content: bytes, what: str) -> None:
    """Put `content` at `path`, making its folder if need be. Errors call the content `what`.

    A link is written through, and a file that is replaced hands on its permissions and its owner.
    """
    with replacing(path, what) as draft:
        draft.write_bytes(content)


@contextmanager
def replacing(path: Path, what: str) -> Iterator[Path]:
    """As `write_file`, for what the block writes at the path that it is given."""
    with file_errors(path, f"write {what}"):
        if is_stream(path):
            yield path
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        target = Path(os.path.realpath(path))
        draft = draft_in(target.parent)
        try:
            draft.touch(exist_ok=False)
            if target.exists():
                _inherit(target, draft)
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def is_stream(path: Path) -> bool:
    """Whether this is a pipe or a device, such as `/dev/null`, which holds nothing to lose."""
    return path.exists() and not (path.is_file() or path.is_dir())


def draft_in(folder: Path) -> Path:
    """A new name for unfinished work. It is hidden, so no search of the folder takes it up."""
    return folder / f".coherency-{os.urandom(8).hex()}.draft"


def _inherit(old: Path, new: Path) -> None:
    if not os.access(old, os.W_OK):  # Renaming would get round the file's protection.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    if sys.platform != "win32":
        status = old.stat()
        for owner in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):  # Only the administrator may give a file away.
                os.chown(new, *owner)
    with suppress(OSError):  # Some disks keep no permissions.
        shutil.copymode(old, new)
