"""Compare a shelf with its plan, a TOML file of each product's number of facings.

python examples/audit_shelf.py [PRODUCTS SHELF PLAN]
"""

import sys
import tomllib
from pathlib import Path

import coherency_rs as co

#: A product that is turned by more degrees than this needs setting straight.
MAX_TILT = 30


def audit_shelf(products: str | Path, shelf: str | Path, plan: str | Path) -> None:
    found = co.Model.from_folder(products).detect(shelf)
    for name, wanted in tomllib.loads(Path(plan).read_text("utf-8-sig")).items():
        facings = found[found.name == name]
        lack = f", {wanted - len(facings)} missing" if len(facings) < wanted else ""
        print(f"{name}: {len(facings)} of {wanted}{lack}")
        for facing in facings[abs(facings.angle) > MAX_TILT]:
            print(f"  set straight the one at ({facing.x:.0f}, {facing.y:.0f})")
    found.draw().save("audited.png")


if __name__ == "__main__":
    from samples import shelf

    audit_shelf(*(sys.argv[1:] or shelf()))
