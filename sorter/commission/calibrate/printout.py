"""The PDF that is printed for a calibration: the board, a gauge of the size at which it came out, and a grey page."""

from io import BytesIO

from PIL import Image, ImageDraw, ImageFont, PdfParser

from sorter.vision.calibration_target import DOTS, SQUARE_MM, board_picture

PAPERS_MM = {"a4": (297.0, 210.0), "letter": (279.4, 215.9)}
PRINTED_PERCENT = (90, 105)

_PX_PER_MM = 16  # Each of the board's dots is then a whole number of pixels.
_CARD_MM = (85.6, 53.98)  # ID-1 of ISO/IEC 7810: a bank card.
_CORNER_MM = (60, 50)
_ROW_MM = 3.0
_GREY, _MARGIN_PX = 153, 10 * _PX_PER_MM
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
    width_px, height_px = (round(side_mm * _PX_PER_MM) for side_mm in PAPERS_MM[paper])
    board, gauge, grey = (Image.new(mode, (width_px, height_px), "white") for mode in "11L")
    _draw_board(board)
    _draw_gauge(gauge)
    grey.paste(_GREY, (_MARGIN_PX, _MARGIN_PX, width_px - _MARGIN_PX, height_px - _MARGIN_PX))
    file = BytesIO()
    board.save(file, "PDF", save_all=True, append_images=[gauge, grey], resolution=25.4 * _PX_PER_MM)
    with PdfParser.PdfParser(f=file) as pdf:  # A viewer's print dialogue then starts at actual size.
        pdf.start_writing()
        pdf.root[b"ViewerPreferences"] = {"PrintScaling": PdfParser.PdfName("None")}
        pdf.write_obj(pdf.root_ref, pdf.root)
        pdf.write_xref_and_trailer()
    return file.getvalue()


def _draw_board(page: Image.Image) -> None:
    dot_px = round(SQUARE_MM / DOTS * _PX_PER_MM)
    board = Image.fromarray(board_picture().repeat(dot_px, axis=0).repeat(dot_px, axis=1) > 0)
    page.paste(board, ((page.width - board.width) // 2, (page.height - board.height) // 2))


def _draw_gauge(page: Image.Image) -> None:
    """Printed at some percentage, the slanted line is a card's length from the corner in that percentage's row."""
    draw = ImageDraw.Draw(page)

    def at(right_mm: float, up_mm: float) -> tuple[int, int]:
        """From the corner that the card is laid into."""
        return round((_CORNER_MM[0] + right_mm) * _PX_PER_MM), page.height - round((_CORNER_MM[1] + up_mm) * _PX_PER_MM)

    def write(place: tuple[int, int], height_mm: float, text: str) -> None:
        draw.text(place, text, font=ImageFont.load_default(height_mm * _PX_PER_MM), fill="black", anchor="lm")

    for row, step in enumerate(_STEPS):
        write(at(-30, 136 - 7 * row), 4.2, step)
    write(at(25, 26), 4, "bank card")
    draw.line([at(0, _CARD_MM[1] + 6), at(0, 0), at(70, 0)], "black", width=3)
    slant = []
    for row, percent in enumerate(range(PRINTED_PERCENT[0], PRINTED_PERCENT[1] + 1)):
        up_mm = 4 + row * _ROW_MM
        slant.append(at(100 * _CARD_MM[0] / percent, up_mm))
        draw.line([slant[-1], at(99, up_mm)], "black", width=3)
        write(at(100, up_mm), 2.6, str(percent))
    draw.line(slant, "black", width=3)
