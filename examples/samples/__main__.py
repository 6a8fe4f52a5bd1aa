"""Draw the pictures for a page of the manual, into out/SET."""

import argparse
from pathlib import Path

from examples.samples import SETS, write_set

parser = argparse.ArgumentParser("python -m examples.samples", description=__doc__)
parser.add_argument("set", choices=SETS)
name = parser.parse_args().set
folder = Path("out", name)
write_set(name, folder)
print(f"Drew the pictures in {folder}")
