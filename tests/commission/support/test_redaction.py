from pathlib import Path

import pytest
import tomlkit

from sorter.commission.support.redaction import Redactor

ROOT = Path(__file__).parents[3]
MISTAKES = [
    '[mqtt]\npassword = "SECRET-a"',
    "[mqtt]\nPassword = SECRET-b",
    "[mqtt\npassword = 'SECRET-c'",
    "SECRET-d",
    "SECRETbase64=",
    'mqtt = { host = "h", pw = "SECRET-e" }',
    'mqtt.host = "admin:SECRET f@broker"',
    '[mqtt]\npassword_file = "SECRET-g"',
    '[console]\nkey = """\n-----BEGIN PRIVATE KEY-----\nname = "SECRET-h"\n"""',
    '[console]\nnames = [\n  "a",  # SECRET-i\n]',
    '[vpn]\nname = "SECRET-j"',
    '[camera.features]\nGevPassword = "SECRET-k"',
    '[classes]\npassword = "SECRET-l"',
    '[bus.a]\nport = "tcp://u:SECRET#m@h:502" # SECRET-n',
    "speed_mm_s = 3,5 # SECRET-o",
]


@pytest.mark.parametrize("text", MISTAKES)
def test_a_secret_is_removed_from_any_place_in_a_file_and_no_line_moves(text):
    cleaned = Redactor().toml(f"{text}\n[line]\nkind = 'belt'\n")
    assert "SECRET" not in cleaned and cleaned.splitlines()[text.count("\n") + 2] == 'kind = "belt"'


def test_a_sound_file_loses_only_its_comments():
    paths = [path for folder in ("sorter", "deploy", "models") for path in (ROOT / folder).rglob("*.toml")]
    redactor = Redactor()
    assert len(paths) > 20
    for path in paths:
        assert tomlkit.parse(redactor.toml(path.read_text())).unwrap() == tomlkit.parse(path.read_text()).unwrap(), path
