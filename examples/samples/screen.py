"""A screenshot of a list of documents, and crops of one of its buttons and of a ticked box."""

from coherency_rs.demo.sketch import Sketch

from examples.samples.common import save

INK, BLUE, PALE = "#222831", "#2667c9", "#9db9e4"
#: Each document's name, whether it is ticked, and whether its Save button is enabled.
ROWS = (
    ("Budget 2026", True, True),
    ("Floor plan", False, False),
    ("Meeting notes", True, True),
    ("Price list", False, False),
    ("Travel costs", True, False),
)


def write() -> None:
    screen = Sketch(560, 330)
    screen.box(0, 0, 560, 330, "#f4f5f7")
    screen.box(0, 0, 560, 34, "#39424e")
    screen.text(280, 17, "Documents", 15, "white")
    for row, (name, ticked, enabled) in enumerate(ROWS):
        y = 70 + 56 * row
        screen.box(12, y + 27, 548, y + 28, "#dcdfe4")
        screen.box(40, y - 10, 60, y + 10, INK, 4)
        screen.box(42, y - 8, 58, y + 8, "white", 2)
        if ticked:
            screen.line([(45, y), (49, y + 4), (55, y - 5)], 2.4, BLUE)
        screen.text(160, y, name, 15, INK)
        for x, word, paint in (300, "Save", BLUE if enabled else PALE), (420, "Send", BLUE):
            screen.box(x, y - 14, x + 84, y + 14, paint, 6)
            screen.text(x + 42, y, word, 15, "white")
    pixels = screen.pixels()[..., :3]
    save(pixels, "screen.png")
    save(pixels[52:88, 296:388], "save.png")
    save(pixels[56:84, 36:64], "ticked.png")
