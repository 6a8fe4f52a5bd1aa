"""Making commands that write the same file take turns.

The lock is the system's, so it ends with its process, however that ends. It is held on a hidden
file beside the output, because saving puts a new file in the output's place.
"""

import os
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from coherency_rs._io.writing import is_stream
from coherency_rs._search.snapshot import name_key
from coherency_rs.cli.terminal import note
from coherency_rs.errors import reason

#: Seconds between tries. Trying, unlike blocking, lets Ctrl-C through on every system.
_PAUSE = 0.05


@contextmanager
def locked(output: Path) -> Iterator[None]:
    """Wait until no other command is writing `output`, and keep them waiting meanwhile."""
    real = Path(os.path.realpath(output))
    # A digest is short enough beside the longest name, and one for all spellings of a name.
    digest = zlib.crc32(os.fsencode(name_key(real.name).casefold()))
    lock = real.with_name(f".coherency-{digest:08x}.lock")
    try:
        descriptor = None if is_stream(output) else _acquire(lock, output)
    except OSError as error:
        note(f"warning: {output}: cannot lock it ({reason(error)}); let only one command write it")
        descriptor = None
    try:
        yield
    finally:
        if descriptor is not None:
            _release(lock, descriptor)


def _acquire(lock: Path, output: Path) -> int:
    tries = count()
    while True:
        # Another user's lock file can be locked without the right to write it.
        is_theirs = not os.access(lock, os.W_OK) and os.access(lock, os.R_OK)
        descriptor = os.open(lock, os.O_CREAT | (os.O_RDONLY if is_theirs else os.O_RDWR), 0o666)
        try:
            # The last holder may have removed this file since it was opened.
            with suppress(BlockingIOError, PermissionError, FileNotFoundError):
                _try_to_lock(descriptor)
                if os.path.samestat(os.fstat(descriptor), lock.stat()):
                    return descriptor
        except OSError:
            _release(lock, descriptor)
            raise
        os.close(descriptor)
        if next(tries) == 0:
            note(f"Waiting for another command that is writing {output}")
        time.sleep(_PAUSE)


if sys.platform == "win32":
    import msvcrt

    def _try_to_lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def _release(lock: Path, descriptor: int) -> None:
        os.close(descriptor)
        with suppress(OSError):  # Windows keeps the file if the next command has it open.
            lock.unlink()

else:
    import fcntl

    def _try_to_lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _release(lock: Path, descriptor: int) -> None:
        with suppress(OSError):  # Removed while it is held, so nobody else can be holding it.
            lock.unlink()
        os.close(descriptor)
