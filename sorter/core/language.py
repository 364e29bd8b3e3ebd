"""Words and numbers in a person's language. The line itself speaks English, in its logs, its store and its status."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

PLACEHOLDER = re.compile(r"\{(\w+)(:[^{}]*)?\}")
"""A name in braces. In a message of the line, one with a format is a number."""
PLURAL_COUNTS = range(200)
"""Every language's rule repeats from 100 on."""

_OWN_WORDS = frozenset({"device", "fault", "light", "limit", "problem", "state", "what", "where", "why", "seen"})
"""The placeholders that the line fills with words of its own. The others may hold what a user typed."""
_SENTENCE_END = re.compile(r"(?<=[.?])\s+")
_LONGEST_MESSAGE, _MOST_SENTENCES = 1000, 12


class _Reading(NamedTuple):
    text: str
    recognised: int
    """How many characters of the English were a message's own."""


class _Template(NamedTuple):
    pattern: re.Pattern[str]
    numbers: set[str]
    translation: str


@dataclass(frozen=True, eq=False)
class Language:
    """With nothing given, English. What its catalogue lacks stays English."""

    code: str = "en"
    name: str = "English"
    locale: str = "en"
    """As a browser names it. It may have a region that the catalogue lacks, such as es-MX."""
    texts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The page's and the reports', each in all its plural forms."""
    line_messages: Mapping[str, str] = field(default_factory=dict)
    plural_forms: Sequence[int] = ()
    """Which form goes with each of `PLURAL_COUNTS`."""
    symbols: Mapping[int, str] = field(default_factory=dict)
    """What stands for the English decimal point and separator of thousands."""

    def __call__(self, text: str, /, **values: object) -> str:
        """Give `text` as a literal, since that is how it is found for the catalogues."""
        return _filled(self.texts[text][0] if text in self.texts else text, values)

    def plural(self, singular: str, plural: str, count: int, /, **values: object) -> str:
        text = singular if count == 1 else plural
        if singular in self.texts:
            text = self.texts[singular][self.plural_forms[int(count if count < 100 else 100 + count % 100)]]
        return _filled(text, {**values, "count": self.number(count)})

    def number(self, value: float, decimals: int = 0) -> str:
        english = f"{value:,.{decimals}f}"
        return english.translate(self.symbols) if self.symbols else english

    def message(self, said: str) -> str:
        """Translates what the line has said or stored, such as an alarm with its figures filled in."""
        if not self.line_messages or len(said) > _LONGEST_MESSAGE or len(_SENTENCE_END.findall(said)) > _MOST_SENTENCES:
            return said
        return _translated(self, said).text

    def in_region(self, locale: str, decimal: str, thousands: str) -> "Language":
        return replace(self, locale=locale, symbols=str.maketrans({".": decimal, ",": thousands}))


ENGLISH = Language()


def _filled(text: str, values: Mapping[str, object]) -> str:
    return PLACEHOLDER.sub(lambda place: str(values[place[1]]), text) if values else text


@lru_cache(maxsize=1024)
def _translated(language: Language, said: str) -> _Reading:
    """As one message, or as several in a row: whichever leaves the least of it unrecognised."""
    readings = [_as_one_message(language, said)]
    for gap in _SENTENCE_END.finditer(said):
        start, rest = _as_one_message(language, said[: gap.start()]), _translated(language, said[gap.end() :])
        space = "" if start.text.endswith("。") and gap[0] == " " else gap[0]
        readings.append(_Reading(start.text + space + rest.text, start.recognised + rest.recognised))
    return max(readings, key=lambda reading: reading.recognised)


@lru_cache(maxsize=1024)
def _as_one_message(language: Language, said: str) -> _Reading:
    if said in language.line_messages:
        return _Reading(language.line_messages[said], len(said))
    for pattern, numbers, translation in _templates(language):
        if found := pattern.fullmatch(said):
            values = found.groupdict()
            recognised = len(said) - sum(map(len, values.values()))
            for name in numbers:
                values[name] = values[name].translate(language.symbols)
            for name in _OWN_WORDS & values.keys():
                values[name], more = _translated(language, values[name])
                recognised += more
            return _Reading(_filled(translation, values), recognised)
    return _Reading(said, 0)


@lru_cache(maxsize=16)
def _templates(language: Language) -> list[_Template]:
    """Those with the most words of their own first, as they are the least likely to match by chance."""
    templates = []
    for english in sorted(language.line_messages, key=lambda each: -len(PLACEHOLDER.sub("", each))):
        pattern, numbers, rest = "", set(), 0
        for place in PLACEHOLDER.finditer(english):
            name, is_number = place[1], place[2]
            pattern += re.escape(english[rest : place.start()]) + f"(?P<{name}>{'[-+0-9.]+' if is_number else '.+?'})"
            numbers |= {name} if is_number else set()
            rest = place.end()
        if pattern:
            whole = re.compile(pattern + re.escape(english[rest:]), re.DOTALL)
            templates.append(_Template(whole, numbers, language.line_messages[english]))
    return templates
