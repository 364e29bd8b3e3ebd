import pytest

from sorter.core.errors import InputError
from sorter.daemon.supervisor.console import is_wanted
from tests.lines import make_line

BROKER = {"host": "broker.example", "line": "one"}


def test_the_plant_is_off_until_a_table_switches_it_on(tmp_path):
    assert not is_wanted(make_line(tmp_path)) and not is_wanted(make_line(tmp_path, plc={"enabled": False}))
    config = make_line(tmp_path, plc={}, metrics={}, mqtt=BROKER)
    assert is_wanted(config) and config.mqtt.tls and not config.plc.allow
    assert config.plc.address == config.metrics.address == "127.0.0.1"


@pytest.mark.parametrize(
    ("tables", "told"),
    [
        ({"mqtt": BROKER | {"Password": "s3cret"}}, "password_file"),
        ({"mqtt": BROKER | {"host": "mqtts://me:s3cret@broker.example"}}, "mqtt.host: give only the name"),
        ({"mqtt": BROKER | {"username": "me", "password_file": "p", "tls": False}}, "plain text"),
        ({"mqtt": BROKER | {"ca_file": "ca.pem", "tls": False}}, "only used with TLS"),
        ({"mqtt": {"host": "broker.example"}}, "mqtt.line: is missing"),
        ({"plc": {"address": "0.0.0.0", "allow": "stop"}}, "say who may give commands"),
        ({"plc": {"allow": ["start"]}}, 'Add "stop"'),
        ({"plc": {"allow": ["recipe"]}}, "by its number"),
        ({"plc": {"allow": True}}, "should be 'start'"),
        ({"plc": {"allow": ["go"]}}, "should be 'start'"),
        ({"metrics": {"clients": ["plc.local"]}}, "not an IP address"),
        ({"metrics": {"prot": 1}}, 'Did you mean "port"'),
    ],
)
def test_an_unsafe_or_mistyped_table_is_refused_and_no_password_is_repeated(tmp_path, tables, told):
    with pytest.raises(InputError, match=rf"line.toml:\d+: .*{told}") as refusal:
        make_line(tmp_path, **tables)
    assert "s3cret" not in str(refusal.value)
