import ast
import re
from pathlib import Path

import pytest

from sorter.core import alarms
from sorter.core.catalogues import SHIPPED, Languages, own_catalogues, read_catalogue
from sorter.core.language import ENGLISH, PLACEHOLDER
from tests.lines import make_line, sorter, sorter_json
from tests.messages import PACKAGE, PAGE, required

CODES = ("es", "zh")
HEADER = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=utf-8\\n"\n\n'
JAVASCRIPT = re.compile(r"""//.*?$|/\*.*?\*/|[(=] ?/[^\n]+?/[gi]*[;,).]|(["'`])(?P<text>(?:\\.|.)*?)\1""", re.S | re.M)
"""A comment, a regular expression or a string."""


@pytest.fixture(scope="module")
def shipped():
    languages = Languages(Path("/nowhere/line.toml"))
    assert not languages.problems, "A translation has other placeholders than its English."
    return languages


def with_own(folder, name, text):
    own_catalogues(folder / "line.toml").mkdir()
    (folder / "locale" / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Languages(folder / "line.toml")


@pytest.mark.parametrize("code", CODES)
def test_every_text_of_the_page_the_alarms_and_the_reports_is_translated(shipped, code):
    catalogue = read_catalogue(SHIPPED / f"{code}.po")
    translated = {(each.context, each.id) for each in catalogue if each.id and each.string and all(each.string)}
    assert not [text for text in required() if text not in translated], "Run bin/messages, and translate those."
    assert not [text for text in translated - set(required()) if not text[0]], "Run bin/messages to drop those."
    assert shipped.by_code[code].line_messages.keys() == shipped.by_code["es"].line_messages.keys()


def test_the_line_still_says_what_the_catalogues_take_it_to(shipped):
    trees = (ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py"))
    source = "\0".join(str(node.value) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    sentences = {part for said in shipped.by_code["es"].line_messages for part in re.split(r"\{.*?\}|\. ", said)}
    assert not [part for part in sentences if len(part.split()) > 5 and part.strip(" .") not in source]


def test_the_page_has_no_words_outside_the_catalogues():
    known = {each for _, text in required() for each in ([text] if isinstance(text, str) else text)}
    known |= {"Content-Type", "Content-Disposition", "Escape", "Enter", "Sorter", "note halt", "bold 17px sans-serif"}
    prose = re.compile(r"^[A-Z][a-z]+\b(?!\d)|[a-z]{2,} [a-z]{2,}|^ [a-z]{3,}|[a-z]{4,} $")
    loose = []
    for path in PAGE:
        for token in JAVASCRIPT.finditer(path.read_text()):
            text = re.sub(r"\$\{.*?\}(?![^{]*\})", "\0", token["text"] or "", flags=re.S)
            if text not in known and prose.search(text):
                loose.append(f"{path.name}: {token[0]}")
    assert not loose, "\n".join(["Put these in t().", *loose])


@pytest.mark.parametrize("code", CODES)
def test_each_alarm_is_recognised_with_its_figures(shipped, code):
    t = shipped.choose([code])
    for alarm in alarms.TABLE:
        places = dict(PLACEHOLDER.findall(alarm.fact))
        figures = {name: 7 if spec else f"<{name}>" for name, spec in places.items()}
        fact = t.message(alarm(**figures).fact)
        wanted = PLACEHOLDER.split(t.line_messages.get(alarm.fact, alarm.fact))[::3]
        assert all(words in fact for words in wanted) and "{" not in fact, alarm.code
        assert all(str(figure) in fact for figure in figures.values()), alarm.code


def test_the_lines_own_words_in_an_alarm_are_translated_and_a_users_are_not(shipped):
    t = shipped.choose(["es"])
    alarm = alarms.NO_CONTACT(device='outlet "the drive" (unit 1 on bus "start")', problem="it is busy (exception 6)")
    assert t.message(f"The line is faulted, and needs a reset. {alarm}").startswith(
        'La línea está en fallo y hay que rearmarla. Sin contacto con la salida "the drive" '
        '(unidad 1 del bus "start"): está ocupado (excepción 6). No tiene corriente'
    )
    assert t.message(alarms.NOISY_BUS(bus="1.5", percent=2.5).fact).startswith('En el bus "1.5" falla el 2,5 %')
    why = "3 frames never came. Check the link's speed, or raise camera.buffers"
    assert "no llegaron 3 imágenes. Revise" in t.message(alarms.LOST_FRAMES(why=why).fact)
    assert t.message("No such words. Log in first.") == "No such words. Inicie sesión primero."


@pytest.mark.parametrize(
    ("wanted", "code", "number"),
    [
        ("fr,es-ES,en", "es", "12.345,7"),
        ("es,en-GB,es-MX", "es", "12,345.7"),
        ("zh-Hans-XX", "zh", "12,345.7"),
        ("en-DE,es", "en", "12,345.7"),
        ("../x,,\0,*", "en", "12,345.7"),
    ],
)
def test_the_first_language_that_there_is_is_chosen_with_its_regions_numbers(shipped, wanted, code, number):
    t = shipped.choose(wanted.split(","))
    assert (t.code, t.number(12345.67, 1)) == (code, number)


def test_a_builders_catalogue_has_its_own_plurals_and_the_rest_stays_english(tmp_path):
    forms = "".join(f'msgstr[{index}] "{{count}} sztuk{end}"\n' for index, end in enumerate(["a", "i", ""]))
    t = with_own(tmp_path, "pl.po", f'{HEADER}msgid "{{count}} item"\nmsgid_plural "{{count}} items"\n{forms}')
    t = t.choose(["pl-PL"])
    counted = [t.plural("{count} item", "{count} items", count) for count in (1, 2, 5, 112, 322, 201)]
    assert counted == ["1 sztuka", "2 sztuki", "5 sztuk", "112 sztuk", "322 sztuki", "201 sztuk"]
    assert (t.name, t("Stop"), ENGLISH("{a}", a="{b}")) == ("Polski", "Stop", "{b}")


def test_a_builders_words_replace_the_shipped_ones(tmp_path):
    own = f'{HEADER}msgid "Stop"\nmsgstr "Alto"\n\n#, fuzzy\nmsgid "Start"\nmsgstr "?"\n\nmsgid "Lot"\nmsgstr ""\n'
    t = with_own(tmp_path, "es.po", own).choose(["es"])
    assert (t("Stop"), t("Start"), t("Lot")) == ("Alto", "Marcha", "Lote")


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("es.po", f'{HEADER}msgid "To {{outlet}}"\nmsgstr "A {{salida}}"\n', r"es.po:4: .* Use these: \{outlet\}"),
        ("es.po", f'{HEADER}msgid "Stop"\nmsgstr "Alto"\nwhat?\n', "es.po:6: is not a line"),
        ("es.po", 'msgid "Stop"\nmsgstr "Ñ"'.encode("latin-1"), "UTF-8"),
        ("es.po", 'msgid ""\nmsgstr "Plural-Forms: nplurals=2; plural=n/0;\\n"', "Plural-Forms"),
        ("es.po", 'msgid ""\nmsgstr "Plural-Forms: nplurals=x; plural=0;\\n"', "header"),
        ("es.po", f'{HEADER}msgctxt "line"\nmsgid "{{a}} {{a}}"\nmsgstr "{{a}}"', "no such message"),
        ("spanish.po", HEADER, "not the code of a language"),
    ],
)
def test_a_bad_catalogue_is_named_and_left_out(tmp_path, name, text, problem):
    languages = with_own(tmp_path, name, text)
    assert re.search(problem, *languages.problems) and languages.choose(["es"])("Stop") == "Paro"


def test_a_builder_starts_from_a_blank_catalogue_and_has_it_checked(tmp_path):
    line = make_line(tmp_path).source.path
    path = Path(sorter_json("language", "add", "pt-br", "--config", line)["path"])
    path.write_text(path.read_text().replace('msgid "Stop"\nmsgstr ""', 'msgid "Stop"\nmsgstr "Parar"'))
    assert sorter_json("language", "list", "--config", line)[-1] == {
        "code": "pt-BR",
        "name": "Português (Brasil)",
        "messages": 1,
    }
    assert "exists already" in sorter("language", "add", "pt_BR", "--config", line, status=2).stderr
