# shellcheck shell=bash
# Sourced by the packaging scripts, from the repository's root: where they keep their tools, and a
# Rust that compiles for both of the wheels' processors.

PYTHON=${PYTHON:-python3}
TARGETS=(x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu)
TOOLS=$(realpath -m "${CARGO_TARGET_DIR:-target}/packaging")

fail() {
    echo "error: $*" >&2
    exit 1
}

rust_has_the_targets() {
    local target
    for target in "${TARGETS[@]}"; do
        [[ -d $(rustc --print target-libdir --target "$target" 2>/dev/null) ]] || return 1
    done
}

# Keeps the user's Rust if it has both standard libraries, or else takes conda-forge's.
use_cross_rust() {
    rust_has_the_targets && return
    export PATH=$TOOLS/rust/bin:$PATH
    rust_has_the_targets && return
    local conda version
    conda=$(command -v micromamba mamba conda | head -n 1) || true
    [[ $conda ]] || fail "run 'rustup target add ${TARGETS[*]}', or install micromamba"
    version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    "$conda" create --quiet --yes --prefix "$TOOLS/rust" --override-channels --channel conda-forge \
        "rust=$version" "${TARGETS[@]/#/rust-std-}"
    hash -r
}
