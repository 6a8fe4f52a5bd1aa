PYTHON ?= python3
BIN := .venv/bin
CORE := $(shell find rust -type f) Cargo.toml Cargo.lock pyproject.toml

.PHONY: demo test test-lowest lint dist check-dist lint-release

demo: .venv/.built
	$(BIN)/coherency demo

test: .venv/.built .venv/.tools
	cargo test --locked
	$(BIN)/pytest -q

# The Python tests, with each dependency at its lower bound, in an environment of their own.
test-lowest:
	PYTHON=$(PYTHON) scripts/test_lowest.sh

lint: .venv/.built .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest coherency_rs._core --allowlist tests/stubtest_allowlist.txt
	cargo fmt --check
	cargo clippy --locked --all-targets --all-features -- -D warnings

# The sdist and the Linux wheels. docs/contributing.md says what this and the next two need.
dist:
	PYTHON=$(PYTHON) scripts/build_packages.sh

check-dist: dist
	PYTHON=$(PYTHON) scripts/check_packages.sh

lint-release:
	actionlint
	shellcheck .ci/run scripts/*.sh

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.built: $(CORE) | $(BIN)/pip
	@echo "Compiling the core, which takes a few minutes the first time."
	$(BIN)/pip install --quiet --editable .
	touch $@

# Cargo finds the core up to date here, so this compiles nothing.
.venv/.tools: pyproject.toml | .venv/.built
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
