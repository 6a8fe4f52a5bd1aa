"""What each special-case pass earns: the mistakes on each set with that pass switched off."""

import json
from dataclasses import replace

import coherency_rs as co

from benches import accuracy, common
from benches.scoring import score
from benches.sets import Selection
from training.tracing import with_parameters

NEVER = 1e9
#: For each pass, the parameters that switch it off.
PASSES: dict[str, dict[str, object]] = {
    "regions": {"propose.regions": False},
    "sheets": {"propose.sheets": False},
    "upright-scan": {"propose.upright": False},
    "repeat-scan": {"propose.max_repeats": 0},
    "spare-budget": {"propose.matches.max_spare": 1},
    "growth": {f"refine.{to}.growth": 0 for to in ("to_align", "to_compare", "to_verify")},
    "while-yielding": {"refine.yield_window": 0},
    "multi-start": {"refine.verification.multi_start.rounds": 0},
    "converge": {"refine.verification.max_steps": 0},
    "view-search": {"refine.verification.view_search.max_steps": 0},
    "slide": {"refine.verification.view_search.surface": 0},
    "rotations": {"refine.verification.rivals.rotations": False},
    "twins": {"refine.verification.rivals.twin_rounds": 0},
    "other-face": {"suppress.claims.other_face": 1},
    "dwarfing": {"suppress.claims.dwarfed_claim": 1},
    "whole-to-part": {"suppress.whole_to_part": NEVER},
    "fuller-view": {"suppress.fuller": NEVER},
    "look-alikes": {"identify.rivals": 0},
    "true-copy": {"identify.by_copy": False},
    "border-scan": {"propose.scan.min_in_frame": 1},
    "among-views": {"refine.verification.min_among_views": -3},
    "second-look": {"second_look.max_places": 0},
    "borrowed": {"second_look.places.borrowed": 1},
    "leniency": {"second_look.leniency": 0},
    "survey": {"second_look.survey.sizes": 0},
    "turns": {"second_look.tour.turns": 0},
    "lightness": {"identify.by_lightness": False},
}


def nested(changes: dict[str, object]) -> str:
    """The JSON in which each dotted name is a path."""
    tree: dict = {}
    for path, value in changes.items():
        *folders, name = path.split(".")
        branch = tree
        for folder in folders:
            branch = branch.setdefault(folder, {})
        branch[name] = value
    return json.dumps(tree)


def main() -> None:
    parser = common.parser(__doc__, accuracy.ROWS)
    parser.add_argument("--passes", nargs="+", default=["*"], help="names or patterns")
    parser.add_argument("--scenes", type=common.part, default=slice(None), help="the first N")
    options = parser.parse_args()
    co.set_threads(options.threads)
    passes = common.choose(options.passes, PASSES)
    common.heading("Set", "Missed and false", "More of them without a pass")
    key = model = None
    for name in common.choose(options.rows or ["*"], accuracy.ROWS):
        chosen = accuracy.ROWS[name](Selection())
        chosen = replace(chosen, scenes=list(chosen.scenes[options.scenes]))
        if chosen.key != key:
            key, model = chosen.key, common.learn(chosen.objects())
        mistakes = []
        for changes in [{}, *(PASSES[each] for each in passes)]:
            scores = score(with_parameters(model, common.parameters(nested(changes))), chosen)[
                0
            ].overall
            mistakes.append(scores.missed + scores.false)
        more = zip(passes, (count - mistakes[0] for count in mistakes[1:]), strict=True)
        common.row(name, mistakes[0], ", ".join(f"{each} {n:+}" for each, n in more if n))


if __name__ == "__main__":
    main()
