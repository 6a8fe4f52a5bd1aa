"""Makes the small network of the second look: `python -m training.network`."""
