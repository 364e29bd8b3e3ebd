"""Who can reach the console at all."""

import http.client
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from sorter.config.line import load_line
from sorter.console import server
from sorter.console.guard import LARGEST_BODY
from sorter.console.routes import seeing
from sorter.core.errors import InputError
from tests.console.bench import AFAR, user
from tests.lines import write_line


def test_no_other_sites_page_can_command_or_read_the_line(bench_with):
    bench = bench_with()
    web, port = bench.web(), bench.server.port
    for headers in (
        {"Origin": "https://example.com"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": f"http://127.0.0.1:{port}.example.com"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert web.post("/api/start", headers=headers).status == web.get("/api/status", headers).status == 403
    for form in ("text/plain;charset=UTF-8", "application/x-www-form-urlencoded", "Multipart/Form-Data; boundary=x"):
        assert web.post("/api/start", b"{}", {"Content-Type": form}).status == 415
    asked = web.call("OPTIONS", "/api/start", headers={"Origin": "https://example.com"})
    assert "access-control-allow-origin" not in asked.headers
    assert web.get("/api/start").status == 405 and not bench.told

    page = web.get("/", {"Sec-Fetch-Site": "cross-site"})
    assert page.status == 200 and "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert web.post("/api/start", headers={"Origin": f"http://127.0.0.1:{port}"}).status == 200
    assert bench.told == [("the panel", "start")]


def test_a_name_that_is_rebound_to_this_computer_is_refused(bench_with):
    web = bench_with(names="Line1.Example.com").web()
    for host in ("example.com", "localhost.example.com", "127.0.0.1.example.com", "a@localhost", "localhost/", "", "["):
        refused = web.post("/api/start", headers={"Host": host, "Origin": f"http://{host}"})
        assert refused.status == web.get("/", {"Host": host}).status == 421, host
    for host in ("localhost:1", "LOCALHOST", "[::1]:8470", "127.0.0.1"):
        assert web.get("/api/status", {"Host": host}).status == 200, host
    assert web.get("/api/status", {"Host": "line1.example.com."}).status == 401, "That name is not the panel's."
    assert web.get("/api/status", AFAR).status == 401


def test_a_body_past_the_limit_is_refused_before_it_is_sent(bench_with):
    bench = bench_with()
    web = bench.web()
    assert web.post("/api/login", headers={"Content-Length": str(LARGEST_BODY + 1)}).status == 413
    assert web.post("/api/models", headers={"Content-Length": str(201 * 10**6)}, name="big").status == 413
    assert web.post("/api/models", headers={"Content-Length": str(10**8)} | AFAR, name="big").status == 401
    assert web.post("/api/login", headers={"Transfer-Encoding": "chunked"}).status == 411
    for body in (b"{", b"[" * 50_000, b'{"speed_mm_s": NaN}', b'{"speed_mm_s": "9"}', b'{"\\ud800": 1}', b"\xff"):
        refused = web.post("/api/speed", body, {"Content-Type": "application/json"})
        assert refused.status == 400 and refused.json["error"], body[:20]
    assert web.get("/page/..%2Fusers.py").status == 404 and not bench.told


def test_another_address_is_used_only_once_there_is_a_user(bench_with):
    bench = bench_with(address="192.0.2.1")  # No computer has it, so the test opens nothing to the network.
    assert bench.server.url.startswith("http://127.0.0.1:")
    assert [alarm.code for alarm in bench.server.alarms] == ["console-local"]
    bench.set_users(user("viewer"))
    assert not bench.server.url and "this computer has no address 192.0.2.1" in bench.server.alarms[0].fact


def test_a_second_daemon_takes_another_port(bench_with, monkeypatch):
    monkeypatch.setattr(server, "USUAL_PORT", bench_with().server.port)
    second = bench_with(folder="second", port=None)
    assert second.server.port != server.USUAL_PORT and not second.server.alarms
    assert second.web().get("/api/status").status == 200


def test_tls_is_used_or_nothing_is_served(bench_with, tmp_path):
    bench = bench_with("operator", certificate="../line.crt", key="../line.key")
    assert not bench.server.url and "line.crt or its key cannot be used: No such file" in bench.server.alarms[0].fact
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=line -out line.crt"
    options = ["-keyout", "line.key", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *options], cwd=tmp_path, check=True, capture_output=True)
    bench.tick()
    web = bench.web(tls=ssl.create_default_context(cafile=tmp_path / "line.crt"))
    cookie = web.post("/api/login", {"name": "operator", "password": "correct horse"}).headers["set-cookie"]
    assert bench.server.url.startswith("https://") and {"Secure", "HttpOnly", "SameSite=strict"} < {*cookie.split("; ")}
    with pytest.raises((http.client.HTTPException, OSError)):
        bench.web().get("/")


def test_stop_gets_through_idle_connections_and_busy_threads(bench_with, monkeypatch):
    bench, entered, released = bench_with(), threading.Semaphore(0), threading.Event()

    def frozen_disk(folder, most):
        entered.release()
        released.wait(100)
        return {"alarms": [], "changes": [], "states": []}

    monkeypatch.setattr(seeing, "read_history", frozen_disk)
    with ExitStack() as stack, ThreadPoolExecutor(10) as pool:
        idle = [
            stack.enter_context(closing(socket.create_connection(("127.0.0.1", bench.server.port), 60)))
            for _ in range(server.MOST_CONNECTIONS + 20)
        ]
        waiting = [pool.submit(bench.web().get, "/api/history") for _ in range(10)]
        try:
            assert all(entered.acquire(timeout=60) for _ in range(6))
            assert bench.web().post("/api/stop").status == bench.web().get("/").status == 200
            assert not any(each.done() for each in waiting)
        finally:
            released.set()
        assert bench.told == [("the panel", "stop")] and idle[0].recv(1) == b""


def test_stop_gets_through_while_the_line_file_is_being_edited(bench_with):
    bench = bench_with()
    bench.path.write_text('[line]\ndata_dir = "elsewhere"')
    assert bench.web().post("/api/stop").status == 200 and bench.told == [("the panel", "stop")]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"address": "0.0.0.0:8470"}, "is not an IP address"),
        ({"port": 70_000}, "a TCP port"),
        ({"names": ["http://line1"]}, "is not a host's name"),
        ({"key": "line.key"}, "a key needs its certificate"),
        ({"password": "secret"}, "is not a known key"),
    ],
)
def test_a_mistake_in_the_consoles_table_is_named(tmp_path, keys, message):
    with pytest.raises(InputError, match=rf"line.toml:\d+: console.*{message}"):
        load_line(write_line(tmp_path, console=keys))
