# Builds the packages and tests each wheel on its own platform, and one with the lowest declared
# versions. A tag such as v0.1.0 also attaches them to a GitHub release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup update stable && rustup target add aarch64-unknown-linux-gnu
      - run: make dist
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: ls "dist/coherency_rs-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: linux
          path: dist
          if-no-files-found: error

  native:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup update stable --no-self-update
      - run: cargo test --locked
      - run: pip install 'maturin~=1.17'
      - run: maturin build --release --strip --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist
          if-no-files-found: error

  test:
    needs: [linux, native]
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Install this platform's wheel
        run: |
          pip download --no-index --no-deps --only-binary :all: --find-links dist --dest wheel coherency-rs
          wheels=(wheel/*.whl)
          pip install "${wheels[0]}[dev]"
      - run: coherency demo
      - run: pytest -q

  lowest:
    needs: linux
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v5
        with:
          name: linux
          path: dist
      - run: scripts/test_lowest.sh dist/*x86_64.whl

  publish:
    if: github.ref_type == 'tag'
    needs: [test, lowest]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
