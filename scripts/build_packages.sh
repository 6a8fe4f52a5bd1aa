#!/usr/bin/env bash
# Builds the sdist, and abi3 manylinux wheels for x86-64 and aarch64, into dist/.
# Zig links them against glibc 2.17, so no container is needed.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/cross_tools.sh

use_cross_rust
"$PYTHON" -m venv "$TOOLS/maturin"
export PATH=$TOOLS/maturin/bin:$PATH
pip install --quiet 'maturin~=1.17' 'ziglang~=0.15.2'

# A flag such as target-cpu=native would make wheels that crash on other processors.
export CARGO_ENCODED_RUSTFLAGS=

rm -f dist/coherency_rs-*
maturin sdist --out dist
for target in "${TARGETS[@]}"; do
    maturin build --release --strip --zig --compatibility manylinux2014 --target "$target" --out dist
done
