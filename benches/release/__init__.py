"""This build beside an earlier one, which runs in an environment of its own."""
