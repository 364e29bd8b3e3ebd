import pytest

from sorter.config.toml_file import Section
from tests.reference.keys import sections
from tests.reference.markdown import Undescribed
from tests.reference.pages import FOLDER, PAGES, page


@pytest.mark.parametrize("name", PAGES)
def test_a_page_describes_everything_as_the_code_now_does(name):
    assert (FOLDER / f"{name}.md").read_text(encoding="utf-8") == page(name), "Run bin/reference."


class Lamp(Section):
    warm_up_s: float = 2.5
    """How long it takes."""


class DimmedLamp(Lamp):
    level_percent: float = 100


def test_a_key_with_no_description_is_refused():
    assert sections(Lamp, {}).endswith("| `warm_up_s` | number, s | `2.5` | How long it takes. |")
    with pytest.raises(Undescribed, match="level_percent"):
        sections(DimmedLamp, {})
