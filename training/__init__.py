"""Fit the weights in `rust/data/`. Run `python -m training --help` from the repository root."""
