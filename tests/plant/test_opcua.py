import asyncio
import json
import os
import stat
import struct
import sys
import threading
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from sorter.console.users import save_users, users_path
from sorter.core import alarms
from sorter.core.errors import InputError
from sorter.plant.points import line_points
from sorter.plant.registers import status_registers
from tests.console.bench import PASSWORD, user
from tests.lines import make_line
from tests.plant.bench import Bench, connect, free_port, run, status_of
from tests.store.bench import wait_until

asyncua = pytest.importorskip("asyncua")
ua = asyncua.ua

ROLES = ("viewer", "operator")


def set_users(folder, *roles):
    save_users(users_path(folder / "line.toml"), {role: user(role) for role in roles})


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("line"), free_port()
    set_users(folder, *ROLES)
    with Bench(folder, opcua={"port": port, "anonymous": True, "allow": ["start", "stop", "reset", "recipe"]}) as bench:
        bench.folder, bench.url = folder, f"opc.tcp://127.0.0.1:{port}"
        connect(port).close()
        yield bench


@pytest.fixture
def bench(served):
    served.status, served.obey = status_of(), lambda command: None
    served.commands.clear()
    served.givers.clear()
    return served


@asynccontextmanager
async def session(bench, name=None, password=PASSWORD, encrypted=True):
    """The server's own certificate stands in for a client's."""
    client = asyncua.Client(bench.url, timeout=30)
    if encrypted:
        pair = bench.folder / "data/opcua"
        await client.set_security_string(f"Basic256Sha256,SignAndEncrypt,{pair}/certificate.pem,{pair}/key.pem")
    if name:
        client.set_user(name)
        client.set_password(password)
    async with client:
        yield client


async def give(client, method, *arguments):
    request = ua.CallMethodRequest(
        ObjectId=ua.NodeId("Commands", 2),
        MethodId=ua.NodeId(f"Commands.{method}", 2),
        InputArguments=list(map(ua.Variant, arguments)),
    )
    [result] = await client.uaclient.call([request])
    return result.StatusCode.name


async def becomes(client, name, wanted):
    for _ in range(600):
        data = await client.get_node(f"ns=2;s={name}").read_data_value(raise_on_bad_status=False)
        if wanted == (data.Value.Value if data.StatusCode.is_good() else data.StatusCode.name):
            return
        await asyncio.sleep(0.05)
    raise AssertionError(data)


def test_node_opcua_logs_in_reads_what_the_registers_hold_and_stops_the_line(bench, peers, tmp_path):
    if not (peers / "opcua").is_dir():
        pytest.skip("Run .ci/peers/opcua.sh for node-opcua.")
    bench.status = status_of(seen=2**32 + 5000, alarms=[alarms.JUMP], recipe="maïs")
    environment = os.environ | {"NODE_PATH": str(peers / "opcua/node_modules"), "XDG_CONFIG_HOME": str(tmp_path)}
    done = run("node", Path(__file__).with_name("opcua_client.js"), bench.url, "operator", PASSWORD, env=environment)
    assert not done.returncode, done.stdout + done.stderr
    found = json.loads(next(line for line in done.stdout.splitlines() if line.startswith('{"values"')))
    values, image = found["values"], status_registers(bench.status, line_points(["reject"], []))
    assert (values["Line.State"], values["Line.StateName"], values["Line.Speed_mm_s"]) == (4, "running", 299.6)
    assert (values["Line.Recipe"], values["Line.AlarmCode"]) == ("maïs", "encoder-jump")
    assert values["Line.Warning"] is True and values["Line.Fault"] is False
    assert values["Counts.Seen"] == 2**32 + 5000 and values["Outlets.reject"] == 900
    fates = ("Seen", "Accepted", "Ejected", "Missed", "Lost", "OnTheWay")
    assert tuple(values[f"Lot.{fate}"] % 2**32 for fate in fates) == struct.unpack_from(">6I", image, 24)
    assert found["calls"] == ["Good", "BadNotExecutable"]
    assert (bench.commands, bench.givers) == (["stop"], ["operator (OPC UA)"])


def test_each_role_gives_only_its_commands_and_nobody_anonymous_gives_any(bench):
    async def outcomes(name, **options):
        async with session(bench, name, **options) as client:
            await becomes(client, "Counts.Seen", 100_000)
            with pytest.raises((ua.uaerrors.BadNotWritable, ua.uaerrors.BadUserAccessDenied)):
                await client.get_node("ns=2;s=Counts.Seen").write_value(0)
            return [await give(client, method) for method in ("Start", "Stop")]

    denied = "BadUserAccessDenied"
    assert asyncio.run(outcomes(None)) == asyncio.run(outcomes(None, encrypted=False)) == [denied, denied]
    assert asyncio.run(outcomes("viewer")) == [denied, "Good"]
    assert asyncio.run(outcomes("operator")) == ["Good", "Good"]
    assert bench.givers == ["viewer (OPC UA)", "operator (OPC UA)", "operator (OPC UA)"]


def test_a_password_is_taken_only_if_it_is_right_and_only_on_an_encrypted_channel(bench):
    async def log_in(**options):
        async with session(bench, "operator", **options):
            pass

    with pytest.raises(ua.uaerrors.BadUserAccessDenied):
        asyncio.run(log_in(password="wrong horse"))
    with pytest.raises(ua.uaerrors.BadSecurityModeInsufficient):
        asyncio.run(log_in(encrypted=False))
    for endpoint in asyncio.run(asyncua.Client(bench.url, timeout=30).connect_and_get_server_endpoints()):
        asks = ua.UserTokenType.UserName in [token.TokenType for token in endpoint.UserIdentityTokens]
        assert asks == (endpoint.SecurityMode == ua.MessageSecurityMode.SignAndEncrypt)
    assert stat.S_IMODE((bench.folder / "data/opcua/key.pem").stat().st_mode) == 0o600


def test_a_refusal_a_slow_change_a_silent_daemon_and_a_removed_user_all_show(bench):
    changed = threading.Event()

    async def work():
        async with session(bench, "operator") as client:
            bench.obey = {"start": "The line is faulted."}.get
            assert await give(client, "Start") == "BadInvalidState"
            await becomes(client, "Commands.Refusal", "The line is faulted.")
            bench.obey = lambda command: command == "recipe-use" and changed.wait(60) and "No such recipe."
            assert await give(client, "UseRecipe", None) == "BadInvalidArgument"
            assert await give(client, "UseRecipe", "peas") == "GoodCompletesAsynchronously"
            assert [await give(client, "Reset"), await give(client, "Stop")] == ["BadTooManyOperations", "Good"]
            changed.set()
            bench.status = None
            await becomes(client, "Line.Moving", "BadNoCommunication")
            set_users(bench.folder, "viewer")
            for _ in range(600):
                if await give(client, "Drain") == "BadUserAccessDenied":
                    return
                await asyncio.sleep(0.05)
            raise AssertionError("The user was never noticed to be gone.")

    try:
        asyncio.run(work())
    finally:
        changed.set()
        set_users(bench.folder, *ROLES)
    assert bench.commands == ["start", "status", "recipe-use", "stop"]


def test_by_default_nobody_reads_without_a_password_and_a_restart_keeps_the_certificate(bench, tmp_path):
    async def read(other, **options):
        async with session(other, **options):
            pass

    made, port = (bench.folder / "data/opcua/certificate.pem").read_bytes(), free_port()
    with Bench(tmp_path, line={"data_dir": str(bench.folder / "data")}, opcua={"port": port}) as other:
        other.folder, other.url = bench.folder, f"opc.tcp://127.0.0.1:{port}"
        connect(port).close()
        with pytest.raises(ua.uaerrors.BadIdentityTokenRejected):
            asyncio.run(read(other))
        with pytest.raises(ua.UaError):
            asyncio.run(read(other, encrypted=False))
    assert (bench.folder / "data/opcua/certificate.pem").read_bytes() == made


def test_a_bad_key_and_a_missing_extra_are_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="go together"):
        make_line(tmp_path, opcua={"key": "line.toml"})
    options = {"port": free_port(), "certificate": "line.toml", "key": "line.toml"}
    with Bench(tmp_path, opcua=options) as bench:
        wait_until(lambda: "must be an RSA pair in PEM form" in bench.facts)
    monkeypatch.setitem(sys.modules, "asyncua", None)
    with Bench(tmp_path, opcua=options) as bench:
        assert "its library is not installed" in bench.facts
