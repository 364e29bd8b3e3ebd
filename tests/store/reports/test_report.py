import csv
import io
import re
from datetime import date, datetime, timezone
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sorter.core.errors import InputError
from sorter.core.items import CLUMP, REASONS
from sorter.store.events import Changed, Described
from sorter.store.reports.page import as_page
from sorter.store.reports.report import file_name
from sorter.store.reports.spreadsheet import as_csv
from sorter.store.reports.tables import lot_table, tables
from tests.lines import sorter, sorter_json, write_line
from tests.store.reports.shift import NOON_S, Shift, used

EVERY = {"days": (None, None)}


@pytest.fixture
def shift(tmp_path):
    return Shift(tmp_path / "data/store")


def one_lot(shift, name="B-1042", operator="Ana", defect="mouldy"):
    shift.begin(name, operator)
    shift.record(used(item_g=0.5), Changed(operator, "start"))
    shift.sort("good", 880)
    shift.sort("chipped", 20)
    shift.sort(defect, 90, "reject", volume_mm3=50, missed=10)
    shift.counts.confirmed["reject"] = shift.counts.ejected["reject"] - 3
    shift.add_time("running", 3000)
    shift.add_time("faulted", 600)
    shift.begin()


def rows_of(report, **options):
    text = as_csv(report, **options).decode()
    assert text.startswith("\ufeff") and text.count("\n") == text.count("\r\n") == len(report["lots"]) + 1
    return list(csv.DictReader(io.StringIO(text[1:]), delimiter=";" if options else ","))


def test_a_lot_has_its_grades_defects_yield_weight_ejections_and_downtime(shift):
    one_lot(shift)
    report = shift.report()
    [lot] = report["lots"]
    assert (lot["id"], lot["name"], lot["operator"], lot["items"], lot["yield_percent"]) == (
        1,
        "B-1042",
        "Ana",
        1000,
        90,
    )
    assert (lot["weight_kg"], lot["accepted_kg"], lot["yield_by_weight_percent"]) == (0.475, 0.45, 94.737)
    assert lot["outlets"] == {
        "reject": {"commanded": 90, "confirmed": 87, "unconfirmed": 3, "missed": 10, "kg": 0.0225}
    }
    assert lot["classes"]["mouldy"] == {"items": 100, "accepted": 0} and lot["classes"]["chipped"]["accepted"] == 20
    assert (lot["running_s"], lot["downtime_s"], lot["recipes"][0]["model_hash"]) == (3000, 600, "beef12")
    assert report["total"].items() <= lot.items() and report["lanes"] == {"reject": [0, 100]}
    assert "10 items missed" in report["notes"][0] and "clock" not in str(report["notes"])


def test_every_label_has_its_count_and_a_reason_has_its_words(shift):
    for items, label in enumerate((CLUMP, "long_mm", "a label of tomorrow"), 1):
        shift.sort(label, items, "reject")
    [rows] = [table.rows for table in tables(shift.report()) if table.title == "Classes and reasons"]
    assert [(row[0], row[-1]) for row in rows] == [("a label of tomorrow", "3"), ("length", "2"), (REASONS[CLUMP], "1")]


def test_a_lot_in_which_the_line_was_cleaned_or_taught_says_so(shift):
    shift.sort("good", 50)
    assert "teach" not in str(shift.report()["notes"])
    shift.add_time("cleaning", 40)
    shift.sort("teaching", 200, "reject")
    cleaned, taught, *_ = shift.report()["notes"]
    assert "40 s unsorted" in cleaned and "200 items were ejected in teach mode" in taught


def test_a_sensor_that_saw_nothing_differs_from_no_sensor(shift):
    shift.counts.confirmed["reject"] = 0
    for _ in range(2):
        shift.begin("Lot")
        shift.sort("mouldy", 5, "reject")
        shift.sort("stone", 5, "foreign")
    outlets = shift.report()["total"]["outlets"]
    assert (outlets["reject"]["confirmed"], outlets["reject"]["unconfirmed"]) == (0, 5)
    assert outlets["foreign"]["confirmed"] is None


@pytest.mark.parametrize(
    ("recipes", "lot_g", "kg"),
    [
        ([used()], None, None),
        ([used(item_g=1), used(item_g=2, version="b2")], None, 2),
        ([used(item_g=1), used("peas", item_g=2)], None, None),
        ([used(item_g=1), used("peas", item_g=2)], 3, 3),
    ],
)
def test_a_weight_is_shown_only_where_one_usual_item_is_known(shift, recipes, lot_g, kg):
    shift.record(*recipes, Described(item_g=lot_g))
    shift.sort("good", 1000)
    report = shift.report()
    assert report["total"]["weight_kg"] == kg and ("No weight" in str(report["notes"])) == (kg is None)
    one_lot(shift)
    assert shift.report(**EVERY)["total"]["weight_kg"] == (kg and kg + 0.475)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.sampled_from(["", "save", "late"])), max_size=6))
def test_each_item_is_in_the_lot_that_was_open_as_it_landed_however_late_the_cut_is_saved(tmp_path_factory, lots):
    shift, saved = Shift(tmp_path_factory.mktemp("store")), 0
    for number, (landed, on_the_way, saving) in enumerate(lots):
        shift.begin(f"L{number}")
        shift.sort(f"class {number}", landed, "reject" if number % 2 else None)
        shift.counts.seen += on_the_way - shift.counts.on_the_way
        shift.counts.on_the_way = on_the_way
        shift.add_time("running", 10)
        if saving:
            shift.save(entries=(saved := 2 * number + 2 if saving == "save" else saved))
    found = [lot for lot in shift.report(**EVERY)["lots"] if lot["name"].startswith("L") and " " not in lot["name"]]
    assert [(lot["items"], lot["running_s"]) for lot in found] == [(landed, 10) for landed, _, _ in lots]
    for number, lot in enumerate(found):
        classes = {name: each["items"] for name, each in lot["classes"].items()}
        assert classes == ({f"class {number}": lot["items"]} if lot["items"] else {})
        assert lot["on_the_way"] == (0 if lot["ended"] else lots[-1][1])


@pytest.mark.parametrize("synchronised", [True, False, None])
def test_a_lot_goes_on_after_a_power_cut_and_an_unset_clock_is_flagged(shift, synchronised):
    shift.begin("Night", "Ana")
    shift.record(used())
    shift.sort("good", 50)
    shift.counts.seen, shift.counts.on_the_way = 54, 4
    shift.add_time("running", 100)
    shift.save()
    after = Shift(shift.folder, "second", NOON_S + 1000 if synchronised else 5, synchronised)
    after.record(used())
    after.sort("good", 6)
    after.add_time("running", 10)
    report = after.report()
    [lot], notes = report["lots"], " ".join(report["notes"])
    assert (lot["name"], lot["items"], lot["lost"], lot["crashes"], len(lot["recipes"])) == ("Night", 60, 4, 1, 1)
    [reasons] = [table.rows for table in tables(report) if table.title == "Classes and reasons"]
    assert reasons == [("good", "56", "93.33 %", "56", "0"), ("(lost)", "4", "6.67 %", "0", "4")]
    assert (lot["running_s"], lot["downtime_s"]) == (110, 900 if synchronised else 0) and "power cut" in notes
    assert lot["synchronised"] is bool(synchronised) and ("not synchronised" in notes) != lot["synchronised"]
    assert rows_of(report)[0]["Clock synchronised"] == ("yes" if synchronised else "no")


def test_the_wait_between_lots_is_no_lot_but_product_sorted_in_it_is(shift):
    one_lot(shift, "First")
    shift.add_time("stopped", 5000)
    one_lot(shift, "Second")
    shift.sort("good", 1)
    one_lot(shift, "Third")
    lots = shift.report(**EVERY)["lots"]
    assert [(lot["id"], lot["name"]) for lot in lots] == [(1, "First"), (2, "Second"), (3, "Lot 3"), (4, "Third")]
    assert [lot["downtime_s"] for lot in lots] == [600, 600, 0, 600]


def test_lots_are_chosen_by_name_number_or_day(shift):
    for name in ("Early", "3", "Unset clock", "early", "Late"):
        unset = name == "Unset clock"
        shift.wall_s, shift.synchronised = shift.wall_s + (86_400 if name in ("3", "Late") else 0), not unset
        shift.wall_s, kept_s = 0 if unset else shift.wall_s, shift.wall_s
        shift.begin(name)
        shift.wall_s = kept_s

    def ids(**choice):
        return [lot["id"] for lot in shift.report(**choice)["lots"]]

    day = date.fromtimestamp(NOON_S + 86_400)
    assert (ids(), ids(name="EARLY "), ids(name="3"), ids(id=3), ids(name="4")) == ([5], [1, 4], [2], [3], [4])
    assert (ids(days=(day, day)), ids(days=(day, date.max)), ids(last=2)) == ([2, 3, 4], [2, 3, 4, 5], [4, 5])
    nothing = shift.report(days=(date.min, date(1960, 1, 1)))
    assert not rows_of(nothing) and "No lots" in as_page(nothing)
    with pytest.raises(InputError, match="no lot 'Erly'"):
        ids(name="Erly")


def test_a_night_shift_is_in_the_next_days_report_and_every_lot_can_be_paged_to(shift):
    for name, hours in (("Day", 10), ("Night", 8), ("Morning", 1)):
        shift.begin(name)
        shift.add_time("running", hours * 3600)

    def names(**choice):
        return [lot["name"] for lot in shift.report(**choice)["lots"]]

    assert names(since=datetime(2023, 11, 16, tzinfo=timezone.utc)) == ["Night", "Morning"]
    assert (names(since=datetime.min), names(since=datetime.max)) == (["Day", "Night", "Morning"], ["Morning"])
    assert [names(last=1, before=before) for before in (3, 2, 1)] == [["Night"], ["Day"], []]


def test_a_report_on_several_lots_says_which_one_leaked(shift):
    for name, leaked_mm in (("Sound", 0), ("Leaky", 0.3), ("Fine", 0)):
        shift.begin(name)
        shift.sort("good", 5)
        shift.counts.leaked_mm += leaked_mm
    report = shift.report(**EVERY)
    assert report["notes"][0].startswith("1 mm of belt passed unsorted in Leaky (no. 2),")
    table = lot_table(report["lots"])
    assert [row[table.heads.index("Unsorted")] for row in table.rows] == ["0 mm", "1 mm", "0 mm"]
    assert re.search(r"<time>2023-11-1\d</time> <time>\d\d:\d\d:00</time>", as_page(report))


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *((name, f"'{name}") for name in ("=1+1", "+x", "-x", "@SUM(A1)", " =A1", "007", "1-2", "1E5", "MAR1", "true")),
        *((name, name) for name in ("B-1042", 'Maïs, "doux"; 玉米', "Lot 2", "Marta 2")),
        ("a;=cmd|x,@y", "a;'=cmd|x,'@y"),
        ("two\r\n=lines\t", "two =lines "),
    ],
)
def test_a_name_stays_text_in_the_csv(shift, name, cell):
    one_lot(shift, name, name, name)
    report = shift.report()
    for row in (*rows_of(report), *rows_of(report, decimal_comma=True)):
        assert row["Lot"] == row["Operator"] == cell and row["Items"] == "1000"
        assert [value for key, value in row.items() if key.startswith("Class: ")].count("100") == 1
    assert rows_of(report, decimal_comma=True)[0]["Estimated kg"] == "0,475"


def test_a_name_stays_text_in_the_page_and_in_a_file_name(shift):
    name = '../</title><script>alert("é{0}")</script>'
    shift.record(used(name))
    shift.sort(name, 5, name)
    shift.record(Described(name, name), Changed(name, name, name, name))
    report, tags, texts = shift.report(), set(), []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(as_page(report))
    assert "script" not in tags and sum(name in text for text in texts) >= 10
    assert file_name(report, ".csv") == "lot-1-title-script-alert-e-0-script.csv"


def test_a_report_is_saved_in_a_language_with_its_numbers_and_names_as_they_were_typed(shift, tmp_path):
    line = ("--config", write_line(tmp_path))
    one_lot(shift, name="Stop", operator="running", defect="not sure")
    shift.save(closed=True)
    sorter("report", "--language", "es", "--html", tmp_path / "a.html", "--csv", tmp_path / "a.csv", *line)
    page = (tmp_path / "a.html").read_text()
    for words in ('lang="es"', "Informe de lote: <bdi>Stop<", "90,00 % en número", ">1.000<", "10 piezas no salieron"):
        assert words in page
    assert ">running<" in page and ">not sure<" in page and ">en marcha<" in page and ">marcha<" in page
    assert "Número de lote,Lote,Operador" in (tmp_path / "a.csv").read_text()
    assert "Use one of: en, es, zh" in sorter("report", "--language", "fr", "--csv", tmp_path, *line, status=2).stderr


def test_the_commands_read_lots_with_no_daemon(shift, tmp_path):
    line = ("--config", write_line(tmp_path))
    assert "Nothing is stored" in sorter("report", *line, status=1).stderr
    one_lot(shift)
    shift.save(closed=True)
    text = sorter("report", *line).stdout
    assert "90.00 % by count, 94.74 % by weight" in text and "Ana" in text and "beef12" in text
    found = sorter_json("report", "b-1042", "--html", tmp_path, "--csv", tmp_path / "a.csv", "--item-g", 1, *line)
    assert found["total"]["weight_kg"] == 0.95 and found["files"][0] == str(tmp_path / "lot-1-B-1042.html")
    assert "0.950 kg" in (tmp_path / "lot-1-B-1042.html").read_text() and b",0.95," in (tmp_path / "a.csv").read_bytes()
    assert "ends in .csv" in sorter("report", "--csv", line[1], *line, status=2).stderr
    listed = sorter("lot", "list", *line).stdout
    assert max(map(len, listed.splitlines())) <= 80
    assert "B-1042" in listed and "Lot 2" in sorter("lot", *line).stdout
    assert "No daemon" in sorter("lot", "start", "Next", *line, status=1).stderr
