"""What it means that a stage was the last to keep an object, and what may help."""

NOTHING = "The place has too little contrast, or the object is too small or unlike every view."

_UNLIKE = (
    "It looks unlike every view, or is too small: add a view from this side and in this light."
)
_BUDGET = (
    "It fits too poorly, or stronger candidates took the budget: add a view, raise `effort`, or "
    "narrow the search."
)
_DIFFERS = (
    "Its pose was fitted, but the pixels agree too little. It is mostly hidden or differs in "
    "detail: add this instance as a view."
)
_SOLID_UNLIKE = (
    "Its colours and outline were not recognised: check the mesh's colours, and that it is large "
    "enough in the picture."
)

ADVICE = {
    "windows": f"No window there matches it. {_UNLIKE}",
    "matches": f"The edges and colours around the matches did not confirm them. {_UNLIKE}",
    "votes": _BUDGET,
    "clusters": _BUDGET,
    "aligned": _BUDGET,
    "compared": _DIFFERS,
    "verified": _DIFFERS,
    "solid_places": _SOLID_UNLIKE,
    "solid_scan": _SOLID_UNLIKE,
    "solid_glimpse": _BUDGET,
    "solid_glance": _BUDGET,
    "solid_align": _BUDGET,
    "solid_verify": "Its pose was fitted, but it is mostly hidden or differs from its mesh.",
    # The thesis preset, which also has `windows` and `clusters`.
    "cross-channel": "Other objects or views claim the same windows.",
    "spatial": "Too few sets agree on one pose. It is thin or mostly hidden: raise `sizes`.",
    "estimates": "Its pose merged with a neighbour's, or too few sets support it.",
}
