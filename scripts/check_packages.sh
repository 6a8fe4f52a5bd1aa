#!/usr/bin/env bash
# Installs the packages in dist/ as a user would, and tests them on other processors.
#
#     scripts/check_packages.sh [wheel|sdist|git|simd|no-avx|aarch64]...
#
# With no argument it makes every check. It runs on x86-64 Debian; docs/contributing.md
# says what each check needs. PYTEST_ADDOPTS narrows the Python tests.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/cross_tools.sh

ROOT=$PWD
SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT
unset PYTHONPATH COHERENCY_SIMD

# Emulated kernels run about a hundred times slower, too slow for the whole Python suite.
EMULATED_TESTS=(tests/api/test_detect.py -k 'conventions or box_spans or threads')

# Prints the path of the one package whose name ends in $1.
package() {
    local found=("$ROOT"/dist/coherency_rs-*"$1")
    [[ ${#found[@]} == 1 && -f ${found[0]} ]] || fail "dist/ needs one *$1: run 'make dist'"
    echo "${found[0]}"
}

# Runs the demo with the command "$@", outside the checkout. It must report all that it placed.
demo() (
    cd "$(mktemp -d -p "$SCRATCH")"
    "$@" demo 2>&1 | tee printed
    grep -qE 'holds ([0-9]+) of them; the search reported \1 ' <(tr -s '\n ' ' ' <printed) ||
        fail "the demo did not find what it placed"
    [[ -s demo.png ]] || fail "the demo drew no picture"
)

# Compiles and installs the requirement $2 in a new environment named $1, and runs the demo.
from_source() {
    "$PYTHON" -m venv "$SCRATCH/$1"
    "$SCRATCH/$1/bin/pip" install --quiet --no-cache-dir "$2"
    demo "$SCRATCH/$1/bin/coherency"
}

# Puts the x86-64 wheel, and all that the tests import, in an environment that is kept for next time.
dev_environment() {
    local wheel
    wheel=$(package x86_64.whl)
    [[ -x $TOOLS/dev/bin/pip ]] || "$PYTHON" -m venv "$TOOLS/dev"
    "$TOOLS/dev/bin/pip" install --quiet --force-reinstall --no-deps "$wheel"
    "$TOOLS/dev/bin/pip" install --quiet --no-compile "${wheel}[dev]"
}

# Fails unless the Python $1 runs the core with the instruction set $2.
expect_level() {
    local level
    level=$("$1" -c 'from coherency_rs import _core; print(_core.simd_level())')
    [[ $level == "$2" ]] || fail "the core runs with $level, not $2"
}

# Runs the demo and tests on the Python $1 under the emulator "${@:3}", which must offer level $2.
emulated_python() {
    # The wrapper passes for the interpreter, so that child processes are emulated too.
    local wrapper=$1-emulated
    printf '#!/usr/bin/env bash\nexec %s "$@"\n' "$(printf '%q ' "${@:3}" -0 "$wrapper" "$1")" >"$wrapper"
    chmod +x "$wrapper"
    expect_level "$wrapper" "$2"
    demo "$wrapper" -m coherency_rs
    "$wrapper" -m pytest -q "${EMULATED_TESTS[@]}"
}

# Unpacks the distribution's arm64 Python into $1, leaving the system's package lists alone.
unpack_arm64_python() {
    local state=$SCRATCH/apt deb
    mkdir -p "$state"/{lists,archives}/partial
    touch "$state/status"
    local apt=(
        apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
        -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
        -o "APT::Sandbox::User=$(id -un)"
    )
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends python3 libstdc++6
    for deb in "$state"/archives/*.deb; do
        dpkg-deb --extract "$deb" "$1"
    done
}

check_wheel() {
    local wheel bin=$SCRATCH/wheel/bin
    wheel=$(package x86_64.whl)
    "$PYTHON" -m venv "$SCRATCH/wheel"
    # The path holds the new environment alone: no Rust, and no C compiler.
    env PATH="$bin" pip install --quiet --only-binary :all: "$wheel"
    demo env PATH="$bin" coherency
    ls "$bin"/../lib/*/site-packages/coherency_rs/{py.typed,_core.pyi} \
        "$bin"/../lib/*/site-packages/coherency_rs-*.dist-info/licenses/LICENSE >/dev/null
}

check_sdist() {
    local sdist
    sdist=$(package .tar.gz)
    from_source sdist "$sdist"
}

check_git() {
    from_source git "git+file://$ROOT@$(git rev-parse HEAD)"
}

check_simd() {
    dev_environment
    for level in sse2 sse4.2 avx2; do
        echo "-- $level"
        export COHERENCY_SIMD=$level
        expect_level "$TOOLS/dev/bin/python" "$level"
        cargo test --locked --quiet
        "$TOOLS/dev/bin/python" -m pytest -q
    done
}

check_no_avx() {
    # Nehalem is the oldest processor that NumPy supports.
    local qemu=(qemu-x86_64 -cpu Nehalem)
    CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER="${qemu[*]}" cargo test --locked --quiet
    dev_environment
    emulated_python "$TOOLS/dev/bin/python" sse4.2 "${qemu[@]}"
}

check_aarch64() {
    local wheel version system=$SCRATCH/arm64
    wheel=$(package aarch64.whl)
    unpack_arm64_python "$system"
    # The first 64-bit Raspberry Pi's processor, with none of the later extensions.
    local qemu=(qemu-aarch64 -cpu cortex-a53 -L "$system")
    version=$(readlink "$system/usr/bin/python3")
    "$PYTHON" -m venv "$SCRATCH/pip"
    "$SCRATCH/pip/bin/pip" install --quiet --no-compile \
        --target "$system/usr/lib/python3/dist-packages" \
        --python-version "${version#python}" --only-binary :all: \
        --platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64 \
        "$wheel" pytest
    emulated_python "$system/usr/bin/python3" neon "${qemu[@]}"
    use_cross_rust
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
        CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="${qemu[*]}" \
        cargo test --locked --quiet --target aarch64-unknown-linux-gnu
}

CHECKS=(wheel sdist git simd no-avx aarch64)
[[ $# == 0 ]] && set -- "${CHECKS[@]}"
for check; do
    [[ " ${CHECKS[*]} " == *" $check "* ]] || fail "'$check' is not one of: ${CHECKS[*]}"
done
for check; do
    echo "== $check"
    ("check_${check/-/_}")
done
echo "Passed: $*"
