"""The PDF that is printed for a calibration: the board, a gauge of the size at which it came out, and a grey page."""

import numpy as np

from sorter.vision.calibration_target import DOTS, SQUARE_MM, board_picture

PAPERS_MM = {"a4": (297.0, 210.0), "letter": (279.4, 215.9)}
PRINTED_PERCENT = (90, 105)

_CARD_MM = (85.6, 53.98)  # ID-1 of ISO/IEC 7810: a bank card.
_ROW_MM = 3.0
_POINTS_PER_MM = 72 / 25.4
_STEPS = (
    "Print all three pages in one go, at actual size, on matt paper.",
    "Page 1 is the board. Glue or tape it to something flat and stiff.",
    "Page 3 stands in for white paper where that is too bright for the camera.",
    "",
    "To see whether the printer has scaled the pages, lay a bank card into the corner below.",
    "Read the number of the row in which the slanted line comes out from under the card.",
    "The command asks for it. Between two rows, give a decimal such as 99.5.",
)


def printout(paper: str) -> bytes:
    size_mm = PAPERS_MM[paper]
    grey = f"0.6 g 10 10 {size_mm[0] - 20} {size_mm[1] - 20} re f"
    return _pdf(size_mm, [_board(size_mm), _gauge(), grey])


def _board(size_mm: tuple[float, float]) -> str:
    black, dot_mm = board_picture()[::-1] == 0, SQUARE_MM / DOTS
    left_mm, low_mm = (np.array(size_mm) - dot_mm * np.array(black.shape[::-1])) / 2
    runs = [
        f"{start} {row} {end - start} 1 re"
        for row, dots in enumerate(black)
        for start, end in np.flatnonzero(np.diff(dots, prepend=False, append=False)).reshape(-1, 2)
    ]
    return "\n".join([f"{dot_mm} 0 0 {dot_mm} {left_mm:.3f} {low_mm:.3f} cm", *runs, "f"])


def _gauge() -> str:
    """Printed at some percentage, the slanted line is a card's length from the corner in that percentage's row."""
    lines = [_text(30, 185 - 7 * row, 4.2, step) for row, step in enumerate(_STEPS)]
    lines += [f"1 0 0 1 60 50 cm 0.1 w 0 {_CARD_MM[1] + 6} m 0 0 l 70 0 l S", _text(25, 25, 4, "bank card")]
    slant = []
    for row, percent in enumerate(range(PRINTED_PERCENT[0], PRINTED_PERCENT[1] + 1)):
        x, y = 100 * _CARD_MM[0] / percent, 4 + row * _ROW_MM
        lines += [f"{x:.3f} {y} m 99 {y} l S", _text(100, y - 0.9, 2.6, str(percent))]
        slant.append(f"{x:.3f} {y} {'l' if row else 'm'}")
    return "\n".join([*lines, *slant, "S"])


def _text(x_mm: float, y_mm: float, height_mm: float, text: str) -> str:
    return f"BT /F {height_mm} Tf {x_mm} {y_mm:.1f} Td ({text}) Tj ET"


def _pdf(size_mm: tuple[float, float], pages: list[str]) -> bytes:
    """Each page is drawn in millimetres from its lower left corner."""
    box = " ".join(f"{each * _POINTS_PER_MM:.2f}" for each in size_mm)
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    font = "/Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R /ViewerPreferences << /PrintScaling /None >> >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
    ]
    for page in pages:
        stream = f"{_POINTS_PER_MM:.6f} 0 0 {_POINTS_PER_MM:.6f} 0 0 cm\n{page}"
        objects.append(f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {box}] {font} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
    text, index = "%PDF-1.6\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        index += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{each}\nendobj\n"
    return f"{text}{index}trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(text)}\n%%EOF\n".encode()
