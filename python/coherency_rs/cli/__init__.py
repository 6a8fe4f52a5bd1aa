"""The `coherency` command."""
