"""Suggesting the nearest name after a typo."""

from collections.abc import Iterable


def did_you_mean(word: object, known: Iterable[str], likeness: float = 0.6) -> str:
    """The end of a message, "; did you mean 'mug'?", or nothing if no name is that alike."""
    import difflib

    spellings = {name.casefold(): name for name in known}
    near = difflib.get_close_matches(str(word).casefold(), spellings, 1, likeness)
    return f"; did you mean {spellings[near[0]]!r}?" if near else ""
