import csv
import io

from sorter.store.reports.page import as_page
from sorter.store.reports.spreadsheet import as_csv
from sorter.store.reports.tables import as_text, tables
from tests.store.reports.shift import Shift


def measure(shift, part, items, accepted):
    shift.sort("clean", items)
    shift.add(("measured", part), items)
    shift.add(("measured_accepted", part), accepted)


def test_each_lot_has_its_own_sizes_and_colours_in_every_form_of_the_report(tmp_path):
    shift = Shift(tmp_path)
    measure(shift, "long_mm 10 11", 30, 30)
    measure(shift, "long_mm 9.5 10", 10, 4)
    shift.begin("second", None, None)
    measure(shift, "long_mm 10 11", 5, 5)
    measure(shift, "green_red -5 0", 5, 5)
    report = shift.report(last=2)

    assert report["lots"][0]["distribution"] == {
        "long_mm": [
            {"from": 9.5, "to": 10, "items": 10, "accepted": 4},
            {"from": 10, "to": 11, "items": 30, "accepted": 30},
        ]
    }
    lengths = next(table for table in tables(report) if table.title == "Length, mm")
    assert [row.split() for row in as_text(lengths)] == [
        ["Length,", "mm", "Items", "measured", "Share", "Accepted"],
        ["9.5", "to", "10", "10", "22.22", "%", "4"],
        ["10", "to", "11", "35", "77.78", "%", "35"],
    ]
    assert "<h2>Green to red (a*)</h2>" in as_page(report)
    rows = list(csv.DictReader(io.StringIO(as_csv(report).decode("utf-8-sig"))))
    assert [(row["Length, mm: 9.5 to 10"], row["Green to red (a*): -5 to 0"]) for row in rows] == [
        ("10", "0"),
        ("0", "5"),
    ]
