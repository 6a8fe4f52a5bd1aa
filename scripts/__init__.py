"""Scripts that compute the numbers in `rust/data/`. Run them as `python -m scripts.NAME`."""
