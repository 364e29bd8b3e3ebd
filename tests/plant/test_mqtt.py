import json
import os
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest

from sorter.core import alarms
from sorter.plant import mqtt
from tests.plant.bench import ODD, Bench, connect, free_port, peer, run, status_of
from tests.store.bench import wait_until

PASSWORD = "s3cret wörd"


class Broker:
    """Mosquitto with TLS and a password on one port, and on another with neither, for the test to listen."""

    def __init__(self, folder, peers, name="IP:127.0.0.1"):
        self._folder, self._peers, self.port, self._open_port = folder, peers, free_port(), free_port()
        key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"
        subject = "-subj", "/CN=broker", "-addext", f"subjectAltName={name}"
        run("openssl", "req", "-x509", *key, *subject, "-out", "ca.pem", cwd=folder, check=True)
        run(*peer(peers, "usr/bin/mosquitto_passwd"), "-c", "-b", "users", "line", PASSWORD, cwd=folder, check=True)
        (folder / "password").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
        (folder / "broker.conf").write_text(
            f"per_listener_settings true\nuser root\nlistener {self.port} 127.0.0.1\ncertfile ca.pem\nkeyfile key.pem\n"
            f"password_file users\nlistener {self._open_port} 127.0.0.1\nallow_anonymous true\n"
        )
        self.options = {"host": "127.0.0.1", "port": self.port, "line": "one", "ca_file": "ca.pem"}
        self.options |= {"username": "line", "password_file": "password"}

    @contextmanager
    def running(self):
        """`heard` has every message since it started, and `latest` the last of each topic."""
        self.heard, self.latest = [], {}
        with self._process("usr/sbin/mosquitto", "-c", "broker.conf") as self.process:
            connect(self._open_port).close()
            with self._process(
                "usr/bin/mosquitto_sub", "-h", "127.0.0.1", "-p", self._open_port, "-v", "-t", "#"
            ) as listener:
                threading.Thread(target=self._listen, args=(listener.stdout,), daemon=True).start()
                yield self

    def _listen(self, lines):
        for line in lines:
            topic, payload = line.split(" ", 1)
            self.latest[topic] = json.loads(payload)
            self.heard.append(topic)

    @contextmanager
    def _process(self, program, *arguments):
        command = list(map(str, (*peer(self._peers, program), *arguments)))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=self._folder, text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    def online(self, line="one"):
        return self.latest.get(f"sorter/{line}/online")


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("sorter.core.backoff._LONGEST_S", 0.3)


def test_two_lines_report_over_tls_and_each_leaves_its_own_will(tmp_path, peers):
    broker, escaped = Broker(tmp_path, peers), "a%2Fb%2B%23%22%5C%20%C3%A9%E7%8E%89"
    with broker.running(), Bench(tmp_path, mqtt=broker.options | {"every_s": 3600}) as one:
        with Bench(tmp_path, mqtt=broker.options | {"line": ODD}):
            wait_until(lambda: broker.online() and broker.online(escaped) and len(broker.latest) == 8)
        wait_until(lambda: broker.online(escaped) is False)
        assert broker.online() and broker.latest[f"sorter/{escaped}/state"]["line"] == ODD
        counts = broker.latest["sorter/one/counts"]
        assert (counts["counts"]["seen"], counts["lot"]["name"], counts["lot"]["yield_percent"]) == (
            100_000,
            ODD,
            99.05,
        )
        one.status = status_of("faulted", alarms=[alarms.LOW_AIR(device="a switch")])
        wait_until(lambda: broker.latest["sorter/one/alarms"]["alarms"])
        assert broker.latest["sorter/one/state"]["fault"] == "low-air" and broker.heard.count("sorter/one/state") == 2
        one.status = None
        wait_until(lambda: broker.online() is False)


def test_a_broker_that_freezes_or_restarts_gets_the_latest_and_no_backlog(tmp_path, peers):
    broker = Broker(tmp_path, peers)
    with Bench(tmp_path, mqtt=broker.options | {"every_s": 0.25}) as bench:
        with broker.running():
            wait_until(lambda: broker.online() and not bench.facts)
            os.kill(broker.process.pid, signal.SIGSTOP)
            heard = broker.heard.count("sorter/one/counts")
            for seen in range(5000, 5010):
                bench.status = status_of(seen=seen)
                time.sleep(0.25)
            os.kill(broker.process.pid, signal.SIGCONT)
            wait_until(lambda: broker.latest["sorter/one/counts"]["counts"]["seen"] == 5009)
            assert broker.heard.count("sorter/one/counts") - heard <= 5
        wait_until(lambda: "Nothing reaches the MQTT broker" in bench.facts)
        with broker.running():
            wait_until(lambda: broker.online() and len(broker.latest) == 4 and not bench.facts)


@pytest.mark.parametrize(
    ("name", "changes", "told"),
    [
        ("IP:127.0.0.1", {"ca_file": None}, "certificate is not trusted"),
        ("DNS:another.example", {}, "mismatch"),
        ("IP:127.0.0.1", {"username": "nobody"}, "refuses this line: Not authorized"),
        ("IP:127.0.0.1", {"ca_file": "password"}, "password cannot be used: each must be in PEM form"),
        ("IP:127.0.0.1", {"password_file": "key.pem"}, "must hold the password alone"),
        ("IP:127.0.0.1", {"tls": False, "ca_file": None}, "it hung up"),
    ],
)
def test_a_broker_that_cannot_be_trusted_or_entered_gets_nothing_and_the_alarm_says_why(
    tmp_path, peers, name, changes, told
):
    broker = Broker(tmp_path, peers, name)
    with broker.running(), Bench(tmp_path, mqtt=broker.options | changes) as bench:
        wait_until(lambda: bench.facts)
        assert told in bench.facts and "s3cret" not in bench.facts and not broker.heard


def test_a_broker_that_asks_for_the_line_s_certificate_gets_it(tmp_path, peers):
    broker, conf = Broker(tmp_path, peers), tmp_path / "broker.conf"
    conf.write_text(conf.read_text().replace("keyfile", "cafile ca.pem\nrequire_certificate true\nkeyfile"))
    with broker.running(), Bench(tmp_path, mqtt=broker.options | {"line": "bare"}) as bare:
        wait_until(lambda: bare.facts)
        with Bench(tmp_path, mqtt=broker.options | {"certificate": "ca.pem", "key": "key.pem"}):
            wait_until(broker.online)
        assert broker.online("bare") is None


def test_a_topic_that_the_broker_denies_raises_an_alarm_until_it_is_allowed(tmp_path, peers):
    broker, conf, rights = Broker(tmp_path, peers), tmp_path / "broker.conf", tmp_path / "rights"
    conf.write_text(conf.read_text().replace("password_file", "acl_file rights\npassword_file"))
    rights.write_text(
        "user line\n" + "".join(f"topic write sorter/one/{each}\n" for each in ("online", "alarms", "counts"))
    )
    with broker.running(), Bench(tmp_path, mqtt=broker.options | {"every_s": 0.25}) as bench:
        wait_until(lambda: "turns down sorter/one/state: Not authorized" in bench.facts)
        rights.write_text("user line\ntopic write sorter/one/#\n")
        broker.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "sorter/one/state" in broker.latest and not bench.facts)


@pytest.mark.parametrize("refusal", [b"\x20\x02\x00\x01", b""], ids=["it says so", "it hangs up"])
def test_a_broker_with_no_mqtt_5_is_spoken_to_in_3_1_1(tmp_path, refusal):
    with socket.create_server(("127.0.0.1", 0)) as old:
        old.settimeout(20)
        with Bench(tmp_path, mqtt={"host": "127.0.0.1", "port": old.getsockname()[1], "line": "one", "tls": False}):
            with old.accept()[0] as first:
                assert b"MQTT\x05" in first.recv(4096)
                first.sendall(refusal)
            with old.accept()[0] as second:
                assert b"MQTT\x04" in second.recv(4096)
                second.sendall(b"\x20\x02\x00\x00")
                assert b"sorter/one/" in second.recv(4096)


def test_a_port_that_never_answers_is_given_up_on(tmp_path, monkeypatch):
    monkeypatch.setattr(mqtt, "_KEEP_ALIVE_S", 1)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        options = {"host": "127.0.0.1", "port": mute.getsockname()[1], "line": "one", "tls": False}
        with Bench(tmp_path, mqtt=options) as bench:
            wait_until(lambda: "did not answer" in bench.facts)
