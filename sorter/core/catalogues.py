"""Reads gettext catalogues: the shipped ones, and a builder's. It is the one file that imports Babel."""

import gettext
import io
import re
from collections.abc import Iterable
from contextlib import redirect_stdout, suppress
from functools import lru_cache
from pathlib import Path

from babel import Locale, UnknownLocaleError
from babel.messages import Catalog, Message
from babel.messages.pofile import PoFileError, read_po, write_po
from babel.numbers import get_decimal_symbol, get_group_symbol

from sorter.core.alarms import BAD_CATALOGUE, Alarm
from sorter.core.errors import InputError
from sorter.core.files import read_text
from sorter.core.language import ENGLISH, PLACEHOLDER, PLURAL_COUNTS, Language

SHIPPED = Path(__file__).parents[1] / "locale"
OF_THE_LINE = "line"
"""The context of what the daemon says, which is recognised in its English form."""

_IDLE_HEADERS = re.compile(rb'^"(Project-Id|Report-Msgid|POT?-|Last-Translator|Language-Team|Generated-By).*\n', re.M)


def own_catalogues(line: Path) -> Path:
    return line.with_name("locale")


class Languages:
    """A builder's catalogue adds a language, or replaces entries of a shipped one. A bad one is left out whole."""

    def __init__(self, line: Path) -> None:
        self.by_code = {ENGLISH.code: ENGLISH}
        self.problems: list[str] = []
        for folder in (SHIPPED, own_catalogues(line)):
            for path in sorted(folder.glob("[!.]*.po")):
                try:
                    language = _read_language(path, self.by_code)
                    self.by_code[language.code] = language
                except InputError as error:
                    self.problems.append(str(error))

    def alarms(self) -> list[Alarm]:
        return [BAD_CATALOGUE(problem=problem) for problem in self.problems]

    def choose(self, wanted: Iterable[str]) -> Language:
        """The first that there is a catalogue for, or else English. A later one may add its region."""
        locales = list(filter(None, map(_locale_of, wanted)))
        for locale in locales:
            same = [each for each in locales if each.language == locale.language]
            codes = (_code_of(locale), f"{locale.language}-{locale.territory}", locale.language)
            language = next((self.by_code[code] for code in codes if code in self.by_code), None)
            if language and language.code.partition("-")[0] == "en":
                return language
            if language:
                return _in_region(language, next((each for each in same if each.territory), locale))
        return ENGLISH


def blank_catalogue(code: str) -> tuple[str, bytes]:
    """The name and the text of a file that has every message, for a translator to fill in."""
    blank = Catalog(_known_locale(code, code), header_comment="", fuzzy=False)
    for message in read_catalogue(SHIPPED / "es.po"):
        if message.id:
            blank.add(message.id, context=message.context)
    return f"{blank.locale}.po", catalogue_text(blank)


def catalogue_text(catalogue: Catalog) -> bytes:
    for message in catalogue:
        message.flags &= {"fuzzy"}  # Babel takes any % for a placeholder.
    write_po(text := io.BytesIO(), catalogue, width=0, no_location=True, ignore_obsolete=True)
    return _IDLE_HEADERS.sub(b"", text.getvalue()).strip() + b"\n"


def read_catalogue(path: Path) -> Catalog:
    locale = _known_locale(path.stem, path)
    try:
        with redirect_stdout(io.StringIO()):
            return read_po(io.StringIO(read_text(path)), locale, abort_invalid=True)
    except PoFileError as error:
        raise InputError(f"{path}:{error.lineno + 1}: is not a line of a gettext catalogue. Correct it.") from None
    except (ValueError, LookupError, UnknownLocaleError) as error:
        raise InputError(f"{path}: is not a gettext catalogue: {error}. Check its header.") from None


def _read_language(path: Path, earlier: dict[str, Language]) -> Language:
    catalogue, locale = read_catalogue(path), _known_locale(path.stem, path)
    code = _code_of(locale)
    before = earlier.get(code) or earlier.get(locale.language, ENGLISH)
    texts, line_messages = dict(before.texts), dict(before.line_messages)
    for message in catalogue:
        english, forms = _strings(message.id), _strings(message.string)
        if message.id and forms and all(forms) and not message.fuzzy:
            _check_placeholders(path, message)
            if message.context == OF_THE_LINE:
                line_messages[english[0]] = forms[0]
            else:
                texts[english[0]] = forms
    plural_forms = _plural_forms(path, catalogue)
    # A form that a text lacks is its last, as where a builder's rule has more forms than the shipped texts.
    texts = {text: [*forms, *[forms[-1]] * (1 + max(plural_forms) - len(forms))] for text, forms in texts.items()}
    name = locale.get_display_name() or code
    return Language(code, name[0].upper() + name[1:], code, texts, line_messages, plural_forms)


def _check_placeholders(path: Path, message: Message) -> None:
    """A plural form may leave out `count`, as in "one item"."""
    names = [place[1] for place in PLACEHOLDER.finditer(_strings(message.id)[0])]
    needed = set(names) - ({"count"} if message.pluralizable else set())
    if message.context == OF_THE_LINE and (len(set(names)) < len(names) or not all(map(str.isidentifier, names))):
        raise InputError(f"{path}:{message.lineno}: the line has no such message. Leave each msgid as it was.")
    for form in _strings(message.string):
        if not needed <= {place[1] for place in PLACEHOLDER.finditer(form)} <= set(names):
            wanted = ", ".join(f"{{{name}}}" for name in names) or "none"
            raise InputError(f"{path}:{message.lineno}: the translation has other placeholders. Use these: {wanted}.")


def _plural_forms(path: Path, catalogue: Catalog) -> list[int]:
    with suppress(ValueError, ArithmeticError, SyntaxError):
        forms = list(map(gettext.c2py(catalogue.plural_expr), PLURAL_COUNTS))
        if 0 <= min(forms) <= max(forms) < catalogue.num_plurals <= 6:
            return forms
    raise InputError(f"{path}: its Plural-Forms are wrong. Remove that line of its header, to use the usual ones.")


def _strings(given: str | Iterable[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _known_locale(code: str, source: object) -> Locale:
    if not (locale := _locale_of(code)):
        raise InputError(f'{source}: "{code}" is not the code of a language. Use one such as fr or pt_BR.')
    return locale


@lru_cache(maxsize=64)
def _locale_of(code: str) -> Locale | None:
    """Without its region, if that is not known."""
    code = code.strip().replace("-", "_")[:35]
    for name in (code, code.partition("_")[0]):
        with suppress(ValueError, UnknownLocaleError):
            return Locale.parse(name)
    return None


def _code_of(locale: Locale) -> str:
    return "-".join(filter(None, (locale.language, locale.script, locale.territory)))


@lru_cache(maxsize=16)
def _in_region(language: Language, locale: Locale) -> Language:
    return language.in_region(_code_of(locale), get_decimal_symbol(locale), get_group_symbol(locale))
