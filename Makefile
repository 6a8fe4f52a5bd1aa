PYTHON ?= python3
BIN := .venv/bin
CORE := $(shell find rust -type f) Cargo.toml Cargo.lock pyproject.toml

.PHONY: demo test lint

demo: .venv/.built
	$(BIN)/coherency demo

test: .venv/.built .venv/.tools
	cargo test
	$(BIN)/pytest -q

lint: .venv/.built .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cargo fmt --check
	cargo clippy --all-targets --all-features -- -D warnings

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.built: $(CORE) | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.tools: pyproject.toml | .venv/.built
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
