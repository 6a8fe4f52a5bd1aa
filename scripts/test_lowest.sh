#!/usr/bin/env bash
# Runs the Python tests with every dependency and extra at exactly its declared lower bound.
# What those depend on is as new as they allow, as it is for a user who pins one of them.
#
#     scripts/test_lowest.sh [WHEEL]
#
# Without a wheel it compiles the checkout. PYTEST_ADDOPTS narrows the tests.
set -euo pipefail
cd "$(dirname "$0")/.."

PYTHON=${PYTHON:-python3}
SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT
unset PYTHONPATH

"$PYTHON" - <<'PINS' | tee "$SCRATCH/lowest.txt"
import re, sys, tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
extras = [each for name, each in project["optional-dependencies"].items() if name != "dev"]
for requirement in sum(extras, project["dependencies"]):
    bound = re.match(r"([\w.-]+)(?:\[.*\])? *>= *([\w.]+)[^;]*(;.*)?", requirement)
    if not bound:
        sys.exit(f"error: {requirement} declares no lower bound")
    print(f"{bound[1]}=={bound[2]}{bound[3] or ''}")
PINS

"$PYTHON" -m venv "$SCRATCH/venv"
"$SCRATCH/venv/bin/pip" install --quiet --no-compile --prefer-binary \
    --constraint "$SCRATCH/lowest.txt" "${1:-.}[dev]"
"$SCRATCH/venv/bin/coherency" --version
"$SCRATCH/venv/bin/pytest" -q
