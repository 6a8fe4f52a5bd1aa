"""Ctrl-C, `kill` and a closed terminal all unwind the command, so it leaves its files whole."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

#: Each system has only some of these.
_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
#: A shell reports a process that a signal ended as this plus the signal's number.
_SIGNALLED = 128
#: Seconds that unwinding may take. Only a command that is stuck, as on a full pipe, needs more.
_GRACE = 10.0

#: The signal that has come, if any, and whether it has to wait.
_received: list[int] = []
_waiting = False


class _Stopped(BaseException):
    """Not an `Exception`, so that nothing takes it for the failure of one picture."""


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """On a signal, leave the block as an error would, and then end the process."""
    numbers = [getattr(signal, name) for name in _SIGNALS if hasattr(signal, name)]
    # A signal that is ignored, as under `nohup`, stays so.
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, _on_signal) for number in heeded}
    try:
        yield
    finally:
        if _received:
            with suppress(OSError):
                sys.stdout.flush()
            _end(_received[0])
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Make a signal wait for the end of this short block, on the main thread."""
    global _waiting
    _waiting = True
    try:
        yield
    finally:
        _waiting = False
    if _received:
        raise _Stopped


def _on_signal(number: int, _: object) -> None:
    # Only a second Ctrl-C means "now": `timeout` and a closing terminal send their signals twice.
    if _received and number == signal.SIGINT:
        _end(number)
    if not _received:
        _received.append(number)
        threading.Timer(_GRACE, os._exit, [_SIGNALLED + number]).start()
        if not _waiting:
            raise _Stopped


def _end(number: int) -> NoReturn:
    """End without waiting for threads that are still reading pictures."""
    if number != signal.SIGINT and sys.platform != "win32":
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    os._exit(_SIGNALLED + number)
