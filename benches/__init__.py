"""Benchmarks. Run one from the repository root as `python -m benches.NAME --help`."""
