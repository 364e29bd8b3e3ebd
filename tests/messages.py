"""Finds every text of the page, the reports and the alarms that the catalogues must have."""

import functools
import io

from babel.messages.extract import extract

from sorter.core.alarms import TABLE
from sorter.core.catalogues import OF_THE_LINE, SHIPPED
from sorter.core.language import PLACEHOLDER
from sorter.core.status import State
from sorter.store.reports.figures import ACCEPT, OFF
from sorter.store.reports.titles import TITLES

PACKAGE = SHIPPED.parent
PAGE = sorted((PACKAGE / "console/page").glob("*.js"))
_KEYWORDS = {"t": None, "tn": (1, 2), "plural": (1, 2)}


def _marked(method, path):
    source = io.BytesIO(path.read_bytes())
    return [found[1] for found in extract(method, source, _KEYWORDS, options={"parse_template_string": True})]


@functools.cache
def required():
    """Each as its context, and its English text or the pair of its singular and plural."""
    texts = [text for path in PAGE for text in _marked("javascript", path)]
    texts += [text for path in sorted((PACKAGE / "store/reports").glob("*.py")) for text in _marked("python", path)]
    said = [text for alarm in TABLE for text in (alarm.fact, alarm.cause, alarm.step)]
    said += [*TITLES.values(), *(state.value for state in State), OFF, ACCEPT]
    found = [(None, text) for text in texts] + [(OF_THE_LINE, text) for text in said if not PLACEHOLDER.fullmatch(text)]
    return list(dict.fromkeys(found))
