"""`python -m coherency_rs` is the `coherency` command."""

import gc
import os
import sys


def start() -> None:
    """Run the command in a process of its own, which is set up to start and end quickly."""
    # The threads of NumPy's OpenBLAS otherwise spin on every core for a tenth of a second.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Imports make no garbage, so the collector need not look at what they make, now or at the exit.
    gc.disable()
    from coherency_rs.cli import commands, main

    commands.load("".join(sys.argv[1:2]))
    gc.freeze()
    gc.enable()
    main()


if __name__ == "__main__":
    start()
