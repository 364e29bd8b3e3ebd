"""A run's curves, as a table and a picture."""

import csv
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING

from sorter.training.plan import CurvePoint
from sorter.training.plots import Plot, Series, write_plots

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


def write_csv(path: Path, rows: Sequence["DataclassInstance"]) -> None:
    with path.open("w", newline="") as file:
        table = csv.DictWriter(file, [column.name for column in fields(rows[0])])
        table.writeheader()
        table.writerows(map(asdict, rows))


def write_curves(folder: Path, rows: Sequence[CurvePoint]) -> None:
    write_csv(folder / "curves.csv", rows)
    steps, checked = [row.step for row in rows], [row for row in rows if row.map50 is not None]
    scores = [
        Series(label, [row.step for row in checked], [getattr(row, column) for row in checked])
        for label, column in (("mAP50", "map50"), ("mAP50-95", "map50_95"))
    ]
    write_plots(
        folder / "curves.png",
        Plot("Loss", "step", "", [Series("loss", steps, [row.loss for row in rows])]),
        Plot("Accuracy on the held-out split", "step", "", scores, y_is_share=True),
        Plot("Learning rate", "step", "", [Series("rate", steps, [row.learning_rate for row in rows])]),
    )
