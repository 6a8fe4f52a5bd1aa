"""Furesjö's experiments, for any objects.

`turntable` is his chapter 3: how far each representation of a view carries as the object turns.
`clutter` is chapters 4 and 5: which cue finds which kind of object among other things.
"""
