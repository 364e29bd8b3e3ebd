"""The evaluation as one HTML file, with its plots and pictures inside it."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2

from sorter.training.evaluate.mistakes import Mistakes, picture
from sorter.training.plots import Mark, Plot, Series, render

_LABELS = {"defects_removed": "Defects removed", "good_lost": "Good product lost", "graded_right": "Graded right"}


def write_report(path: Path, summary: dict[str, Any], mistakes: Sequence[Mistakes]) -> None:
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters["percent"] = lambda share: "-" if share is None else f"{share:.1%}"
    pages.filters["score"] = lambda score: "-" if score is None else f"{score:.3f}"
    pages.filters["base64"] = lambda data: b64encode(data).decode()
    page = pages.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8")).render(
        summary,
        threshold_plots=[render([plot]) for plot in _threshold_plots(summary)],
        speed_plots=[render([plot]) for plot in _speed_plots(summary["speeds"])],
        galleries=[(each, [picture(mistake.match) for mistake in each.worst]) for each in mistakes],
    )
    path.write_text(page, encoding="utf-8", errors="backslashreplace")


def _shares(rows: Sequence[dict[str, Any]], x: str) -> list[Series]:
    return [
        Series(label, [row[x] for row in rows], [row[f"{key}_share"] for row in rows])
        for key, label in _LABELS.items()
        if rows[0][f"{key}_share"] is not None
    ]


def _threshold_plots(summary: dict[str, Any]) -> Iterator[Plot]:
    rows, x, y = summary["thresholds"], "good_lost_share", "defects_removed_share"
    if summary["suggested"]:
        chosen = {"Now": summary["sorting"], "Suggested": summary["suggested"]}
        marks = [Mark(f"{name}: {row['confidence']:g}", row[x], row[y]) for name, row in chosen.items()]
        line = Series("Each confidence", [row[x] for row in rows], [row[y] for row in rows])
        yield Plot("The trade", _LABELS["good_lost"], _LABELS["defects_removed"], [line], marks, True, True)
    yield Plot("By confidence", "Confidence", "", _shares(rows, "confidence"), y_is_share=True)


def _speed_plots(rows: Sequence[dict[str, Any]]) -> Iterator[Plot]:
    if len(rows) > 1:
        speeds, x_label = [row["speed_mm_s"] for row in rows], "Belt speed, mm/s"
        yield Plot("Grading", x_label, "", _shares(rows, "speed_mm_s"), y_is_share=True)
        scores = {"mAP50": "map50", "mAP50-95": "map50_95"}
        yield Plot(
            "Boxes", x_label, "", [Series(name, speeds, [row[key] for row in rows]) for name, key in scores.items()]
        )
